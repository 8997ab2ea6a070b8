"""Where everything lies on the frontal view: the outlines that are both drawn and boxed.

x runs from the midline to the patient's left and y from the neck down. The unit is about 40 cm.
"""

import math
from dataclasses import dataclass
from typing import Self

from cxr_tasks.core.records import Box
from cxr_tasks.datasets.demo.cases import Kind, Lesion, Side, Size
from cxr_tasks.datasets.demo.curves import (
    Curve,
    Point,
    SeededRandom,
    between,
    moved,
    on_side,
    oval,
    smooth,
    x_at,
)

UNIT_MM = 400
RIB_WIDTH = 0.022
APEX = smooth((0.045, 0.24), (0.05, 0.16), (0.09, 0.128), (0.13, 0.128))
WALL = smooth((0.13, 0.128), (0.21, 0.14), (0.3, 0.25), (0.35, 0.45), (0.378, 0.68), (0.38, 0.92))

_BOX_MARGIN = 0.008  # for the width of lines and the softness of edges
_BROKEN_PART = (34, 48)  # of the points of a posterior rib


@dataclass(frozen=True, slots=True)
class Frame:
    """How the body lies on an image."""

    width_px: int
    height_px: int
    origin_px: Point
    unit_px: Point

    @classmethod
    def of(cls, study_id: str, patient: str) -> Self:
        rng = SeededRandom(f"{study_id} frame")
        width, height = rng.pick([(512, 512), (512, 512), (512, 448), (464, 512)])
        unit = min(width, height) * rng.between(0.99, 1.03)
        breadth = SeededRandom(f"{patient} breadth").between(0.95, 1.06)
        x = width / 2 + rng.between(-7, 7)
        y = (height - unit) / 2 + rng.between(-10, 2)
        return cls(width, height, (x, y), (unit * breadth, unit))

    def pixel(self, point: Point) -> Point:
        (x, y), (across, down) = self.origin_px, self.unit_px
        return x + point[0] * across, y + point[1] * down

    def box(self, outline: Curve) -> Box:
        xs, ys = zip(*outline, strict=True)
        left, top = self.pixel((min(xs) - _BOX_MARGIN, min(ys) - _BOX_MARGIN))
        right, bottom = self.pixel((max(xs) + _BOX_MARGIN, max(ys) + _BOX_MARGIN))
        return Box(
            max(0, math.floor(1000 * left / self.width_px)) / 1000,
            max(0, math.floor(1000 * top / self.height_px)) / 1000,
            min(1000, math.ceil(1000 * right / self.width_px)) / 1000,
            min(1000, math.ceil(1000 * bottom / self.height_px)) / 1000,
        )


def wedge(centre: Point, direction: int, size: Size) -> Curve:
    """Outline a consolidated segment, which widens from the hilum towards the pleura."""
    shape = [(-1.5, 0.5), (-0.5, -0.5), (0.5, -1.3), (1.05, -0.5), (1.2, 1), (0, 0.75)]
    scale = 0.08 + 0.02 * size
    corners = on_side(direction, [(x * scale, y * scale) for x, y in shape])
    return smooth(*moved(corners, *centre), closed=True)


@dataclass(frozen=True, slots=True)
class Chest:
    """One patient's build, which is the same in all their studies."""

    dome_y: float  # the top of the right diaphragm
    heart_width: float
    rib_spacing: float
    fat: float

    @classmethod
    def of(cls, patient: str) -> Self:
        rng = SeededRandom(f"{patient} chest")
        return cls(
            dome_y=rng.between(0.7, 0.75),
            heart_width=rng.between(0.3, 0.335),
            rib_spacing=rng.between(0.06, 0.065),
            fat=rng.between(0, 0.035),
        )

    def dome(self, side: Side) -> float:
        return self.dome_y + (0.025 if side is Side.LEFT else 0)

    def diaphragm(self, side: Side) -> Curve:
        """Trace the diaphragm from the midline out to the costophrenic angle."""
        arch = smooth((0, 0.04), (0.09, 0.005), (0.2, -0.01), (0.32, 0.025), (0.38, 0.125))
        return on_side(side, moved(arch, down=self.dome(side)))

    def heart(self, enlarged: Lesion | None) -> Curve:
        width = (0.41, 0.45, 0.5)[enlarged.size] if enlarged else self.heart_width
        floor = self.dome_y + 0.06
        height = 0.19 + 0.42 * width
        shape = [
            (-0.14, 1), (-0.3, 0.72), (-0.37, 0.4), (-0.3, 0.05), (0.1, 0), (0.58, 0.02),
            (0.72, 0.24), (0.55, 0.56), (0.32, 0.8), (0.2, 1),
        ]  # fmt: skip
        return smooth(*[(x * width, floor - y * height) for x, y in shape], closed=True)

    def rib(self, number: int, side: Side) -> tuple[Curve, Curve]:
        """Trace a rib: its posterior part from the spine to the wall, then its anterior part."""
        root = 0.105 + (number - 1) * self.rib_spacing * (0.7 + 0.03 * number)
        turn = root + 0.045 + 0.0095 * number
        reach = x_at(WALL, turn) + 0.008
        back = smooth(
            (0.03, root + 0.014),
            (0.42 * reach, root - 0.02),
            (0.88 * reach, root + 0.2 * (turn - root)),
            (reach + 0.002, turn - 0.01),
            (reach + 0.002, turn + 0.012),
        )
        front = smooth(
            back[-1],
            (reach, turn + 0.05),
            (0.78 * reach, turn + 0.105),
            (0.05 + 0.02 * number, turn + 0.125 + 0.004 * number),
        )
        return on_side(side, back), on_side(side, front)

    def broken_rib(self, lesion: Lesion) -> tuple[Curve, Curve, Curve]:
        """Cut a posterior rib into its inner part, a piece that has dropped, and the rest."""
        back, _ = self.rib(lesion.rib, lesion.side)
        start, stop = _BROKEN_PART
        piece = [
            (x, y + 0.018 * (1 - step / (stop - start - 1)))
            for step, (x, y) in enumerate(back[start:stop])
        ]
        return back[:start], piece, back[stop - 1 :]

    def pleural_line(self, lesion: Lesion) -> Curve:
        """Trace the edge of a collapsed lung, from the mediastinum out to the wall."""
        gap, end = ((0.06, 0.42), (0.09, 0.58), (0.135, 0.74))[lesion.size]
        line = smooth(
            (0.05, 0.15 + gap),
            (0.2 - 0.5 * gap, 0.125 + gap),
            (x_at(WALL, 0.3 + 0.6 * gap) - 0.95 * gap, 0.24 + 0.9 * gap),
            (x_at(WALL, end) - 0.8 * gap, end - 0.07),
            (x_at(WALL, end), end),
        )
        return on_side(lesion.side, line)

    def lead(self, lesion: Lesion) -> Curve:
        """Trace a device's tube or wire."""
        if lesion.kind is Kind.ENDOTRACHEAL_TUBE:
            return smooth((0.012, -0.1), (0.004, 0.1), (-0.003, 0.25))
        if lesion.kind is Kind.CENTRAL_LINE:
            return smooth((-0.095, 0.02), (-0.065, 0.07), (-0.058, 0.25), (-0.055, 0.43))
        floor = self.dome_y
        return smooth(
            (0.24, 0.29), (0.19, 0.2), (0.06, 0.24), (-0.055, 0.31), (-0.06, 0.55),
            (-0.05, floor - 0.05), (0.06, floor - 0.045), (0.15, floor),
        )  # fmt: skip

    def outlines(self, lesion: Lesion) -> list[Curve]:
        """Return one outline for each box of the lesion. All that it changes lies in them."""
        side, size = lesion.side, lesion.size
        centre = (side * (0.19, 0.235, 0.235)[lesion.zone], (0.3, 0.46, 0.6)[lesion.zone])
        match lesion.kind:
            case Kind.CARDIOMEGALY:
                return [self.heart(lesion)]
            case Kind.EFFUSION:
                return [self._fluid(lesion)]
            case Kind.PNEUMOTHORAX:
                line = self.pleural_line(lesion)
                wall = [point for point in APEX + WALL if point[1] <= line[-1][1]]
                return [on_side(side, wall) + line[::-1]]
            case Kind.CONSOLIDATION:
                return [wedge(centre, side, size)]
            case Kind.NODULE:
                radius = lesion.diameter_mm / UNIT_MM / 2
                return [oval(centre, radius, radius)]
            case Kind.ATELECTASIS:
                y = self.dome(side) - 0.075
                ends = (side * 0.19, y + 0.012), (side * 0.35, y - 0.022)
                middle = [between(*ends, 0.4)]
                upper, lower = moved(middle, down=-0.006), moved(middle, down=0.024)
                return [smooth(ends[0], *upper, ends[1]) + smooth(ends[1], *lower, ends[0])]
            case Kind.EDEMA:
                wing = oval((0.17, 0.49), 0.125 + 0.02 * size, 0.16 + 0.035 * size)
                return [on_side(each, wing) for each in Side]
            case Kind.FRACTURE:
                inner, piece, _ = self.broken_rib(lesion)
                marks = inner[-1], piece[0], piece[-3]
                return [[point for mark in marks for point in oval(mark, 0.008, RIB_WIDTH / 2)]]
            case Kind.PACEMAKER:
                return [oval((0.27, 0.32), 0.052, 0.046), self.lead(lesion)]
            case Kind.ENDOTRACHEAL_TUBE | Kind.CENTRAL_LINE:
                return [moved(self.lead(lesion), -0.008) + moved(self.lead(lesion), 0.008)]

    def _fluid(self, lesion: Lesion) -> Curve:
        """Outline fluid, which lies on the diaphragm and climbs the chest wall in a meniscus."""
        depth, inner = ((0, 0.23), (0.08, 0.07), (0.19, 0.05))[lesion.size]
        level = self.dome(lesion.side) - depth
        top = (x_at(WALL, level - 0.08), level - 0.08)
        meniscus = smooth((inner, level + 0.02), (0.25, level + 0.015), (0.31, level - 0.02), top)
        wall = [point for point in WALL if top[1] < point[1] < self.dome(lesion.side) + 0.12]
        floor = [point for point in self.diaphragm(lesion.side) if abs(point[0]) >= inner]
        return on_side(lesion.side, meniscus + wall) + moved(floor, down=0.006)[::-1]
