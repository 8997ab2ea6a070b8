"""Scores of boxes, and what goes wrong with them and with grounded reports.

IoU takes several boxes as their union, with exact areas. A reference with no box has no IoU.
The `rules_` metrics take two sentences to agree if the rule labeller finds one of the same
findings, present or uncertain, in both.
"""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from cxr_tasks.core.geometry import area, boxes_of, iou, is_hit
from cxr_tasks.core.records import Finding, Kind
from cxr_tasks.metrics.core import Array, Mean, Metric, Pair, Pooled, Rows
from cxr_tasks.metrics.rows import ALL_COLUMNS, PlainScorer, mean_rows
from cxr_tasks.text import labeller
from cxr_tasks.text.labels import Label

FAULTS = ("boxes_none", "boxes_cut_off", "boxes_malformed", "boxes_inverted", "boxes_outside")


def _iou_rows(pairs: Sequence[Pair]) -> Rows:
    sides = [(boxes_of(it.predicted_findings), boxes_of(it.reference_findings)) for it in pairs]
    rows = [(iou(*both), is_hit(*both), 1) if both[1] else (0, 0, 0) for both in sides]
    lacking = sum(not reference for _, reference in sides)
    return Rows(np.array(rows), {"references left out, as they have no box": lacking})


def _fault_rows(pairs: Sequence[Pair]) -> Rows:
    rows = [[fault in pair.faults for fault in FAULTS] for pair in pairs]
    for row, pair in zip(rows, pairs, strict=True):
        row[0] &= bool(boxes_of(pair.reference_findings))  # a normal study calls for none
    return mean_rows(rows, kept=ALL_COLUMNS)


def _area_rows(pairs: Sequence[Pair]) -> Rows:
    rows = []
    for pair in pairs:
        ours, theirs = map(area, map(boxes_of, _sides(pair)))
        rows.append((math.log(ours / theirs), 1) if ours and theirs else (0, 0))
    return Rows(np.array(rows))


def _geometric_mean(sums: Array) -> Array:
    return np.exp(Pooled(0)(sums))


def _rule_rows(pairs: Sequence[Pair]) -> Rows:
    rows, unnamed = [], 0
    for prediction, reference in map(_sides, pairs):
        boxed = [each for each in reference if each.boxes]
        rows.append(_by_rules(prediction, boxed))
        unnamed += sum(not _named(each.text) for each in boxed)
    note = "boxed reference sentences left out, as they name none of the labeller's findings"
    return Rows(np.array(rows), {note: unnamed}, ALL_COLUMNS)


def _by_rules(prediction: Sequence[Finding], boxed: Sequence[Finding]) -> list[float]:
    said = frozenset[str]().union(*(_named(each.text) for each in prediction))
    known = [_named(each.text) for each in boxed if _named(each.text)]
    missed = sum(said.isdisjoint(names) for names in known)

    def is_on_wrong_sentence(finding: Finding) -> bool:
        hit = [_named(each.text) for each in boxed if is_hit(finding.boxes, each.boxes)]
        return bool(hit) and all(names and names.isdisjoint(_named(finding.text)) for names in hit)

    def overlap(name: str) -> float:
        sides = ([it for it in side if name in _named(it.text)] for side in (prediction, boxed))
        return iou(*map(boxes_of, sides))

    wrong = [is_on_wrong_sentence(each) for each in prediction if each.boxes]
    overlaps = [overlap(name) for name in sorted(frozenset[str]().union(*known))]
    return [missed, len(known), sum(wrong), len(wrong), sum(overlaps), len(overlaps)]


@functools.lru_cache(maxsize=2**12)
def _named(sentence: str) -> frozenset[str]:
    mentions = labeller.find_mentions(sentence)
    return frozenset(each.finding for each in mentions if each.label is not Label.NEGATIVE)


def _sides(pair: Pair) -> tuple[Sequence[Finding], Sequence[Finding]]:
    return pair.predicted_findings or (), pair.reference_findings or ()


def metrics() -> Iterator[Metric]:
    faults, areas = PlainScorer("box-faults.1", _fault_rows), PlainScorer("box-areas.1", _area_rows)
    rules = PlainScorer(f"rules.{labeller.VERSION}+boxes.1", _rule_rows)
    for column, fault in enumerate(FAULTS):
        yield Metric(fault, faults, Mean(column), False, reads=None)
    grounded = functools.partial(Metric, reads=Kind.GROUNDED)
    yield grounded(
        "box_area_ratio", areas, _geometric_mean, None, bounds=(0, math.inf), languages=None
    )
    yield grounded("rules_findings_missed", rules, Pooled(0), False)
    yield grounded("rules_box_wrong_sentence", rules, Pooled(2), False)
    yield grounded("rules_box_iou", rules, Pooled(4))
    overlaps = PlainScorer("iou-union.1", _iou_rows)
    for column, name in enumerate(("iou", "iou_acc")):
        yield Metric(name, overlaps, Mean(column), reads=Kind.BOXES, by_topic=True)
