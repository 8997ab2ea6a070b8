"""Publishers' boxes to fractions of the image."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding
from cxr_tasks.datasets import cells
from cxr_tasks.files.tables import Row

logger = logging.getLogger(__name__)

_SLACK = 0.02  # of the frame: a hand that drags a box to the edge overshoots
_THINNEST = 0.001
_MOST_FAULTY = 0.05  # more than this is no slip of the hand, but another scale


@dataclass
class BoxFitter:
    """Fits the boxes of one release into their frames, and keeps count of those that misfit."""

    unit: str  # completes "Boxes must be"
    _count: int = 0
    _faults: list[str] = field(default_factory=list)

    def fit(self, corners: Sequence[float], frame: tuple[float, float], where: str) -> list[Box]:
        """Return the box as fractions, cut at the edges; or nothing if it has no area there."""
        self._count += 1
        fractions = [corner / side for corner, side in zip(corners, frame * 2, strict=True)]
        box = Box(*(min(max(fraction, 0.0), 1.0) for fraction in fractions))
        has_area = box.x1 - box.x0 >= _THINNEST and box.y1 - box.y0 >= _THINNEST
        if not has_area or not all(-_SLACK <= each <= 1 + _SLACK for each in fractions):
            self._faults.append(where)
        return [box] if has_area else []

    def fit_row(self, row: Row, columns: Sequence[str], side_px: int) -> list[Box]:
        """Fit the box whose left, top, width and height in a square frame are in `columns`."""
        numbers = [each for column in columns if (each := cells.number(row, column)) is not None]
        if len(numbers) < len(columns):
            raise SetupError(f"{row.where}: the box lacks a number. Get the table again.")
        x, y, width, height = numbers
        return self.fit((x, y, x + width, y + height), (side_px, side_px), row.where)

    def report(self) -> None:
        """Warn of a few faulty boxes, and refuse many."""
        if not self._faults:
            return
        problem = (
            f"{len(self._faults):,} of {self._count:,} boxes have no area or reach outside the "
            f"image, first at {self._faults[0]}."
        )
        if len(self._faults) > _MOST_FAULTY * self._count:
            raise SetupError(f"{problem} Boxes must be {self.unit}. Get the publisher's files.")
        logger.warning("%s They are cut at its edge, and left out if nothing remains.", problem)


def in_order(boxes: Iterable[Box]) -> tuple[Box, ...]:
    return tuple(sorted(set(boxes), key=astuple))


def by_label(boxes: Mapping[str, Sequence[Box]]) -> tuple[Finding, ...]:
    """Make a finding without text for each label, for a set that has no sentences."""
    return tuple(Finding("", in_order(boxes[name]), name) for name in sorted(boxes) if boxes[name])
