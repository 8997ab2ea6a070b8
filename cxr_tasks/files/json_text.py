"""JSON and JSON Lines, read strictly: no key twice, and NaN as missing."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Self

import jsonlines

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.columns import shown
from cxr_tasks.files.text import line_at, read_text, within_memory

_NOT_SPACE = re.compile(r"\S")
_CURE = (
    "Look for a line that is cut off or broken, a comma too many, a comment, or Python's notation. "
    "If there are several, put each value on one line."
)


class SpelledFloat(float):
    """A number that Python would print differently: as an id, 1.10 is not 1.1."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = str(spelling)
        return number


class _RepeatedKeyError(ValueError):
    """Its argument is the key."""


def read_json(path: Path) -> object:
    """Return the one JSON value of a file. A bare NaN is read as null."""
    documents = parse_documents(read_text(path), path)
    if not documents:
        raise SetupError(f"{path} is empty. Copy or write it again.")
    if len(documents) > 1:
        raise SetupError(f"{path}, line {documents[1][0]}: a second JSON value starts. Keep one.")
    return documents[0][1]


def parse_documents(text: str, path: Path) -> list[tuple[int, object]]:
    """Return each top-level value with the line it starts on: one for JSON, many for JSON Lines."""
    if not (first := _NOT_SPACE.search(text)):
        return []
    line = line_at(text, first.start())
    with within_memory(path):
        try:
            value, end = _DECODER.raw_decode(text, first.start())
        except json.JSONDecodeError as error:
            raise _syntax_fault(error, path, error.lineno, text) from None
        except (ValueError, RecursionError) as error:
            raise _value_fault(error, f"{path}, from line {line}") from None
        return _json_lines(text, path) if _NOT_SPACE.search(text, end) else [(line, value)]


def _json_lines(text: str, path: Path) -> list[tuple[int, object]]:
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    reader = jsonlines.Reader(lines.values(), loads=lambda it: _DECODER.decode(str(it).rstrip()))
    documents: list[tuple[int, object]] = []
    for number in lines:
        try:
            documents.append((number, reader.read(allow_none=True)))
        except (jsonlines.InvalidLineError, RecursionError) as error:
            cause = error.__cause__ or error
            if isinstance(cause, json.JSONDecodeError):
                raise _syntax_fault(cause, path, number, text) from None
            raise _value_fault(cause, f"{path}, line {number}") from None
    return documents


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise _RepeatedKeyError(key)
    return members


def _float(spelling: str) -> float:
    number = float(spelling)
    return number if repr(number) == spelling else SpelledFloat(spelling)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_float=_float,
    parse_constant=lambda name: None if name == "NaN" else float(name),
)


def _value_fault(error: BaseException, where: str) -> SetupError:
    match error:
        case _RepeatedKeyError(args=[key]):
            problem = f"the key {shown(key)} appears twice in one object. Remove or rename one"
        case RecursionError():
            problem = "lists and objects are nested too deeply. Flatten them"
        case _:
            problem = "a number has thousands of digits. Put it in quotes"
    return SetupError(f"{where}: {problem}.")


def _syntax_fault(error: json.JSONDecodeError, path: Path, line: int, text: str) -> SetupError:
    """Word the error of the whole `text`, or of one of its lines."""
    is_open = error.msg.startswith("Unterminated") or not _NOT_SPACE.search(error.doc, error.pos)
    last_line = line_at(text, len(text.rstrip()))
    if is_open and (error.doc is text or line == last_line):
        problem = "the file ends in the middle of a value, so it was cut off"
        return SetupError(f"{path}, line {last_line}: {problem}. Copy or write it again.")
    problem = f"not valid JSON ({error.msg.removesuffix(' at')})"
    return SetupError(f"{path}, line {line}, column {error.colno}: {problem}. {_CURE}")
