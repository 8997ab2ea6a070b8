"""A table as its readers see it, whatever the format of its file."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.json_text import SpelledFloat
from cxr_tasks.files.text import with_lf

Value = TypeVar("Value")

ABSENT: Any = object()  # the cell of an optional column that a row lacks

# JSON can escape half of an emoji, which no encoder would take later.
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Source:
    """What the rows of one file share."""

    path: Path
    unit: str  # what rows are counted in: "line" or "item"
    positions: Mapping[str, int]  # of each wanted column among a row's cells


@dataclass(slots=True)
class Row:
    """One row of a `Table`. Its cells go by the names that were given to `read_table`.

    To ask for any other name is a KeyError. Start a message about the row with `where`.
    """

    _source: Source
    _number: int
    _cells: Sequence[object] = field(repr=False)

    @property
    def place(self) -> str:
        """Where the row starts in its file, such as "line 7", or "item 7" in a JSON list."""
        return f"{self._source.unit} {self._number}"

    @property
    def where(self) -> str:
        """The file and the place, such as "films.csv, line 7"."""
        return f"{self._source.path}, {self.place}"

    def has(self, column: str) -> bool:
        """Say whether the row carries this cell or key, even an empty or null one."""
        return self._cells[self._source.positions[column]] is not ABSENT

    def value(self, column: str) -> object:
        """Return the cell's text or JSON value; None when it is absent, null or NaN."""
        value = self._cells[self._source.positions[column]]
        return None if value is ABSENT else value

    def text(self, column: str) -> str:
        """Return the cell as it was written, untrimmed; empty when it is absent, null or NaN."""
        value = self.value(column)
        if isinstance(value, str):
            return with_lf(value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value))
        match value:
            case None:
                return ""
            case SpelledFloat():
                return value.spelling
            case list() | dict():
                kind = "a list" if isinstance(value, list) else "an object"
                raise SetupError(f"{self.where}: {column!r} holds {kind}. Give one text there.")
        return json.dumps(value)

    def json_text(self, column: str) -> str:
        """Do as `text`, but return a JSON list or object as JSON, the form it has in a CSV cell."""
        value = self.value(column)
        is_nested = isinstance(value, list | dict)
        return json.dumps(value, ensure_ascii=False) if is_nested else self.text(column)

    def read(self, column: str, reader: Callable[[str], Value]) -> Value:
        """Return what `reader` makes of the trimmed text of the cell.

        A `ValueError("1 or 0")` from it becomes the SetupError "films.csv, line 7: 'edema' must
        be 1 or 0."
        """
        try:
            return reader(self.text(column).strip())
        except ValueError as error:
            raise SetupError(f"{self.where}: {column!r} must be {error}.") from None


@dataclass(frozen=True, slots=True)
class Table:
    """What `read_table` found in a file."""

    path: Path
    columns: frozenset[str]  # those of the required and optional columns that are present
    other_columns: tuple[str, ...]  # those that were not read, as the file spells them
    rows: list[Row] = field(repr=False)  # at least one, in the order of the file
