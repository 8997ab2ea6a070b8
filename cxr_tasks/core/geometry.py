"""Areas and overlaps of boxes. Several boxes count as their union."""

from collections.abc import Iterable, Sequence

import numpy as np

from cxr_tasks.core.records import Box, Finding

# References are stored to six decimals, so an edge may be this far from the pixel that it means.
_ROUNDING = 5e-7


def area(boxes: Iterable[Box]) -> float:
    """Measure their union, in strips between vertical edges. An inverted box has no area."""
    proper = [box for box in dict.fromkeys(boxes) if box.x0 < box.x1 and box.y0 < box.y1]
    if len(proper) < 2:
        return sum((box.x1 - box.x0) * (box.y1 - box.y0) for box in proper)
    levels = sorted({y for box in proper for y in (box.y0, box.y1)})
    places = {y: place for place, y in enumerate(levels)}
    edges = sorted(
        (x, change, places[box.y0], places[box.y1])
        for box in proper
        for x, change in ((box.x0, 1), (box.x1, -1))
    )
    heights = np.diff(levels)
    cover = np.zeros(len(heights), dtype=np.int32)
    total, reached = 0.0, edges[0][0]
    for x, change, top, bottom in edges:
        if x > reached:
            total += (x - reached) * float(heights.sum(where=cover > 0))
            reached = x
        cover[top:bottom] += change
    return total


def iou(predicted: Sequence[Box], reference: Sequence[Box]) -> float:
    """Divide the area that the two sets of boxes share by the area of their union."""
    shared, union = _overlap(predicted, reference)
    return shared / union if union else 0.0


def is_hit(predicted: Sequence[Box], reference: Sequence[Box]) -> bool:
    """Tell whether the IoU is above one half by more than rounding can explain."""
    shared, union = _overlap(predicted, reference)
    outline = sum(2 * (abs(box.x1 - box.x0) + abs(box.y1 - box.y0)) for box in reference)
    return 2 * shared - union > 2 * _ROUNDING * outline


def boxes_of(findings: Iterable[Finding] | None) -> list[Box]:
    return [box for finding in findings or () for box in finding.boxes]


def _overlap(predicted: Sequence[Box], reference: Sequence[Box]) -> tuple[float, float]:
    """Measure the areas of the intersection and of the union."""
    shared = area(
        Box(max(a.x0, b.x0), max(a.y0, b.y0), min(a.x1, b.x1), min(a.y1, b.y1))
        for a in predicted
        for b in reference
    )
    return shared, max(area(predicted) + area(reference) - shared, shared)
