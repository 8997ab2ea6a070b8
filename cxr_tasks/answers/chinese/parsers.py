"""The parsers of the language sets."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from cxr_tasks.answers import closed
from cxr_tasks.answers.chinese.common import json_in, texts_in
from cxr_tasks.answers.chinese.consultation import read_report
from cxr_tasks.answers.chinese.entities import NOT_ASKED, read_entities
from cxr_tasks.answers.chinese.term_lists import PROSE, read_terms
from cxr_tasks.answers.choices import reading
from cxr_tasks.answers.parser import FAILURE_SHARES, TEXT_SHARES, Parser, Setting
from cxr_tasks.core.records import Answer, Kind, Outcome
from cxr_tasks.text import finding_names

VERSION = 1  # raise it whenever any reply would be read differently

Read = Callable[[str, Sequence[str]], Answer]


def _parser(identity: str, kind: Kind, read: Read, expected: str) -> Parser:
    """A reference is written as a reply is, but all of it must be readable."""

    def parse(reply: str, setting: Setting) -> Answer:
        return read(reply, setting.options)

    def read_reference(text: str, setting: Setting) -> Answer:
        answer = parse(text, setting)
        if answer.outcome is not Outcome.OK or {PROSE, NOT_ASKED} & set(answer.faults):
            raise ValueError(expected)
        return answer

    return Parser(identity, (kind,), parse, read_reference, FAILURE_SHARES)


def _reports(text: str, setting: Setting) -> Answer:
    """One report, or a JSON list of several."""
    listed = json_in(text) if text.lstrip().startswith("[") else None
    if not isinstance(listed, list):
        listed = [text]
    written = [json.dumps(each) if isinstance(each, dict) else each for each in listed]
    reports = tuple(read_report(each).text for each in texts_in(written) or [""])
    if not all(reports):
        raise ValueError("a report, or a list of reports")
    return Answer(reports[0], names=reports)


def _with_withheld_references(parser: Parser) -> Parser:
    """A submission's replies are read although their references are empty."""

    def read_reference(text: str, setting: Setting) -> Answer:
        return parser.read_reference(text, setting) if text.strip() else Answer("")

    return replace(parser, read_reference=read_reference)


_PARSERS = {
    "zh-choice": closed.PARSERS["choice"],
    "zh-choices": _parser(
        f"choices.{reading.VERSION},{finding_names.IDENTITY}",
        Kind.CHOICE,
        partial(reading.read_choices, several=True),
        "the letters of options, such as A, C",
    ),
    "zh-terms": _parser(
        f"zh-terms.{VERSION}",
        Kind.TERMS,
        read_terms,
        "a JSON list of terms, or terms joined by ## or |",
    ),
    "zh-entities": _parser(
        f"zh-entities.{VERSION}",
        Kind.TERMS,
        read_entities,
        'entities of the types asked for, as {"疾病": ["肺炎"]} or as lines such as 疾病：肺炎',
    ),
    "zh-report": Parser(
        f"zh-report.{VERSION}",
        (Kind.TEXT,),
        lambda reply, _: read_report(reply),
        _reports,
        TEXT_SHARES,
    ),
}
PARSERS = {name: _with_withheld_references(parser) for name, parser in _PARSERS.items()}
