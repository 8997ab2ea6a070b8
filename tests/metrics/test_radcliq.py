"""RadCliQ's formulas, and how it joins its parts. oracles/ runs it with the real parts."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from cxr_tasks.metrics import bertscore, radcliq
from cxr_tasks.metrics.chexbert import CheXbert
from cxr_tasks.metrics.core import Pair, Rows
from cxr_tasks.metrics.radcliq import sentence_bleu2
from cxr_tasks.metrics.radgraph import RadGraph
from support.scores import score_pairs

METRICS = {it.name: it for it in radcliq.metrics() if it.name.startswith("radcliq")}
PERFECT = Pair("perfect", "the lungs are clear", "the lungs are clear")
POOR = Pair("poor", "a b  c d e", "a x c y z")  # BLEU-2: the root of 2/5 times 0.1/4
WORDS = st.lists(st.sampled_from(["no", "small", "effusion", "."]), max_size=8)


@pytest.fixture
def parts(monkeypatch):
    """Parts that give 1 to equal texts, and else 0.25, 0.4 and 0.45. Lists BERTScore's calls."""
    calls = []

    def rows(pairs, column, otherwise, notes):
        values = np.zeros((len(pairs), 7))
        values[:, -1] = 1
        values[:, column] = [1 if p.prediction == p.reference else otherwise for p in pairs]
        return Rows(values, notes)

    def graph_rows(self, pairs, runtime):
        assert self.model == "radgraph"
        return rows(pairs, 3, 0.25, {"empty texts": 2})

    def bertscore_rows(self, pairs, runtime):
        calls.append((self.model, self.idf, [pair.prediction for pair in pairs]))
        return rows(pairs, bertscore.F1, 0.4, {"texts cut": 3})

    def embed(self, texts, runtime):
        slanted = [0.45, math.sqrt(1 - 0.45**2)]
        vectors = [slanted if text == POOR.prediction else [3, 0] for text in texts]
        return np.array(vectors), texts.count(POOR.prediction)

    for part in (RadGraph, bertscore.BertScore, CheXbert):
        monkeypatch.setattr(part, "prepare", lambda self, runtime: type(self).__name__)
    monkeypatch.setattr(RadGraph, "rows", graph_rows)
    monkeypatch.setattr(bertscore.BertScore, "rows", bertscore_rows)
    monkeypatch.setattr(CheXbert, "embed", embed)
    return calls


@pytest.mark.parametrize(
    ("inputs", "v0", "v1"),
    [((1, 1, 1, 1), -0.242133, -1.440690), ((0.25, 0.4, 0.45, 0.2), 3.214741, 1.030854)],
)
def test_the_formulas(inputs, v0, v1):
    assert radcliq.V0(np.array(inputs)) == pytest.approx(v0, abs=1e-6)
    assert radcliq.V1(np.array(inputs)) == pytest.approx(v1, abs=1e-6)


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_no_score_is_below_its_bound(inputs):
    assert radcliq.V0(np.array(inputs)) >= METRICS["radcliq_v0"].bounds[0]
    assert radcliq.V1(np.array(inputs)) >= METRICS["radcliq_v1"].bounds[0]


@given(WORDS, WORDS)
def test_bleu_equals_nltks_with_its_first_smoothing(predicted, true):
    expected = sentence_bleu([true], predicted, (0.5, 0.5), SmoothingFunction().method1)
    assert sentence_bleu2(" ".join(predicted), " ".join(true)) == pytest.approx(expected)


def test_bleu_prepares_text_as_the_original_does():
    assert sentence_bleu2("No  Effusion.", "no effusion .") == 1
    assert sentence_bleu2("no\neffusion", "no effusion") == 0


def test_the_parts_are_joined(parts):
    scores = score_pairs(METRICS.values(), [POOR])
    bleu_term = 0.21658619 * (0.1 - 0.2) / 0.30336671
    assert scores["radcliq_v0"].value == pytest.approx(3.214741 + bleu_term, abs=1e-6)
    for name in ("radcliq_v1", "radcliq_v1_radeval"):
        assert scores[name].value == pytest.approx(1.030854, abs=1e-6)
        assert scores[f"{name}_inverse"].value == pytest.approx(1 / 1.030854, abs=1e-6)
    assert parts == [
        ("distilroberta", False, ["a b c d e"]),
        ("distilroberta", True, ["a b  c d e"]),
    ]
    assert "RadGraph,BertScore,CheXbert" in scores["radcliq_v0"].signature
    assert scores["radcliq_v0"].notes == {
        "empty texts": 2,
        "texts cut for BERTScore": 3,
        "texts cut at 512 tokens for CheXbert": 1,
    }


def test_the_inverse_is_of_the_mean(parts):
    poor = [Pair(str(number), POOR.prediction, POOR.reference) for number in range(3)]
    score = score_pairs(METRICS.values(), [PERFECT, *poor])["radcliq_v1_inverse"]
    assert score.value == pytest.approx(4 / (3 * 1.030854 - 1.440690), abs=1e-5)
    assert score.low is None  # many resamples lie beyond the pole


def test_a_perfect_report_has_no_inverse(parts):
    scores = score_pairs(METRICS.values(), [PERFECT])
    assert scores["radcliq_v1"].value == pytest.approx(-1.440690, abs=1e-6)
    assert scores["radcliq_v1_inverse"].value is None
    assert np.isnan(METRICS["radcliq_v1_inverse"].formula(np.array([1.0, 0, 5])))


def test_only_the_inverses_are_higher_for_better_reports():
    assert all(m.higher_is_better == name.endswith("_inverse") for name, m in METRICS.items())


def test_listing_the_metrics_imports_no_torch():
    script = "import sys, cxr_tasks.metrics.radcliq; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
