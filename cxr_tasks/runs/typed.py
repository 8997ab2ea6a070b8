"""JSON values as dataclasses, with every field checked against its annotation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from cxr_tasks.files.columns import shown

_LARGEST = 2**53  # also keeps out infinity
_WORDS = {str: "a text", int: "a whole number", float: "a number", bool: "true or false"}
# Records of release 0.1.0 lack these, and their defaults say "unknown".
_ADDED_LATER = ("sha256", "whole_images", "accepted_failures", "answered")

Record = TypeVar("Record")

_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


class FieldError(ValueError):
    """It names the field, and never its value, which may be a report."""

    def __init__(self, path: str, fault: str) -> None:
        super().__init__(f"a field is wrong: {path[1:]} {fault}" if path else f"it {fault}")


def built(kind: type[Record], stored: object, path: str = "") -> Record:
    """Every field must be there, since a default might move a score. Others are passed over."""
    if not isinstance(stored, dict):
        raise FieldError(path, "must be an object")
    values = {}
    for name, hint in _hints(kind).items():
        if name not in stored and name in _ADDED_LATER:
            continue
        if name not in stored:
            raise FieldError(f"{path}.{name}", "is missing")
        values[name] = _converted(hint, stored[name], f"{path}.{name}")
    return kind(**values)


def _converted(hint: Any, value: Any, path: str) -> Any:
    if hint in _WORDS:
        is_number = type(value) is int or isinstance(value, float)
        fits = is_number if hint is float else type(value) is hint
        if not fits or (is_number and abs(value) > _LARGEST):
            raise FieldError(path, f"must be {_WORDS[hint]}")
        return value
    origin, parts = get_origin(hint), get_args(hint)
    if origin is UnionType:
        (other,) = set(parts) - {NoneType}
        return None if value is None else _converted(other, value, path)
    if origin in (Sequence, tuple):
        return _listed(parts if origin is tuple else (*parts, ...), value, path)
    if origin in (Mapping, dict):
        if not isinstance(value, dict):
            raise FieldError(path, "must be an object")
        return {key: _converted(parts[1], value[key], f"{path}[{shown(key)}]") for key in value}
    if hint is Any:
        return value
    if isinstance(hint, type) and issubclass(hint, Enum):
        if value not in list(hint):
            raise FieldError(path, f"must be one of {', '.join(each.value for each in hint)}")
        return hint(value)
    assert isinstance(hint, type) and is_dataclass(hint), hint
    return built(hint, value, path)


def _listed(parts: Sequence[Any], value: object, path: str) -> Sequence[Any]:
    is_open = parts[-1] is ...
    if not isinstance(value, list) or not (is_open or len(value) == len(parts)):
        raise FieldError(path, "must be a list" + f" of {len(parts)}" * (not is_open))
    items = [
        _converted(parts[0 if is_open else place], item, f"{path}[{place}]")
        for place, item in enumerate(value)
    ]
    return items if parts == (int, ...) else tuple(items)
