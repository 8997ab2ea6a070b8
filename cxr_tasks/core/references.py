"""References that are not plain text, as the JSON that stands in records, logs and tables.

Each reader raises a ValueError whose text completes "it must be".
"""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from dataclasses import astuple

from cxr_tasks.core.records import Box, Finding

_ROUNDING_SLACK = 0.01
_LONGEST = 100_000  # characters; Python's own parser is not safe on much more
_BOXES = "a list of [x0, y0, x1, y1], in fractions of the image, with x0 < x1 and y0 < y1"
_FINDINGS = 'a list such as [{"text": "Edema.", "boxes": [[0.1, 0.2, 0.8, 0.7]]}]'
_NAMES = 'a list of names, such as ["Edema", "Cardiomegaly"]'


def of_names(names: Iterable[str]) -> str:
    return json.dumps(list(names), ensure_ascii=False)


def of_boxes(boxes: Iterable[Box]) -> str:
    return json.dumps(_corners(boxes))


def of_findings(findings: Iterable[Finding]) -> str:
    listed = [{"text": finding.text, "boxes": _corners(finding.boxes)} for finding in findings]
    return json.dumps(listed, ensure_ascii=False)


def names_in(text: str, separators: str = ",;|\n") -> tuple[str, ...]:
    """Read a list, or names separated by any of `separators`."""
    is_list = text.lstrip().startswith("[")
    names = listed(text, _NAMES) if is_list else re.split(f"[{re.escape(separators)}]", text)
    texts = [name.strip() for name in names if isinstance(name, str)]
    if len(texts) < len(names):
        raise ValueError(_NAMES)
    return tuple(filter(None, texts))


def boxes_in(text: str) -> tuple[Box, ...]:
    return _boxes(listed(text, _BOXES))


def findings_in(text: str) -> tuple[Finding, ...]:
    return tuple(map(_finding, listed(text, _FINDINGS)))


def listed(text: str, expected: str) -> list[object]:
    """Read a list in JSON, or as Python prints one, which is how pandas saves it in a CSV file."""
    try:
        value = json.loads(text.strip())
    except (ValueError, RecursionError):
        value = python_literal(text.strip())
    if not isinstance(value, list) or len(text) > _LONGEST:
        raise ValueError(expected)
    return value


def python_literal(text: str) -> object:
    """Read a value as Python prints it. Return None if it is none, or if JSON has no like of it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes such as \d
            # JSON refuses bytes, sets and numbers that are too long to print.
            return json.loads(json.dumps(ast.literal_eval(text))) if len(text) <= _LONGEST else None
    except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
        return None


def _corners(boxes: Iterable[Box]) -> list[list[float]]:
    # Rounded, so that the signature does not hang on the last bit of a division.
    return [[round(float(corner), 6) for corner in astuple(box)] for box in boxes]


def _finding(value: object) -> Finding:
    match value:
        case str():
            return Finding(value)
        case {**keys} if keys.keys() <= {"text", "boxes", "label"}:
            text, boxes, label = keys.get("text") or "", keys.get("boxes") or [], keys.get("label")
            if (text or label) and isinstance(text, str) and isinstance(label, str | None):
                return Finding(text, _boxes(boxes), label or None)
    raise ValueError(_FINDINGS)


def _boxes(value: object) -> tuple[Box, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError(_BOXES)
    is_one_box = bool(value) and not isinstance(value[0], list | tuple)
    return tuple(map(_box, [value] if is_one_box else value))


def _box(value: object) -> Box:
    match value:
        case [*corners] if len(corners) == 4 and all(map(_is_fraction, corners)):
            box = Box(*(min(max(float(str(corner)), 0.0), 1.0) for corner in corners))
            if box.x0 < box.x1 and box.y0 < box.y1:
                return box
    raise ValueError(_BOXES)


def _is_fraction(value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return -_ROUNDING_SLACK <= value <= 1 + _ROUNDING_SLACK
