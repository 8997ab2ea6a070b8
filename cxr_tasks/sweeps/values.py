"""The types of a sweep file's values.

Each is read as it is written, and takes its type from its key: left to itself, YAML would make a
number of the revision 1.10, and false of the language no.
"""

import math
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, ValidationInfo

from cxr_tasks.core.validation import Must
from cxr_tasks.files.yaml_text import TAG_PREFIX, Located

_WHOLE = re.compile(r"-?(?:0|[1-9]\d{0,17})", re.ASCII)
_DECIMAL = re.compile(r"-?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?", re.ASCII)
_MISREAD = {
    "bool": "true or false. If it is a text, put it in quotes, and if not, write true or false",
    "int": "a number. If it is a text, put it in quotes",
    "float": "a number. If it is a text, put it in quotes",
    "timestamp": "a date. If it is a text, put it in quotes",
}


class _Unquoted(str):
    """A value as it is written, without quotes."""

    kind: str  # YAML's name for the type that it would give it


def _scalar(node: yaml.ScalarNode) -> str:
    if node.style:
        return str(node.value)
    text = _Unquoted(node.value)
    text.kind = node.tag.removeprefix(TAG_PREFIX)
    return text


CONSTRUCTORS = {TAG_PREFIX + kind: _scalar for kind in ("str", "null", "value", *_MISREAD)}


def _written(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a single value. If it is a text, quote it")
    if re.search("[\0\ud800-\udfff]", value):
        raise ValueError("holds an escape that is no character")
    return str(value)


def _text(value: object) -> str:
    text, kind = _written(value), getattr(value, "kind", "str")
    if not text.strip() or kind == "null":
        raise ValueError("is empty. Give it a value, or remove it")
    if kind in _MISREAD:
        raise ValueError(f"would be read by YAML as {_MISREAD[kind]}")
    return text


def _path(value: object, info: ValidationInfo) -> Path:
    """Start at the file. Links are not followed, because an environment's python is one."""
    with suppress(RuntimeError):
        return Path(str(info.context)).absolute().parent / Path(_text(value)).expanduser()
    raise ValueError("names the home of an unknown user")


Written = Annotated[str, BeforeValidator(_written)]  # whatever YAML would make of it
Text = Annotated[str, BeforeValidator(_text)]
RelativePath = Annotated[Path, BeforeValidator(_path)]
Count = Annotated[
    int, Must("a whole number, 1 or more", test=lambda it: _WHOLE.fullmatch(str(it)), ge=1)
]


def items(entry: Located) -> list[Located]:
    """Return the items of a list, or the parts of a text between its commas."""
    text = entry.content
    if isinstance(text, str) and getattr(text, "kind", "str") == "str":
        return [replace(entry, content=part.strip()) for part in text.split(",") if part.strip()]
    return entry.listed()


def plain(entry: Located) -> Any:
    """Read a value as JSON would hold it, where only a back end knows the right type."""
    if isinstance(entry.content, dict):
        return {name: plain(inner) for name, inner in entry.content.items()}
    if isinstance(entry.content, list):
        return [plain(inner) for inner in entry.content]
    text = entry.checked(Written)
    if not isinstance(entry.content, _Unquoted):
        return text
    if entry.content.kind == "null" or text == "None":
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _WHOLE.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return entry.checked(Text)
