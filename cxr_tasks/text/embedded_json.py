"""Find the JSON in a model's reply, even if it is in Python's quotes or was cut off."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from cxr_tasks.core.references import python_literal

_STRING = r""""(?:[^"\\]|\\.)*+(?P<end>")?|'(?:[^'\\]|\\.)*+(?P<single_end>')?"""
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]", re.DOTALL)
_FIELD = re.compile(rf"""["']([\w ]{{1,40}})["'] ?:\s*+({_STRING}|[\w.-]*+)""", re.DOTALL)
_OPENING = re.compile(r"[\[{]")
_OBJECT_OPENING = re.compile(r'\{\s*"|\A\{\s*\}\Z')
_CLOSERS = {"[": "]", "{": "}"}
# These keep the time linear: each broken value can cost a pass over the whole text.
_MOST_BROKEN = 100
_DEEPEST = 50


class Found(NamedTuple):
    """A list or an object that stands at text[start:end]."""

    value: object
    start: int
    end: int
    is_cut_off: bool


def find_json(text: str, *, strict: bool = False) -> list[Found]:
    """Find the outermost lists and objects that can be read. A loop of broken ones has none.

    One that was cut off is closed, and a repeated key keeps all its values. With `strict` nothing
    is mended, and only objects in valid JSON count.
    """
    found, position, broken = [], 0, 0
    while opening := (_OBJECT_OPENING if strict else _OPENING).search(text, position):
        start = opening.start()
        end, missing = _extent(text, start)
        value = None if strict and missing else _decoded(text[start:end] + missing, strict)
        if value is not None:
            found.append(Found(value, start, end, bool(missing)))
            position = end
        elif (broken := broken + 1) > _MOST_BROKEN:
            return []
        else:
            position = opening.end()
    return found


def whole_json(text: str, *, may_be_cut_off: bool = False) -> object:
    """Read a text that is all JSON, or return None. Objects that follow one another are a list."""
    text = text.strip()
    if (value := _decoded(text)) is not None or not text.startswith("{"):
        return value
    values, position = [], 0
    for each in find_json(text):
        gap = text[position : each.start].strip(", \t\r\n")
        if gap or not isinstance(each.value, dict) or (each.is_cut_off and not may_be_cut_off):
            return None
        values.append(each.value)
        position = each.end
    if position < len(text):
        return None
    return values[0] if len(values) == 1 else values


def fields_in(text: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each key, its value as text and whether that is quoted, even where the JSON is broken.

    The text is empty for null, a list or an object.
    """
    for match in _FIELD.finditer(text):
        key, spelled = match[1], match[2]
        if spelled.startswith(("'", '"')):
            inner = spelled[1:].removesuffix(spelled[0])
            decoded = _decoded(f'"{inner}"', strict=True) or inner.replace("\\'", "'")
            yield key, str(decoded).strip(), True
        else:
            yield key, "" if spelled in ("null", "None") else spelled, False


def _extent(text: str, start: int) -> tuple[int, str]:
    """Return where the value ends, and the marks that it lacks if the text ends first."""
    missing = ""
    for token in _TOKEN.finditer(text, start):
        mark = token[0][0]
        if mark in _CLOSERS:
            missing = _CLOSERS[mark] + missing
        elif mark in "]}":
            missing = missing[1:]
        elif not (token["end"] or token["single_end"]):
            return len(text), mark + missing
        if not missing or len(missing) > _DEEPEST:
            return token.end(), ""
    # A list that has only just been opened is not an empty one.
    return len(text), "" if text.rstrip()[-1] in _CLOSERS else missing


def _decoded(text: str, strict: bool = False) -> object:
    with suppress(ValueError, RecursionError):
        # Models leave raw line breaks in strings, which json's own strict mode refuses.
        return json.loads(text, strict=False, object_pairs_hook=None if strict else _merged)
    return None if strict else python_literal(text)


def _merged(fields: list[tuple[str, object]]) -> dict[str, object]:
    by_key: dict[str, list[object]] = {}
    for key, value in fields:
        by_key.setdefault(key, []).append(value)
    return {
        key: values[0]
        if len(values) == 1
        else [item for each in values for item in (each if isinstance(each, list) else [each])]
        for key, values in by_key.items()
    }
