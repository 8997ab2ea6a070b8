"""Loops, empty texts and characters that are not text, through all that needs no weights.

The loops are long enough that work which grew with the square of their length would never end.
"""

import json

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.judges.asking import objects_in
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.metrics.ratescore.sentences import split
from cxr_tasks.text.phrases import passages, phrases
from support.scores import values

LEXICAL = [
    name for name in METRICS if name.startswith(("bleu2", "rougeL", "meteor_nltk_no_wordnet"))
]
ODD = st.lists(st.sampled_from(["\ud800", "\0", "\n", " ", ".", "no", "肺", "|||"])).map("".join)


@given(ODD, ODD)
def test_lexical_scores_stay_in_their_range(prediction, reference):
    scores = values(LEXICAL, [prediction], [reference])
    assert all(0 <= value <= 1 + 1e-9 for value in scores.values())


@pytest.mark.parametrize("gap", ["\n", " ", "\n "])
def test_a_loop_of_white_space_parts_two_sentences(gap):
    report = f"No edema\n{gap * 200_000}Clear lungs."
    assert phrases(report) == ["No edema.", "Clear lungs."]
    assert passages(report, 100) == ["No edema Clear lungs."]
    assert " ".join(split(report)).split() == report.split()


@pytest.mark.parametrize("start", ['{"', '{"a":', '{"a":['])
def test_a_judges_loop_holds_no_answer(start):
    assert objects_in(start * 300_000) == []


@given(st.text("ab{}[]:,`\n \0"), st.dictionaries(st.text('a{}"\\'), st.booleans(), min_size=1))
def test_an_answer_is_found_after_any_chatter(chatter, answer):
    assert objects_in(f'{chatter} {{"broken": ] {json.dumps(answer)}') == [answer]
