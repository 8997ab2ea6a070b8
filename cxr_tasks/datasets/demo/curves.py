"""Curves as lists of points, and seeded choices. Both come out the same on every platform.

That is why only + - * / are used, and `random()`, the only method whose stream Python fixes.
"""

import random
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")
Point = tuple[float, float]
Curve = list[Point]


class SeededRandom:
    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._random()

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]


def between(a: Point, b: Point, share: float) -> Point:
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share


def smooth(*corners: Point, closed: bool = False) -> Curve:
    """Round the corners off by cutting them four times (Chaikin). An open curve keeps its ends."""
    points = list(corners)
    for _ in range(4):
        edges = pairwise([*points, points[0]] if closed else points)
        cut = [between(a, b, share) for a, b in edges for share in (0.25, 0.75)]
        points = cut if closed else [points[0], *cut, points[-1]]
    return points


def oval(centre: Point, radius_x: float, radius_y: float) -> Curve:
    x, y = centre
    k = 0.436  # with 1.052, an octagon that is cut down to a circle of radius 1
    half = [(1.052, -k), (1.052, k), (k, 1.052), (-k, 1.052)]
    octagon = [(sign * u, sign * v) for sign in (1, -1) for u, v in half]
    return smooth(*[(x + u * radius_x, y + v * radius_y) for u, v in octagon], closed=True)


def on_side(side: int, curve: Sequence[Point]) -> Curve:
    return [(side * x, y) for x, y in curve]


def moved(curve: Sequence[Point], right: float = 0, down: float = 0) -> Curve:
    return [(x + right, y + down) for x, y in curve]


def mirrored(half: Sequence[Point]) -> Curve:
    """Return the closed outline of which `half` is one side."""
    return [*half, *on_side(-1, half)[::-1]]


def x_at(curve: Sequence[Point], y: float) -> float:
    return min(curve, key=lambda point: abs(point[1] - y))[0]
