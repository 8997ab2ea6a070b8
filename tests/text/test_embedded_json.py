"""The one finder of JSON, and what it lets each reader of replies understand."""

import json

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.answers import PARSERS, Setting
from cxr_tasks.text.embedded_json import fields_in, find_json, whole_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("a\"'\\[]{}\n肺"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("a'}"), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.text("ab"), VALUES), st.sampled_from([json.dumps, repr]))
def test_an_object_is_found_in_its_place(value, write):
    text = f"It's [not] here: {write(value)} Done."
    [found] = find_json(text)
    assert (found.value, text[found.start : found.end]) == (value, write(value))
    assert not found.is_cut_off


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a": ["x", {"b": "y', {"a": ["x", {"b": "y"}]}),
        ("{'a': 'x',", {"a": "x"}),
        ('{"a": [', None),
        ('{"a": "x", "b', None),
    ],
)
def test_what_was_cut_off_is_closed_only_on_request(text, value):
    assert whole_json(text, may_be_cut_off=True) == value
    assert whole_json(text) is None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a": 1}\n{"b": 2}', [{"a": 1}, {"b": 2}]),
        ('{"a": "x", "a": ["y"]}', {"a": ["x", "y"]}),
        ('{"a": "two\nlines"}', {"a": "two\nlines"}),
        ('{"a": 1} or {"b": 2}', None),
        ('{"a": 1} {"b": x}', None),
        ('{"a": 1} [2]', None),
        ('{"a": ["x"], "b": [y]}', None),
    ],
)
def test_no_part_of_a_whole_text_is_passed_over(text, value):
    assert whole_json(text) == value


def test_the_strict_finder_mends_nothing():
    text = """{'a': 1} ["b"] {"c": 1, "c": 2} {"d": "cut"""
    assert [found.value for found in find_json(text, strict=True)] == [{"c": 2}]


def test_fields_are_read_from_broken_json():
    text = """{"box": @, 'label': 'It\\'s new', "seen": false, "side": null, "text": "\\u80ba"""
    fields = {key: value for key, value, _ in fields_in(text)}
    assert fields == {"box": "", "label": "It's new", "seen": "false", "side": "", "text": "肺"}


@pytest.mark.parametrize("loop", ["[", "[x]", '{"a": ', "{'a': [1] ", '["'])
def test_a_loop_of_broken_values_holds_none(loop):
    assert find_json(loop * 100_000) == []


@pytest.mark.parametrize(
    ("parser", "reply", "text"),
    [
        ("report", "{'findings': 'No edema.', 'impression': 'Normal.'}", "No edema."),
        ("diseases", "{'present': ['Edema'], 'not_seen': ['Mass']}", "Edema."),
        ("choice", "{'reason': 'The answer is A at first sight', 'answer': 'B'}", "B"),
        ("zh-terms", "答案：['肺炎', '气胸']", '["肺炎", "气胸"]'),
    ],
)
def test_every_parser_reads_pythons_quotes(parser, reply, text):
    assert PARSERS[parser].parse(reply, Setting()).text == text


def test_a_list_of_findings_that_was_cut_off_is_not_a_normal_study():
    assert PARSERS["diseases"].parse('{"findings": [', Setting(("Edema",))).outcome != "ok"
