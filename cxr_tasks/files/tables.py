"""The one reader of the tables that users and publishers give us."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.files import spellings
from cxr_tasks.files.columns import Wanted, shown
from cxr_tasks.files.csv_tables import stream_csv_table
from cxr_tasks.files.json_tables import parse_json_table
from cxr_tasks.files.json_text import read_json
from cxr_tasks.files.rows import Row, Table
from cxr_tasks.files.text import read_text, within_memory

__all__ = ["Row", "Table", "index_by", "read_json", "read_own_table", "read_table", "read_text"]

FORMAT = 1  # of the tables whose columns we define

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*[{\]]|\{\s*["}])')
_LINE = re.compile(r".*\n")
_FENCE = re.compile(r"\s*```\w*[ \t]*\n")
_WEB_PAGE_START = re.compile(r"\s*<(!doctype|html|\?xml)", re.IGNORECASE)


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    *,
    is_users: bool = False,
) -> Table:
    """Read the wanted columns of a CSV, TSV, JSON or JSON Lines file, gzipped, zipped or not.

    There is at least one row, and each carries every required column. `aliases` lists other
    names for a column, which count only in a file that lacks the column's own name.
    """
    text = unfenced(read_text(path))
    if not text or text.isspace():
        raise SetupError(f"{path} is empty. Copy or write it again.")
    if _WEB_PAGE_START.match(text):
        raise SetupError(f"{path} is a web page or XML. Download the table itself, as CSV or JSON.")
    named_json = re.sub(r"\.(gz|zip)$", "", path.name.lower()).endswith(_JSON_SUFFIXES)
    wanted = Wanted(required, optional, aliases or {}, is_users)
    with within_memory(path):
        if named_json or _JSON_START.match(text):
            table = parse_json_table(text, path, wanted)
        else:
            text += "" if text.endswith("\n") else "\n"
            table, rows = stream_csv_table((line[0] for line in _LINE.finditer(text)), path, wanted)
            table = replace(table, rows=list(rows))
    if not table.rows:
        raise SetupError(f"{path} has no rows. Check that it was written to the end.")
    return table


def read_own_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    aliases: Mapping[str, Sequence[str]],
) -> Table:
    """A table whose columns we define. A number in its column `format` is its version."""
    table = read_table(path, required, (*optional, "format"), aliases, is_users=True)
    for row in table.rows:
        try:
            version = spellings.number(str(row.value("format")))
        except ValueError:
            continue  # no mark, or the user's own column, with PNG or DICOM in it
        if version != FORMAT:
            raise SetupError(
                f"{row.where}: the column 'format' gives the table's version as {version:g}, and "
                f"this release reads only {FORMAT}. Upgrade cxr-tasks, or rename the column."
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
    """The rows, in order, by their trimmed text in `column`, which must be filled and unique."""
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
