"""A few thousand rows from a table of 377,110, every cell of which is checked.

Arrow reads a table that is just as published. Any other goes through `read_table`, which mends
it or names the fault. `files.large_tables`, which goes row by row, is several times slower.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BufferedReader
from pathlib import Path
from typing import Any, Self

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.datasets.mimic.forms import Form
from cxr_tasks.files.columns import Wanted
from cxr_tasks.files.tables import read_table

_BLOCK_BYTES = 2**20
_MAX_BYTES = 2**27  # about twice the metadata table; `read_table` has the real limit


@dataclass(frozen=True)
class ArrowTable:
    """Text cells in the publisher's spelling."""

    path: Path
    _key: str
    _arrow: Any

    def where(self, column: str, among: Collection[str]) -> Self:
        import pyarrow as pa
        import pyarrow.compute as pc

        is_wanted = pc.is_in(self._arrow[column], pa.array(list(among), pa.string()))
        return replace(self, _arrow=self._arrow.filter(is_wanted))

    def distinct(self, column: str) -> set[str]:
        return set(self._arrow[column].unique().to_pylist())

    def count(self, column: str) -> int:
        """The number of distinct values."""
        return len(self._arrow[column].unique())

    def rows(self, *columns: str) -> Iterator[tuple[str, ...]]:
        """Repeated keys are looked for only now, as it is slow among all rows."""
        if self.count(self._key) < self._arrow.num_rows:
            times = Counter(self._arrow[self._key].to_pylist())
            raise SetupError(
                f"{self.path}: more than one row has the {self._key} "
                f"{some_of([key for key in times if times[key] > 1], 2)}. Download the file again."
            )
        for batch in self._arrow.to_batches():
            yield from zip(*(batch[column].to_pylist() for column in columns), strict=True)


def read_arrow_table(
    path: Path, forms: Mapping[str, Form], aliases: Mapping[str, Sequence[str]] | None = None
) -> ArrowTable:
    """The first of `forms` is the key, which no two rows may share."""
    wanted = Wanted(list(forms), (), aliases or {})
    arrow = _as_published(path, forms, wanted)
    return ArrowTable(path, next(iter(forms)), arrow or _mended(path, forms, wanted))


def _as_published(path: Path, forms: Mapping[str, Form], wanted: Wanted) -> Any:
    """An Arrow table, or None."""
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        with BufferedReader(pa.input_stream(path)) as file:
            table = pa.concat_tables(list(_blocks(file, wanted)))
    except (SetupError, OSError, ValueError, pa.ArrowException):
        return None
    for place, (column, form) in enumerate(forms.items()):
        cells = table[column].unique() if place else table[column]
        if not pc.all(pc.match_substring_regex(cells, f"^(?:{form.pattern})$")).as_py():
            return None
    return table


def _blocks(file: BufferedReader, wanted: Wanted) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow import csv

    header = file.readline(_BLOCK_BYTES).decode("utf-8-sig").rstrip("\r\n").split(",")
    names = {at: column for column, at in wanted.locate(header, "").items()}
    reading = csv.ReadOptions(
        use_threads=False,
        block_size=2 * _BLOCK_BYTES,
        column_names=[names.get(at, "") for at in range(len(header))],
    )
    converting = csv.ConvertOptions(
        column_types=dict.fromkeys(wanted.columns, pa.string()), include_columns=wanted.columns
    )
    size = 0
    while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
        table = csv.read_csv(pa.BufferReader(block), reading, convert_options=converting)
        if b'"' in block and table.num_rows != block.count(b"\n") + (not block.endswith(b"\n")):
            raise ValueError("a stray quote has swallowed lines")
        if (size := size + len(block)) > _MAX_BYTES:
            raise ValueError("the file is too large")
        yield table


def _mended(path: Path, forms: Mapping[str, Form], wanted: Wanted) -> Any:
    import pyarrow as pa

    table = read_table(path, wanted.required, aliases=wanted.aliases)
    columns = {}
    for column, form in forms.items():
        respelled: dict[str, str] = {}
        cells = []
        for row in table.rows:
            if (cell := row.text(column)) not in respelled:
                respelled[cell] = form.require(cell, column, row.where)
            cells.append(respelled[cell])
        columns[column] = pa.array(cells, pa.string())
    return pa.table(columns)
