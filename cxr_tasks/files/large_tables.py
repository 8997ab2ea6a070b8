"""A few rows of a publisher's table that is too large to hold in memory."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.columns import Wanted
from cxr_tasks.files.csv_tables import stream_csv_table
from cxr_tasks.files.rows import Row, Table
from cxr_tasks.files.tables import read_table
from cxr_tasks.files.text import plain_lines


def read_rows(
    path: Path, required: Sequence[str], optional: Sequence[str], keep: Callable[[Row], bool]
) -> tuple[Table, int]:
    """The table that `read_table` gives, with only the rows to keep; and the count of all rows."""
    try:
        with closing(plain_lines(path)) as lines:
            table, rows = stream_csv_table(lines, path, Wanted(required, optional, {}))
            kept, count = [], 0
            for row in rows:
                count += 1
                if keep(row):
                    kept.append(row)
        if count:
            return replace(table, rows=kept), count
    except (SetupError, ValueError, MemoryError):
        pass  # It is not plain CSV in UTF-8. The general reader understands it, or names the fault.
    table = read_table(path, required, optional)
    return replace(table, rows=list(filter(keep, table.rows))), len(table.rows)
