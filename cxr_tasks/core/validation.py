"""Check plain values against a type with pydantic, and word the first mistake for a user.

pydantic is imported at the first check, so that declaring a type costs nothing.
"""

import functools
import json
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Annotated, Any, TypeVar, cast

from cxr_tasks.core.errors import SetupError, suggestion

Checked = TypeVar("Checked")


class InvalidValueError(SetupError):
    """Names the field and what is wrong, and never the value, which may be a report or a key."""

    def __init__(self, location: Sequence[str | int], problem: str, code: str = "") -> None:
        self.location, self.problem, self.code = tuple(location), problem, code
        super().__init__(f"{'.'.join(map(str, location)) or 'it'} {problem}")


class Must:
    """An annotation that limits a value, and says in our words what it must be.

    In `Annotated[int, Must("a number from 1", ge=1)]`, the keywords are those of `pydantic.Field`.
    Before them, the value as given must pass `test`, and then `read` converts it.
    """

    def __init__(
        self,
        expected: str,
        *,
        test: Callable[[Any], object] = lambda value: True,
        read: Callable[[Any], object] = lambda value: value,
        **limits: Any,
    ) -> None:
        self.expected, self.test, self.read, self.limits = expected, test, read, limits

    def __get_pydantic_core_schema__(self, kind: Any, handler: Any) -> Any:
        from pydantic import Field, WrapValidator

        limited = Annotated[kind, Field(**self.limits), WrapValidator(self._checked)]
        return handler.generate_schema(limited)

    def _checked(self, value: object, check_type: Callable[[object], object]) -> object:
        try:
            if self.test(value):
                return check_type(self.read(value))
        except ValueError:
            pass
        raise ValueError(f"must be {self.expected}")


def validated(
    kind: type[Checked], value: object, *, as_json: bool = False, **settings: Any
) -> Checked:
    """Build a `kind`, such as a dataclass, from `value`. `settings` go to pydantic.

    With `as_json` and `strict`, a list may stand for a tuple and a text for an enum or a path,
    but no text for a number or a switch.
    """
    from pydantic import ValidationError

    validator = adapter(cast(Any, kind))
    check = validator.validate_json if as_json else validator.validate_python
    try:
        built: Checked = check(json.dumps(value) if as_json else value, **settings)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
        problem = "is missing" if first["type"] == "missing" else problem
        raise InvalidValueError(first["loc"], problem, first["type"]) from None
    return built


@functools.cache
def adapter(kind: Any) -> Any:
    """Make pydantic's validator and serialiser for a type."""
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def check_keys(given: Iterable[object], known: Collection[str]) -> None:
    """Refuse the first key that is not known, and offer the nearest that is."""
    listed = ", ".join(known) or "none"
    for key in map(str, given):
        if key not in known:
            cure = suggestion(key, known) or f" Check its indentation. The keys: {listed}."
            raise InvalidValueError([key], f"is not a key here.{cure}", "unknown_key")


Switch = Annotated[bool, Must("true or false")]
