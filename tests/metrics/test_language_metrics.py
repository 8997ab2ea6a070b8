from math import isnan, nan

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.core.records import Outcome
from cxr_tasks.metrics.core import Pair
from cxr_tasks.metrics.rouge import basic_tokens
from support.scores import score_pairs, values

TERMS = ["terms_precision", "terms_recall", "terms_f1", "terms_exact", "terms_all_found"]
ZH = ["rouge1_zh", "rouge2_zh", "rougeL_zh"]
CBLUE = ["rouge1_cblue", "rouge2_cblue", "rougeL_cblue"]


def terms(*sets, **fields):
    pairs = [
        Pair(
            str(number),
            "",
            "",
            predicted_names=tuple(ours),
            reference_names=tuple(theirs),
            **fields,
        )
        for number, (ours, theirs) in enumerate(sets)
    ]
    return [score.value for score in score_pairs(TERMS, pairs).values()]


def test_terms_are_pooled_over_the_corpus():
    assert terms(("ab", "a"), ("c", "cdef"), ("gg", "g")) == pytest.approx(
        [3 / 4, 3 / 6, 0.6, 1 / 3, 2 / 3]
    )


def test_a_failed_reply_does_not_match_an_empty_reference():
    assert terms(("", ""))[3:] == [1, 1]
    assert terms(("", ""), outcome=Outcome.UNREADABLE)[3:] == [0, 0]


SETS = st.frozensets(st.sampled_from("abcde"))


@given(st.lists(st.tuples(SETS, SETS), min_size=1, max_size=5))
def test_micro_scores_equal_scikit_learns(sets):
    from sklearn.metrics import precision_recall_fscore_support

    ours, theirs = (
        [[n in each for n in "abcde"] for each in side] for side in zip(*sets, strict=True)
    )
    expected = precision_recall_fscore_support(theirs, ours, average="micro", zero_division=nan)
    assert terms(*sets)[:3] == pytest.approx([None if isnan(it) else it for it in expected[:3]])


def test_faults_stand_beside_the_score():
    pairs = [Pair("1", "", "咳", faults=("odd",)), Pair("2", "", "咳")]
    scores = score_pairs(["terms_f1", "rougeL_zh"], pairs)
    assert [score.notes for score in scores.values()] == [{"odd": 1}] * 2


def test_tokens_are_characters_but_for_latin_words_and_numbers():
    assert basic_tokens("体温38.5度，CRP高\ud800") == [
        *"体温",
        "38",
        ".",
        "5",
        *"度，",
        "crp",
        "高",
    ]


def test_repeats_count_in_one_form_only():
    scores = values([*ZH, *CBLUE, "rouge_mean_cblue"], ["咳嗽咳嗽"], ["咳嗽咳痰"])
    expected = [3 / 4, 2 / 3, 3 / 4, 0.8, 0.8, 0.8, 0.8]
    assert list(scores.values()) == pytest.approx(expected)


TEXTS = st.text("咳嗽发热无。.3a", min_size=1, max_size=25).map("主{}".format)


@given(TEXTS, TEXTS)
def test_the_cblue_form_equals_the_rouge_package(prediction, reference):
    rouge = pytest.importorskip("rouge")
    (theirs,) = rouge.Rouge().get_scores(" ".join(prediction), " ".join(reference))
    expected = [theirs[f"rouge-{kind}"]["f"] for kind in "12l"]
    assert list(values(CBLUE, [prediction], [reference]).values()) == pytest.approx(
        expected, abs=1e-7
    )


def test_several_references_are_averaged():
    pair = Pair("1", "咳嗽", "咳嗽", reference_names=("咳嗽", "发热"))
    assert {score.value for score in score_pairs(ZH + CBLUE, [pair]).values()} == {0.5}


def test_an_empty_side_scores_nothing():
    assert set(values(ZH + CBLUE, ["", "咳", ""], ["咳", "", ""]).values()) == {0}
