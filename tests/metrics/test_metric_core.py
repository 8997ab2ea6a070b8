import random
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import precision_recall_fscore_support

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Outcome
from cxr_tasks.core.signature import Signature
from cxr_tasks.metrics import catalogue, compute
from cxr_tasks.metrics.core import Mean, Metric, Pair, Runtime
from cxr_tasks.metrics.labellers import LABELLERS
from cxr_tasks.text.labels import COMPETITION_FINDINGS, FINDINGS, Label, Labelled
from support.scores import score_pairs, values


def hits_and_misses(size, patient=lambda number: None):
    """ROUGE-1 is 1 for the first half and 0 for the rest."""
    return [Pair(f"{n:04}", "ab"[n >= size / 2], "a", patient(n)) for n in range(size)]


def test_the_standard_error_of_a_mean_is_the_textbook_one():
    score = score_pairs(["rouge1"], hits_and_misses(400))["rouge1"]
    assert score.value == 0.5
    assert score.stderr == pytest.approx(0.025, rel=0.07)
    assert (score.low, score.high) == pytest.approx((0.451, 0.549), abs=0.006)


def test_a_patients_studies_are_resampled_together():
    score = score_pairs(["rouge1"], hits_and_misses(400, lambda n: f"p{n // 4}"))["rouge1"]
    assert score.stderr == pytest.approx(0.05, rel=0.07)


@pytest.mark.parametrize("pairs", [hits_and_misses(1), hits_and_misses(5, lambda n: "one")])
def test_one_patient_gives_no_interval(pairs):
    score = score_pairs(["rouge1"], pairs)["rouge1"]
    assert (score.low, score.high, score.stderr) == (None, None, None)


def test_neither_order_nor_other_metrics_move_a_score():
    pairs = hits_and_misses(50, lambda n: f"p{n % 7}")
    shuffled = random.Random(0).sample(pairs, len(pairs))
    among_others = score_pairs(["bleu1", "rouge1", "rules_f1_macro14"], shuffled)
    assert among_others["rouge1"] == score_pairs(["rouge1"], pairs)["rouge1"]


def test_the_signature_follows_ids_and_references_but_not_predictions():
    def signature(*pair):
        return score_pairs(["bleu4"], [Pair(*pair)])["bleu4"].signature

    assert signature("1", "a", "b") == signature("1", "other", "b")
    assert len({signature("1", "a", "b"), signature("2", "a", "b"), signature("1", "a", "c")}) == 3


def test_shares_of_replies():
    pairs = [
        Pair("1", "Clear  lungs.", "x"),
        Pair("2", "clear lungs.", "x"),
        Pair("3", "", "x", outcome=Outcome.EMPTY),
        Pair("4", "", "x", outcome=Outcome.EMPTY),
        Pair("5", "I cannot help.", "x", outcome=Outcome.REFUSED),
    ]
    scores = score_pairs(["replies_distinct", "replies_empty", "replies_refused"], pairs)
    assert [score.value for score in scores.values()] == [0.4, 0.4, 0.2]
    assert scores["replies_distinct"].low is None


def test_a_crashing_scorer_spares_the_others():
    @dataclass(frozen=True)
    class Broken:
        def prepare(self, runtime):
            return "broken"

        def rows(self, pairs, runtime):
            raise RuntimeError("out of luck")

    metrics = [Metric("broken", Broken(), Mean(0)), *catalogue.find(["rouge1"])]
    plan = compute.plan(metrics, Runtime(), required=True)
    scores, failed = compute.compute(plan, hits_and_misses(4), Signature())
    assert {name: score.value for name, score in scores.items()} == {"rouge1": 0.5}
    assert failed == {"broken": "RuntimeError: out of luck"}


def test_an_unknown_metric_suggests_the_nearest():
    with pytest.raises(SetupError, match="Did you mean rougeL"):
        catalogue.find(["rougel"])


class Digits:
    """A labeller for texts that spell out their own labels."""

    def prepare(self, runtime):
        return "digits"

    def label(self, texts, runtime):
        return [Labelled(tuple(Label(int(digit)) for digit in text)) for text in texts]


spelt_labels = st.text("00123", min_size=14, max_size=14)


@given(
    st.lists(st.tuples(spelt_labels, spelt_labels), min_size=2, max_size=8),
    st.sampled_from([("", "13"), ("_uneg", "1")]),
    st.sampled_from([FINDINGS, COMPETITION_FINDINGS]),
    st.sampled_from(["macro", "micro"]),
)
def test_label_scores_equal_scikit_learn(corpus, policy, findings, average):
    suffix, present = policy
    sides = list(zip(*corpus, strict=True))
    predicted, true = (
        np.array([[text[FINDINGS.index(name)] in present for name in findings] for text in side])
        for side in sides
    )
    expected = precision_recall_fscore_support(true, predicted, average=average, zero_division=0)
    names = [f"rules_{m}_{average}{len(findings)}{suffix}" for m in ("precision", "recall", "f1")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(LABELLERS, "rules", Digits())
        found = list(values(names, *sides).values())
    assert [value or 0 for value in found] == pytest.approx(expected[:3])
    counts = predicted.sum(), true.sum(), predicted.sum() + true.sum()
    assert [value is None for value in found] == [count == 0 for count in counts]


def test_scores_per_label():
    pairs = [Pair("1", "Edema.", "Edema."), Pair("2", "Possible edema.", "No edema.")]
    scores = score_pairs(["rules_f1_macro5", "rules_f1_macro5_uneg"], pairs)
    assert scores["rules_f1_macro5"].per_label["Edema"] == pytest.approx(
        {"precision": 0.5, "recall": 1, "f1": 2 / 3, "predicted": 2, "support": 1}
    )
    assert scores["rules_f1_macro5_uneg"].value == pytest.approx(1 / 5)
