"""JSON and JSON Lines, read strictly: no key twice, bounded nesting, and NaN as missing."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.columns import shown
from cxr_tasks.files.text import line_at, read_text, within_memory

MAX_DEPTH = 100

_VALUE_START = re.compile(r"\S")
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[\[\]{}]')
_LIKELY_CAUSES = {
    r"'|None|True|False|nan": "This is Python's notation. Write the file with json.dump.",
    r"//|/\*|#": "JSON has no comments. Remove them.",
    r",?\s*[\]}]|,\s*\n": "Look for a comma too many, or a missing value.",
    r"[“”]": "Use straight double quotes.",
    r"\n": "The line is cut off, or a text holds a line break that must be written as \\n.",
    r"<": "This looks like a web page. Download the file itself.",
}


class SpelledFloat(float):
    """A number that Python would print differently: as an id, 1.10 is not 1.1."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = str(spelling)
        return number


class _RepeatedKeyError(Exception):
    pass


def read_json(path: Path) -> object:
    """The one JSON value of a file. A bare NaN is read as null."""
    documents = parse_documents(read_text(path), path)
    if not documents:
        raise SetupError(f"{path} is empty. Copy or write it again.")
    if len(documents) > 1:
        raise SetupError(
            f"{path}, line {documents[1][0]}: a second JSON value starts here. The file must "
            "hold only one."
        )
    return documents[0][1]


def parse_documents(text: str, path: Path) -> list[tuple[int, object]]:
    """Each top-level value with the line it starts on: one for JSON, many for JSON Lines."""
    with within_memory(path):
        documents = _documents(text, path)
        if _is_too_deep([value for _, value in documents]):
            raise SetupError(f"{path}, {next(_structure_faults(text, 0))}")
    return documents


def _documents(text: str, path: Path) -> list[tuple[int, object]]:
    documents = []
    line, start, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise SetupError(f"{path}, {_syntax_fault(error)}") from None
        except (_RepeatedKeyError, RecursionError):
            raise SetupError(f"{path}, {next(_structure_faults(text, start))}") from None
        except ValueError:
            raise SetupError(
                f"{path}, from line {line}: a number has thousands of digits. Put it in quotes."
            ) from None
        documents.append((line, value))
    return documents


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _RepeatedKeyError
    return members


def _float(spelling: str) -> float:
    number = float(spelling)
    return number if repr(number) == spelling else SpelledFloat(spelling)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_float=_float,
    parse_constant=lambda name: None if name == "NaN" else float(name),
)


def _is_too_deep(values: list[object]) -> bool:
    for _ in range(MAX_DEPTH):
        values = [
            child
            for value in values
            if isinstance(value, (list, dict))
            for child in (value.values() if isinstance(value, dict) else value)
            if isinstance(child, (list, dict))
        ]
    return bool(values)


def _structure_faults(text: str, start: int) -> Iterator[str]:
    """Find, slowly, the repeated keys and deep nesting that the decoder meets but cannot place."""
    open_keys: list[set[str]] = []
    for token in _TOKEN.finditer(text, start):
        if token[0] in ("[", "{"):
            open_keys.append(set())
            if len(open_keys) > MAX_DEPTH:
                yield (
                    f"line {line_at(text, token.start())}: lists and objects are nested more than "
                    f"{MAX_DEPTH} deep, which is the limit. Flatten them."
                )
        elif token[0] in ("]", "}"):
            open_keys.pop()
        elif token[2]:
            key = json.loads(token[1])
            if key in open_keys[-1]:
                yield (
                    f"line {line_at(text, token.start())}: the key {shown(key)} appears twice in "
                    "one object. Remove or rename one."
                )
            open_keys[-1].add(key)


def _syntax_fault(error: json.JSONDecodeError) -> str:
    text = error.doc
    if error.msg.startswith("Unterminated") or not _VALUE_START.search(text, error.pos):
        return (
            f"line {line_at(text, len(text.rstrip()))}: the file ends in the middle of a value, "
            "so it was cut off. Copy or write it again."
        )
    cures = (
        cure for sign, cure in _LIKELY_CAUSES.items() if re.compile(sign).match(text, error.pos)
    )
    return (
        f"line {error.lineno}, column {error.colno}: not valid JSON "
        f"({error.msg.removesuffix(' at')}). {next(cures, 'Mend the file there.')}"
    )
