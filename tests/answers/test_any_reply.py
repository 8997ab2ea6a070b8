"""No reply may stop a run, and a looping one is read as its first turn is."""

import json
from dataclasses import asdict

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.answers import PARSERS, Setting
from cxr_tasks.answers.boxes import choose
from cxr_tasks.core.records import Outcome
from cxr_tasks.core.vocabulary import BROADER

OPTIONS = ("Pneumothorax", "Pleural effusion", "Cardiomegaly", "Edema")
CLEANING = sorted(PARSERS.keys() - {"verbatim", "filtered"})
ODD = [
    *(f"[{'9' * 400}+1j]", f"{{0x{'f' * 4000}: 1}}", "[{(1, 2): b'a'}]"),
    *("\ud800", "\0", "\u2028", "İ", "²", "٣", "[NaN, inf, 1e999, -0]", "9" * 5000),
    *("[" * 1100, '{"a":' * 1100, '["\\ud800", "\\u0000"]'),
    '{"label": "Mass \\ue000' + "\\ue011" * 4400 + '"}',  # it spells the mark of a box
]
USUAL = [*"[]{}(),:\"'|% \n", "A", "Edema", "no ", "12", "<box>", "</think>", "\\boxed{", "疾病："]


def parse(parser, reply, options=OPTIONS):
    return PARSERS[parser].parse(reply, Setting(options, choose("thousandths")))


def can_be_stored(answer):
    return bool(json.dumps(asdict(answer), ensure_ascii=False, allow_nan=False).encode())


@pytest.mark.parametrize("reply", ODD, ids=lambda reply: ascii(reply[:12]))
def test_an_odd_reply_gives_an_answer(reply):
    assert all(can_be_stored(parse(parser, reply)) for parser in CLEANING)


@given(st.lists(st.sampled_from(USUAL) | st.text(max_size=2), max_size=20).map("".join))
def test_any_reply_gives_an_answer(reply):
    assert all(can_be_stored(parse(parser, reply)) for parser in CLEANING)


@pytest.mark.parametrize(
    ("parser", "turn", "text"),
    [
        ("choice", "The answer is C.\n", "C"),
        ("zh-choices", "A, C, ", "A,C"),
        ("boxes", "[100, 200, 300, 400] ", "[[0.1, 0.2, 0.3, 0.4]]"),
        ("zh-terms", "答案：肺炎\n", '["肺炎"]'),
        ("zh-entities", "疾病：肺炎\n", '{"疾病": ["肺炎"]}'),
    ],
)
def test_a_loop_says_what_one_turn_says(parser, turn, text):
    options = OPTIONS if "choice" in parser else ()
    assert parse(parser, turn, options).text == parse(parser, turn * 2000, options).text == text


def test_a_long_list_of_subjects_shares_its_size():
    assert parse("diseases", "The heart, " * 3000 + "is stable. Edema.").names == ("Edema",)


@pytest.mark.parametrize("accent", "\u0316\u05b0\u0f71\u20d0")
def test_a_run_of_accents_is_cut_but_one_of_symbols_is_not(accent):
    assert parse("report", f"x{accent * 100_000}").text == f"x{accent * 30}"
    assert parse("report", "x" + "。" * 100).text == "x" + "。" * 100


def test_a_long_header_is_not_repeated_for_each_row():
    table = f"| Edema{' ever' * 1000} | Mass |\n|--|--|\n" + "| a | b |\n" * 1000
    assert parse("report", table).text == " ".join(["a: b."] * 1000)


def test_an_option_past_z_cannot_be_chosen():
    options = (*(f"{name}, Hernia" for name in BROADER), "Edema", "Mass", "Cardiomegaly")
    assert parse("choice", "The heart is enlarged.", options).outcome is Outcome.UNREADABLE
