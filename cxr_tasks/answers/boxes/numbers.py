"""Between the numbers that a model writes and a box in fractions of the image."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from cxr_tasks.answers.boxes.dialect import ORDERS, Dialect
from cxr_tasks.answers.boxes.frames import Axis
from cxr_tasks.core.records import Box

Axes = tuple[Axis, Axis]


class Fault(StrEnum):
    """What can be wrong with a reply's boxes. Each value names the metric that counts it."""

    NONE = "boxes_none"
    CUT_OFF = "boxes_cut_off"
    MALFORMED = "boxes_malformed"
    INVERTED = "boxes_inverted"
    OUTSIDE = "boxes_outside"


class RawBox(NamedTuple):
    """A box's numbers as a reply has them, before a dialect gives them a meaning."""

    numbers: tuple[float, ...] = ()
    order: str | None = None  # where the reply itself names each number
    is_cut_off: bool = False
    is_in_percent: bool = False  # its own % signs overrule the dialect's scale


def box_of(written: RawBox, dialect: Dialect, axes: Axes) -> tuple[Box | None, Fault | None]:
    """Return the part of the box that lies on the image, if any, and what is wrong with it."""
    order = written.order or dialect.order
    if len(written.numbers) != len(ORDERS[order]):
        return None, Fault.CUT_OFF if written.is_cut_off else Fault.MALFORMED
    if written.is_in_percent:
        axes = axes[0]._replace(units=100), axes[1]._replace(units=100)
    to_centre = 0.5 if dialect.bins and not written.is_in_percent else 0
    corners = _corners(written.numbers, order, axes)
    # Rounding can carry an edge this far past that of the image.
    slack = max(10.0**-dialect.decimals, axes[0].units / 1000)
    spans, is_outside = [], False
    for axis, low, high in zip(axes, corners[:2], corners[2:], strict=True):
        if low >= high:
            return None, Fault.INVERTED
        low, high = low + to_centre, high + to_centre
        is_outside |= low < axis.value(0) - slack or high > axis.value(1) + slack
        spans.append([min(max(axis.fraction(edge), 0.0), 1.0) for edge in (low, high)])
    (x0, x1), (y0, y1) = spans
    if x0 == x1 or y0 == y1:
        return None, Fault.OUTSIDE
    return Box(x0, y0, x1, y1), Fault.OUTSIDE if is_outside else None


def numbers_of(box: Box, dialect: Dialect, axes: Axes) -> tuple[float, ...] | None:
    """Return the nearest numbers that the dialect has, or None for a box outside its view."""
    across = _span(box.x0, box.x1, dialect, axes[0])
    down = _span(box.y0, box.y1, dialect, axes[1])
    if not (across and down):
        return None
    (x0, x1), (y0, y1) = across, down
    return {
        "xyxy": (x0, y0, x1, y1),
        "yxyx": (y0, x0, y1, x1),
        "xywh": (x0, y0, x1 - x0, y1 - y0),
        "cxcywh": ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0),
        "cells": (y0 * axes[0].units + x0, y1 * axes[0].units + x1),
    }[dialect.order]


def largest(dialect: Dialect, axis: Axis) -> float:
    """Return the largest number that the dialect writes on an axis."""
    counts_cells = dialect.bins or dialect.order == "cells"
    return dialect.largest or (axis.units - 1 if counts_cells else axis.units)


def _span(start: float, end: float, dialect: Dialect, axis: Axis) -> tuple[float, float] | None:
    low, high = max(axis.value(start), 0), min(axis.value(end), axis.units)
    if low >= high:
        return None
    if dialect.order == "cells":
        return math.floor(low), math.ceil(high) - 1
    step, most = 10.0**-dialect.decimals, largest(dialect, axis)
    low, high = (
        math.floor(edge) if dialect.bins else round(edge, dialect.decimals) for edge in (low, high)
    )
    low = min(low, most - step)
    return low, min(max(high, low + step), most)  # a thin box keeps an area


def _corners(numbers: Sequence[float], order: str, axes: Axes) -> Sequence[float]:
    if order == "cells":
        (y0, x0), (y1, x1) = (divmod(cell, axes[0].units) for cell in numbers)
        # Kosmos-2 means the cells' centres, unless that would leave the box no area.
        inset = 0 if x0 == x1 or y0 == y1 else 0.5
        return x0 + inset, y0 + inset, x1 + 1 - inset, y1 + 1 - inset
    a, b, c, d = numbers
    return {
        "xyxy": (a, b, c, d),
        "yxyx": (b, a, d, c),
        "xywh": (a, b, a + c, b + d),
        "cxcywh": (a - c / 2, b - d / 2, a + c / 2, b + d / 2),
    }[order]
