"""Read the findings that a reply names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from cxr_tasks.answers import asides, report
from cxr_tasks.answers.observations import with_marks_in_words, without_lessons
from cxr_tasks.answers.parser import Setting
from cxr_tasks.core import references
from cxr_tasks.core.records import Answer, Outcome
from cxr_tasks.files import spellings
from cxr_tasks.text.finding_names import read_names, standardised
from cxr_tasks.text.reasoning import final_text

VERSION = 1  # raise it whenever any reply would be read differently

_FINAL = re.compile(
    r"\bfinal (?:answer|diagnosis|list)[* ]*(?::|is\b)|^[*# ]{0,9}answer\**:", re.I | re.M
)
_ANSWER_IS = re.compile(r"\b(?:the|my) (?:\w+ )?answer (?:is|would be)\b:?", re.IGNORECASE)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,500}\}){1,1000})\}")
_LATEX = re.compile(r"\\text\w{0,2}|[{}\\]")
_FENCED = re.compile(r"```\w{0,10}([^`]*)```")
_DENYING_HEADING = re.compile(
    r"(?:^|(?<=\. ))[*# ]{0,9}(?:findings )?"
    r"(?:absent|not (?:present|seen)|negatives?|ruled out|excluded"
    r"|pertinent negatives)(?: findings)?\**:\**",
    re.IGNORECASE | re.MULTILINE,
)
_LIST_KEYS = ("answer", "final_answer", "findings", "diseases", "diagnoses", "diagnosis", "labels")
_NAME_KEYS = ("finding", "name", "disease", "label", "diagnosis")
_DENYING_KEY = re.compile(r"absent|negative|(?<![a-z])not?(?![a-z])|ruled.out|excluded")
_ABSENT = {"false", "no", "absent", "negative", "not present"}


def parse(reply: str, setting: Setting) -> Answer:
    """The text is kept even where the rules cannot read it, because a judge may."""
    final, cut_off = final_text(report.legible(reply))
    text = with_marks_in_words(_from_json(_conclusion(final)))
    cleaned = report.clean(_DENYING_HEADING.sub("\nNo evidence of:", text), list)
    if cleaned.outcome is Outcome.REFUSED and not asides.disclaims(cleaned.text):  # only in doubt
        return Answer(cleaned.text, Outcome.UNREADABLE, cut_off, names=())
    if cleaned.outcome is not Outcome.OK:
        return Answer(cleaned.text, cleaned.outcome, cut_off, names=())
    names = read_names(without_lessons(cleaned.text))
    if names.says_normal and setting.options:  # other words beside "no finding" are chatter
        names.unknown &= set(standardised(setting.options))
    # Where only listed names count, gibberish would otherwise pass for "no finding".
    has_own = bool(names.unknown) and (
        not setting.options or not names.unknown.isdisjoint(standardised(setting.options))
    )
    if not (names.is_understood or has_own) or (names.is_undecided and not names.named):
        return Answer(cleaned.text, Outcome.UNREADABLE, cut_off, names=())
    return Answer(cleaned.text, Outcome.OK, cut_off, names=tuple(sorted(names.named)))


def read_reference(reference: str, setting: Setting) -> Answer:
    if reference.strip() and not spellings.prose(reference):
        return Answer("")  # NA is unknown, whereas an empty list names no disease
    names = standardised(references.names_in(reference, ",;|\n\u3001\uff0c\uff1b"))
    return Answer(references.of_names(names), names=names)


def _conclusion(text: str) -> str:
    if boxed := _BOXED.findall(text):
        return ", ".join(_LATEX.sub("", each) for each in boxed)
    text = _FINAL.split(text)[-1].strip("* \n") or text
    *reasons, answer = _ANSWER_IS.split(text)
    # "The answer is based on one view" gives no answer.
    opening = re.split(r"[.\n]", answer.strip("* \n"), maxsplit=1)[0]
    return answer.strip("* \n") if reasons and read_names(opening).is_understood else text


def _from_json(text: str) -> str:
    """A list becomes a line for each item. The cleaner can read an object of verdicts itself."""
    for candidate in (text, *_FENCED.findall(text)[-1:]):
        value: object = None
        with suppress(ValueError):
            value = references.listed(candidate, "")
        with suppress(ValueError, RecursionError):
            value = json.loads(candidate)
        for _ in range(2):  # as in {"findings": {"present": [...]}}
            value = _field_of(value) if isinstance(value, dict) else value
        if isinstance(value, str):
            return value
        if isinstance(value, list):
            lines = "\n".join(f"- {item}" for item in _items(value) if item)
            return (lines or text) if value else "No finding"
    return text


def _field_of(fields: dict[object, object]) -> object:
    keyed = {str(key).lower(): inner for key, inner in fields.items()}
    if known := [key for key in _LIST_KEYS if key in keyed]:
        return keyed[known[0]]
    lists = {key: inner for key, inner in keyed.items() if isinstance(inner, list)}
    kept = [inner for key, inner in lists.items() if not _DENYING_KEY.search(key)]
    is_sorted = 0 < len(kept) < len(lists) or "present" in lists
    return [item for inner in kept for item in inner] if is_sorted else None


def _items(listed: list[object]) -> Iterator[str]:
    for item in listed:
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            name = next((item[key] for key in _NAME_KEYS if isinstance(item.get(key), str)), "")
            flat = (value for value in item.values() if isinstance(value, str | bool))
            is_absent = any(str(value).lower() in _ABSENT for value in flat)
            yield f"No {name}" if name and is_absent else name
