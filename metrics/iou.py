"""Intersection over union of the boxes of a reply and of its reference. On 0..1, higher is better.

Several boxes count as their union. Coordinates are continuous, and areas exact. A reference with
no box has no IoU.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cxr_tasks.core.geometry import boxes_of, iou, is_hit
from cxr_tasks.core.records import Kind
from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows
from cxr_tasks.metrics.rows import PlainScorer


def _rows(pairs: Sequence[Pair]) -> Rows:
    sides = [(boxes_of(it.predicted_findings), boxes_of(it.reference_findings)) for it in pairs]
    rows = [(iou(*both), is_hit(*both), 1) if both[1] else (0, 0, 0) for both in sides]
    lacking = sum(not reference for _, reference in sides)
    return Rows(np.array(rows), {"references left out, as they have no box": lacking})


def metrics() -> Iterator[Metric]:
    scorer = PlainScorer("iou-union.1", _rows)
    for column, name in enumerate(("iou", "iou_acc")):
        yield Metric(name, scorer, Mean(column), reads=Kind.BOXES, by_topic=True)
