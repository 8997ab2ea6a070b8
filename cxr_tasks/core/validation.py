"""Check plain values against a type with pydantic, and word the first mistake for a user."""

import functools
from collections.abc import Sequence
from typing import Any, TypeVar

import pydantic

from cxr_tasks.core.errors import SetupError

Checked = TypeVar("Checked")


class InvalidValueError(SetupError):
    """Names the field and what is wrong, and never the value, which may be a report or a key."""

    def __init__(self, location: Sequence[str | int], problem: str, code: str) -> None:
        self.location, self.problem, self.code = tuple(location), problem, code
        super().__init__(f"{'.'.join(map(str, location)) or 'it'} {problem}")


def validated(kind: type[Checked], value: object, **settings: Any) -> Checked:
    """Build a `kind`, such as a dataclass, from `value`. `settings` go to pydantic."""
    try:
        built: Checked = adapter(kind).validate_python(value, **settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
        problem = "is missing" if first["type"] == "missing" else problem
        raise InvalidValueError(first["loc"], problem, first["type"]) from None
    return built


adapter: Any = functools.cache(pydantic.TypeAdapter)
