"""Tell when replies look as if they were written in another dialect. No score is changed."""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from cxr_tasks.answers.boxes import table
from cxr_tasks.answers.boxes.dialect import ORDERS, Dialect, RawBox, box_of
from cxr_tasks.core.geometry import iou
from cxr_tasks.core.notes import Note
from cxr_tasks.core.records import Box, Canvas

Case = tuple[list[RawBox], list[Box], Canvas | None]  # a reply's boxes, and its reference's

_SCALES = (1, 100, 1000, "pixels")
_MEANING = ("order", "scale", "frame", "grid")
_NEARLY = 0.9  # of the best IoU: a simpler explanation that reaches it is preferred


def suggest_dialect(dialect: Dialect, cases: Sequence[Case]) -> Iterator[Note]:
    """Yield a note if the boxes match their references far better in another dialect."""
    has_sizes = all(canvas for _, _, canvas in cases)
    own = _ious(dialect, cases)
    better: dict[Dialect, float] = {}
    for other in _others(dialect):
        if has_sizes or not other.needs_size:
            theirs = _ious(other, cases)
            if _is_far_better(theirs, own):
                better[other] = statistics.fmean(theirs)
    if not better:
        return
    near = _NEARLY * max(better.values())
    best = next(other for other, mean in better.items() if mean >= near)
    advice = f"the dialect {best.name}"
    if best.name == dialect.name:
        keys = [f"{key}: {getattr(best, key)}" for key in _differences(best, dialect)[:2]]
        advice = f"a dialect of your own (cxr_box_dialects) with from: {dialect.name}, "
        advice += ", ".join(keys)
    yield Note(
        f"Read in the dialect {dialect.name}, the boxes of {len(cases)} replies have a mean IoU of "
        f"{statistics.fmean(own):.2f}, but with order {best.order} and scale {best.scale} they "
        f"would have {better[best]:.2f}. The scores are unchanged.",
        f"If the model's documentation agrees, try {advice}.",
    )


def _others(dialect: Dialect) -> Iterator[Dialect]:
    """Yield one for each other meaning: those with a name first, and the most alike first."""
    named = sorted(
        (entry.dialect for entry in table.ours().values()),
        key=lambda other: (len(_differences(other, dialect)), _looks(other) != _looks(dialect)),
    )
    unnamed = (
        replace(dialect, order=order, scale=scale, grid=dialect.grid if scale == "pixels" else None)
        for scale, order in product((dialect.scale, *_SCALES), ORDERS)
        if order != "cells" and dialect.order != "cells"
    )
    seen = [dialect]
    for other in (*named, *unnamed):
        if all(_differences(other, each) for each in seen):
            seen.append(other)
            yield other


def _differences(one: Dialect, other: Dialect) -> list[str]:
    return [key for key in _MEANING if getattr(one, key) != getattr(other, key)]


def _looks(dialect: Dialect) -> tuple[str, bool]:
    return re.sub(r"<\|.*?\|>", "", dialect.box), bool(dialect.json_key)


def _ious(dialect: Dialect, cases: Sequence[Case]) -> list[float]:
    values = []
    for written, reference, canvas in cases:
        axes = dialect.axes(canvas)
        boxes = [box for each in written if (box := box_of(each, dialect, axes)[0])]
        values.append(iou(boxes, reference))
    return values


def _is_far_better(theirs: Sequence[float], own: Sequence[float]) -> bool:
    """Demand a wide margin, and more than the best of many readings gains through chance."""
    gains = [one - other for one, other in zip(theirs, own, strict=True)]
    gain, before = statistics.fmean(gains), statistics.fmean(own)
    if len(gains) < 10:
        return gain > 0.6 if len(gains) < 4 else gain > 0.4
    is_wide = gain > max(0.1, before / 2) or gain > max(0.03, 10 * before)
    return is_wide and gain > 4 * statistics.stdev(gains) / math.sqrt(len(gains))
