"""Intersection over union of the boxes of a reply and of its reference. On 0..1, higher is better.

Several boxes count as their union. Coordinates are continuous, and areas exact. A reference with
no box has no IoU.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cxr_tasks.core.geometry import boxes_of, iou, is_hit
from cxr_tasks.core.records import Kind
from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows, Runtime


@dataclass(frozen=True)
class _Overlap:
    def prepare(self, runtime: Runtime) -> str:
        return "iou-union.1"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        sides = [(boxes_of(p.predicted_findings), boxes_of(p.reference_findings)) for p in pairs]
        values = np.array([(iou(*both), is_hit(*both), 1) for both in sides], dtype=np.float64)
        is_lacking = np.array([not reference for _, reference in sides])
        values[is_lacking] = 0
        return Rows(values, {"references left out, as they have no box": int(is_lacking.sum())})


def metrics() -> Iterator[Metric]:
    for column, name in enumerate(("iou", "iou_acc")):
        yield Metric(name, _Overlap(), Mean(column), reads=Kind.BOXES, by_topic=True)
