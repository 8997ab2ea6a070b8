"""Box precision on RadFact's grid, from integer rectangles."""

import math
from collections.abc import Iterable

from cxr_tasks.core.geometry import area
from cxr_tasks.core.records import Box

GRID = 224


def box_precision(own: Iterable[Box], evidence: Iterable[Box]) -> float | None:
    """Give the share of the cells under `own` that lie under `evidence`; None without any."""
    ours, theirs = _on_grid(own), _on_grid(evidence)
    cells = area(ours)
    return (cells + area(theirs) - area(ours + theirs)) / cells if cells else None


def is_proper(box: Box, slack: float = 0) -> bool:
    return -slack <= box.x0 <= box.x1 <= 1 + slack and -slack <= box.y0 <= box.y1 <= 1 + slack


def _on_grid(boxes: Iterable[Box]) -> list[Box]:
    """In cells. A box is clipped to the image, and an inverted one covers nothing."""
    return [
        Box(_cell(box.x0), _cell(box.y0), _cell(box.x1), _cell(box.y1))
        for box in boxes
        if is_proper(box, slack=math.inf)
    ]


def _cell(fraction: float) -> int:
    return int(min(max(fraction, 0), 1) * GRID)
