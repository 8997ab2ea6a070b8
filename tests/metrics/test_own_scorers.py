"""Mistakes in a scorer from another package."""

from dataclasses import dataclass, replace

import pytest

from cxr_tasks import Mean, Metric, Pair, Rows, Runtime, SetupError
from cxr_tasks.core.records import Outcome
from cxr_tasks.core.signature import Signature
from cxr_tasks.metrics import compute
from cxr_tasks.metrics.rows import PlainScorer
from support.scores import score_pairs

PAIRS = [Pair("1", "a b", "x"), Pair("2", "a", "x"), Pair("3", "No.", "x", None, Outcome.REFUSED)]


def metric(result):
    return Metric("own", PlainScorer("own.1", lambda pairs: result), Mean(0), languages=None)


def test_rows_may_be_lists_and_a_non_answer_earns_nothing():
    assert score_pairs([metric(Rows([[1, 1], [0.5, 1], [1, 1]]))], PAIRS)["own"].value == 0.5


@pytest.mark.parametrize(
    "result",
    [Rows([[1, 1]]), Rows([[1, 1]] * 4), Rows([1, 1, 1]), Rows([[1]] * 3), [[1, 1]] * 3, None],
)
def test_rows_of_another_shape_give_an_error_and_no_score(result):
    measured = compute.measure(compute.plan([metric(result)], Runtime(), required=True), PAIRS)
    (error,) = measured.errors.values()
    assert "for 3 pairs. It must give Rows with a row for each pair" in error
    assert not measured.rows


@dataclass
class NotFrozen:
    def prepare(self, runtime): ...

    def rows(self, pairs, runtime): ...


@pytest.mark.parametrize("scorer", [NotFrozen(), PlainScorer, len])
def test_what_cannot_be_a_scorer_is_refused_at_once(scorer):
    with pytest.raises(SetupError, match="metric own must be an instance of a frozen dataclass"):
        Metric("own", scorer, Mean(0))


def errors_of(*metrics):
    return compute.compute(compute.plan(metrics, Runtime(), required=True), PAIRS, Signature())


def test_silence_cannot_win_a_metric_for_which_lower_is_better():
    costs = [[0, 1], [0.5, 1], [1, 1]]
    scores, failed = errors_of(replace(metric(Rows(costs)), higher_is_better=False))
    assert not scores and "the 0 of a non-answer would be a perfect score" in failed["own"]
    costed = replace(metric(Rows(costs, kept=slice(None))), higher_is_better=False)
    assert errors_of(costed)[0]["own"].value == 0.5


def test_a_formula_that_crashes_costs_no_other_score():
    broken = replace(metric(Rows([[1, 1]] * 3)), name="broken", formula=Mean(3))
    scores, failed = errors_of(broken, metric(Rows([[1, 1]] * 3)))
    assert list(scores) == ["own"] and "IndexError" in failed["broken"]
