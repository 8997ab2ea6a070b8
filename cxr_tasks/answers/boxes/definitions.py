"""What the definition of a dialect may hold, in a table or in a run record."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from string import Template
from typing import TYPE_CHECKING, Any

from cxr_tasks.answers.boxes.numbers import ORDERS
from cxr_tasks.core.errors import suggestion

if TYPE_CHECKING:
    from cxr_tasks.answers.boxes.dialect import Dialect

_Rule = tuple[Callable[[Any], object], str]  # a test of the value, and what it must be


class DefinitionError(ValueError):
    def __init__(self, key: object, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def _whole(least: int, most: int = 10**12) -> _Rule:
    span = f"from {least} to {most}" if most < 10**12 else f"of {least} or more"
    return lambda value: type(value) is int and least <= value <= most, f"a whole number {span}"


def _one_of(*choices: str) -> _Rule:
    return choices.__contains__, f"one of {', '.join(choices)}"


def _text(pattern: str, expected: str) -> _Rule:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value), expected


def _template(*choices: set[str]) -> _Rule:
    def holds(value: object) -> bool:
        if not isinstance(value, str) or "${" in value:
            return False
        return Template(value).is_valid() and set(Template(value).get_identifiers()) in choices

    fields = (" and ".join(f"${name}" for name in sorted(names)) for names in choices)
    return holds, f"a text in quotes with {', or with '.join(fields)}"


def _optional(rule: _Rule) -> _Rule:
    return lambda value: value is None or rule[0](value), rule[1]


_SEPARATOR = _text(r"[^\d$]*", "a text in quotes, without digits")
RULES: dict[str, _Rule] = {
    "name": _text(r"[a-z0-9][a-z0-9._+-]*", "made of letters, digits, dots and hyphens"),
    "order": _one_of(*ORDERS),
    "scale": (
        lambda value: value == "pixels" or _whole(1)[0](value),
        "pixels, or the whole number that stands for the full side, such as 1 or 1000",
    ),
    "bins": (lambda value: isinstance(value, bool), "true or false"),
    "frame": _one_of("whole", "crop", "square"),
    "grid": _optional(_whole(1, 1024)),
    "min_pixels": _optional(_whole(1)),
    "max_pixels": _optional(_whole(1)),
    "box": _template({"n"}),
    "decimals": _whole(0, 9),
    "digits": _whole(1, 9),
    "largest": _optional(_whole(1)),
    "between_boxes": _SEPARATOR,
    "finding": _template({"text", "boxes"}, {"text", "box"}),
    "unboxed": _template({"text"}),
    "between_findings": _SEPARATOR,
    "json_key": _optional(_text(r"\w*box\w*", "a word that holds box, such as bbox_2d")),
    "phrase_prompt": _optional(_template({"phrase"}, {"phrase", "box_format"})),
}


def check_each(values: Mapping[Any, Any], rules: Mapping[str, _Rule] = RULES) -> None:
    for key, value in values.items():
        if key not in rules:
            cure = suggestion(str(key), rules) or f" The keys are {', '.join(rules)}."
            raise DefinitionError(key, f"it has no key {key!r}.{cure}".removesuffix("."))
        holds, expected = rules[key]
        if not holds(value):
            raise DefinitionError(key, f"its {key} must be {expected}")


def check_together(dialect: Dialect) -> None:
    count = len(ORDERS[dialect.order])
    in_pixels = dialect.scale == "pixels"
    if dialect.box.count("$n") != count:
        raise DefinitionError("box", f"with order {dialect.order}, its box needs $n {count} times")
    if re.search(r"<\|[^<>|]*\$n", dialect.box):
        raise DefinitionError("box", "its box cannot have $n inside a control token, <|...|>")
    if "$n$n" in dialect.box:
        raise DefinitionError("box", "its box needs something between the numbers")
    if (dialect.bins or dialect.order == "cells") and (in_pixels or dialect.scale == 1):
        raise DefinitionError("scale", "its scale must be the number of bins or cells on a side")
    if dialect.scale == 1 and not dialect.decimals:
        raise DefinitionError("scale", "with a scale of 1 it needs decimals, such as 3")
    if dialect.grid and not in_pixels:
        raise DefinitionError("scale", "a grid goes only with scale: pixels. Add grid: null")
    if (dialect.min_pixels or dialect.max_pixels) and in_pixels and not dialect.grid:
        raise DefinitionError("scale", "limits on pixels need the grid to which it resizes")
