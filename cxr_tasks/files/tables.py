"""The one reader of the tables that users and publishers give us."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.files import spellings
from cxr_tasks.files.columns import Aliases, Wanted, shown
from cxr_tasks.files.csv_tables import stream_csv_table
from cxr_tasks.files.json_tables import parse_json_table
from cxr_tasks.files.json_text import read_json
from cxr_tasks.files.rows import Row, Table
from cxr_tasks.files.text import read_blocks, read_text, within_memory

__all__ = ["Row", "Table", "index_by", "read_json", "read_own_table", "read_table", "read_text"]

FORMAT = 1  # of the tables whose columns we define

_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.gz|\.zip)?$", re.IGNORECASE)
_JSON_START = re.compile(r'\s*(\[\s*[{\]]|\{\s*["}])')
_FENCE = re.compile(r"\s*```\w*[ \t]*\n")
_WEB_PAGE_START = re.compile(r"\s*<(!doctype|html|\?xml)", re.IGNORECASE)


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Aliases | None = None,
) -> Table:
    """Read some columns of a CSV, TSV, JSON or JSON Lines file, which may be gzipped or zipped.

    The delimiter, the encoding and any title above the header are worked out. Names match in any
    case, and a space, a hyphen and an underscore are the same. Cells are not converted.

        table = read_table(folder / "films.csv", ["film"], ["edema"], {"film": ["image_id"]})
        films = [row.text("film") for row in table.rows]

    Args:
        path: The file.
        required: The columns that every row must have.
        optional: The columns to read if they are there.
        aliases: Other names for a column, which count only in a file that lacks its own name.

    Raises:
        SetupError: The file is unreadable or damaged, has no rows, or lacks a required
            column. The message names the file, the line and the cure.
    """
    return _read_whole(Path(path), Wanted(required, optional, aliases or {}))


def stream_rows(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Aliases | None = None,
) -> Iterator[Row]:
    """Yield the rows of `read_table` one at a time. A CSV file is never held whole."""
    with within_memory(path):
        yield from _open(path, Wanted(required, optional, aliases or {}))[1]


def read_own_table(
    path: Path, required: Sequence[str], optional: Sequence[str], aliases: Aliases
) -> Table:
    """Read a table whose columns we define. A number in its column `format` is its version."""
    table = _read_whole(path, Wanted(required, (*optional, "format"), aliases, is_users=True))
    for row in table.rows:
        try:
            version = spellings.number(str(row.value("format")))
        except ValueError:
            continue  # no mark, or the user's own column, with PNG or DICOM in it
        if version != FORMAT:
            raise SetupError(
                f"{row.where}: the column 'format' gives the table's version as {version:g}, and "
                f"this release reads only {FORMAT}. Upgrade cxr-tasks, rename the column, or "
                "remove the row if it holds totals."
            )
    return table


def unread_columns(table: Table, optional: Sequence[str]) -> str | None:
    """Word the one warning that lists what is not read, as a column may be meant for us."""
    if not table.other_columns:
        return None
    lacking = [column for column in optional if column not in table.columns]
    could = f" Those that could also be read are {', '.join(lacking)}." if lacking else ""
    return (
        f"these columns are not read: {some_of(list(map(shown, table.other_columns)), 50)}.{could}"
    )


def index_by(table: Table, column: str) -> dict[str, Row]:
    """Index the rows, in order, by their trimmed text in `column`: filled, and unique."""
    index: dict[str, Row] = {}
    empty: list[str] = []
    repeated: dict[str, list[str]] = {}
    for row in table.rows:
        key = row.read(column, spellings.whole_id)
        if not key:
            empty.append(row.place)
        elif key in index:
            repeated.setdefault(key, [index[key].place]).append(row.place)
        else:
            index[key] = row
    problems = []
    if empty:
        problems.append(f"{column!r} is missing on {some_of(empty)}")
    if repeated:
        listed = [f"{shown(key)} ({some_of(places)})" for key, places in repeated.items()]
        problems.append(f"{column!r} has duplicates: {some_of(listed)}")
    if problems:
        raise SetupError(f"{table.path}: {'; '.join(problems)}. Give each row its own {column}.")
    return index


def unfenced(text: str) -> str:
    """Take off the Markdown fence of a table copied from a chat, keeping the line numbers."""
    if (opening := _FENCE.match(text)) and text.rstrip().endswith("\n```"):
        return "\n" * opening[0].count("\n") + text[opening.end() :].rstrip().removesuffix("```")
    return text


def _read_whole(path: Path, wanted: Wanted) -> Table:
    with within_memory(path):
        table, rows = _open(path, wanted)
        return replace(table, rows=list(rows))


def _open(path: Path, wanted: Wanted) -> tuple[Table, Iterator[Row]]:
    """Tell the file's format, and return its columns and an iterator of at least one row."""
    blocks = read_blocks(path)
    start = next(blocks, "")
    if _FENCE.match(start):
        start = unfenced(start + "".join(blocks))
    if not start.strip():
        raise SetupError(f"{path} is empty. Copy or write it again.")
    if _WEB_PAGE_START.match(start):
        raise SetupError(f"{path} is a web page or XML. Download the table itself, as CSV or JSON.")
    if _JSON_NAME.search(path.name) or _JSON_START.match(start):
        table = parse_json_table(start + "".join(blocks), path, wanted)
        rows = iter(table.rows)
    else:
        lines = chain.from_iterable(map(io.StringIO, chain([start], blocks)))
        table, rows = stream_csv_table(lines, path, wanted)
    if (first := next(rows, None)) is None:
        raise SetupError(f"{path} has no rows. Check that it was written to the end.")
    return table, chain([first], rows)
