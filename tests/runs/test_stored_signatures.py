"""A score keeps its signature as a structure, and a record keeps it as text."""

from dataclasses import asdict, replace

import pytest
from hypothesis import given, strategies as st

import cxr_tasks
from cxr_tasks.answers import PARSERS
from cxr_tasks.core.options import Options
from cxr_tasks.core.signature import Signature
from cxr_tasks.runs import record, scoring
from support.comparisons import answered, invented, write

AWKWARD = st.lists(st.sampled_from(["a", "z", "|", ":", "(", ")", " ", "\n", ") adapter("]))
SETTINGS = st.dictionaries(st.sampled_from(["n", "parser", "x y"]), AWKWARD.map("".join))


@given(SETTINGS, SETTINGS, SETTINGS)
def test_any_signature_is_written_back_as_it_was_stored(benchmark, condition, adapter):
    text = str(Signature(benchmark, condition, adapter))
    assert str(Signature.parse(text)) == text


def test_a_bar_or_a_bracket_in_a_value_stays_there():
    signature = Signature(
        {"scorer": "judge@a|b:c (new)", "scoring": "2"}, {}, {"markers": "<|image|>", "x": ""}
    )
    assert Signature.parse(str(signature)) == signature


@pytest.mark.parametrize("text", ["bleu4", "benchmark(n)", "benchmark(n:1", "adapter(a:1) x"])
def test_other_text_is_no_signature(text):
    with pytest.raises(ValueError, match="must be a signature"):
        Signature.parse(text)


def test_python_gets_the_signature_as_text():
    score = cxr_tasks.score(["Mild edema."], ["Edema."], "rougeL")["rougeL"]
    assert score.signature.startswith("benchmark(") and "|metric:rougeL|" in score.signature
    assert asdict(score)["signature"] == score.signature


def test_a_stored_score_is_current_only_by_todays_parser_rules_and_scorer(tmp_path):
    plan = scoring.plan(["rougeL"], Options(), PARSERS["report"])
    scored = scoring.score(answered(invented(4), "m", 1), plan)
    run = record.read(*write(tmp_path, scored))
    assert run.scores == scored.scores
    score = run.scores["rougeL"]
    assert scoring.has_current_score(run, "rougeL", next(iter(plan.variants.values())))
    assert not scoring.has_current_score(run, "rougeL", "another")
    assert not scoring.has_current_score(run, "bleu4")
    for key in ("parser", "scoring", "intervals"):
        older = replace(score, signature_parts=score.signature_parts.with_benchmark(**{key: "0"}))
        assert not scoring.has_current_score(replace(run, scores={"rougeL": older}), "rougeL")
