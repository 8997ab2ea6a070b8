"""The strict types against which pydantic reads a run record."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from types import UnionType
from typing import Annotated, Any, NotRequired, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, StrictStr
from typing_extensions import TypedDict  # pydantic takes that of `typing` from Python 3.12

from cxr_tasks.core.signature import Signature
from cxr_tasks.core.validation import Must
from cxr_tasks.metrics.compute import Score

# Records of release 0.1.0 lack these, and their defaults say "unknown".
_ADDED_LATER = ("sha256", "whole_images", "accepted_failures", "answered")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= 2**53


_SCALARS: dict[Any, Any] = {
    str: StrictStr,
    bool: Annotated[bool, Must("true or false", strict=True)],
    int: Annotated[int, Must("a whole number", test=_is_number, strict=True)],
    float: Annotated[Any, Must("a number", test=_is_number)],  # Any: a count stays whole
}


@functools.cache
def stored_form(hint: Any) -> Any:
    """Return the type that reads `hint` from JSON, with no value converted and no field missing.

    Left to itself, pydantic would fill in a default, which might move a score.
    """
    if hint is Score:
        return _score(_score(None) | None)
    if dataclasses.is_dataclass(hint) and isinstance(hint, type):
        return _object(hint, {name: stored_form(it) for name, it in get_type_hints(hint).items()})
    origin, parts = get_origin(hint), tuple(map(stored_form, get_args(hint)))
    if origin is UnionType:
        return parts[0] | parts[1]
    if origin is Sequence:
        origin, parts = (list, parts) if hint == Sequence[int] else (tuple, (*parts, ...))
    return origin[parts] if origin else _SCALARS.get(hint, hint)


def _score(answered: Any) -> Any:
    """This is the one place where a signature's text is read back."""

    def build(signature: Signature, **others: Any) -> Score:
        return Score(signature_parts=signature, **others)

    hints = get_type_hints(Score)
    del hints["signature_parts"], hints["answered"]
    fields = {name: stored_form(it) for name, it in hints.items()}
    signature = Annotated[StrictStr, AfterValidator(Signature.parse)]
    return _object(build, fields | {"signature": signature, "answered": answered})


def _object(build: Callable[..., object], fields: dict[str, Any]) -> Any:
    fields |= {name: NotRequired[fields[name]] for name in _ADDED_LATER if name in fields}
    keys = TypedDict("keys", fields)  # type: ignore[misc]
    return Annotated[keys, AfterValidator(lambda values: build(**values))]
