import numpy as np
import pytest
from hypothesis import given, strategies as st

from cxr_tasks.core import references
from cxr_tasks.core.geometry import area, iou, is_hit
from cxr_tasks.core.records import Box, Facts, Finding
from cxr_tasks.metrics.core import Pair
from support.scores import score_pairs

CELLS = st.lists(st.tuples(*[st.integers(0, 10)] * 4), max_size=5)


def boxes(cells):
    return [Box(*(edge / 10 for edge in each)) for each in cells]


def mask(cells):
    covered = np.zeros((10, 10), dtype=bool)
    for x0, y0, x1, y1 in cells:
        covered[y0:y1, x0:x1] = True
    return covered


@given(CELLS, CELLS)
def test_iou_equals_that_of_masks(ours, theirs):
    shared, union = (mask(ours) & mask(theirs)).sum(), (mask(ours) | mask(theirs)).sum()
    assert area(boxes(ours)) == pytest.approx(mask(ours).mean())
    assert iou(boxes(ours), boxes(theirs)) == pytest.approx(shared / max(union, 1))
    assert is_hit(boxes(ours), boxes(theirs)) == (2 * shared > union)


@given(st.integers(0, 500), st.integers(2, 250), st.integers(1001, 3000), st.booleans())
def test_exactly_half_is_a_miss_and_a_pixel_more_a_hit(start, half, side, is_ours_larger):
    def box(width):
        return [Box(start / side, start / side, (start + width) / side, (start + half) / side)]

    stored = references.boxes_in(references.of_boxes(box(half if is_ours_larger else 2 * half)))
    exact, better = (2 * half, 2 * half - 1) if is_ours_larger else (half, half + 1)
    assert not is_hit(box(exact), stored)
    assert is_hit(box(better), stored)


def test_thousands_of_boxes_count_as_their_union():
    strips = [Box(n / 4000, n / 9000, (n + 2) / 4000, 0.5 + n / 9000) for n in range(2000)]
    assert area(strips) == pytest.approx(2001 / 4000 * 0.5 + 1999 / 4000 / 9000)


def test_scores_by_topic_and_an_empty_reference():
    def pair(name, topic, ours, theirs):
        ours, theirs = ((Finding("", tuple(boxes(each))),) for each in (ours, theirs))
        facts = Facts(topic=topic)
        return Pair(name, "", "", predicted_findings=ours, reference_findings=theirs, facts=facts)

    pairs = [
        pair("a", "Mass", [(1, 1, 3, 3)], [(1, 1, 3, 3)]),
        pair("b", "Mass", [(1, 1, 2, 3)], [(1, 1, 3, 3)]),
        pair("c", "Edema", [], [(1, 1, 3, 3)]),
        pair("d", "Edema", [], []),
    ]
    scores = score_pairs(["iou", "iou_acc"], pairs)
    assert [score.value for score in scores.values()] == pytest.approx([1.5 / 3, 1 / 3])
    assert scores["iou_acc"].per_label["Mass"] == {"value": 0.5, "n": 2}
    assert scores["iou"].notes == {"references left out, as they have no box": 1}
