"""Tables in JSON: a list of objects, an object of objects by id, or JSON Lines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.files.columns import Wanted, others, plain, shown
from cxr_tasks.files.json_text import parse_documents
from cxr_tasks.files.rows import ABSENT, Row, Source, Table

_SHAPES = "Give a list of objects, an object of objects by id, or one object on each line."


def parse_json_table(text: str, path: Path, wanted: Wanted) -> Table:
    """Parse the text of the file `path` as a table."""
    unit = "line"
    records: list[tuple[int, Any]] = parse_documents(text, path)
    if len(records) == 1 and (items := _items(records[0][1], path, wanted)) is not None:
        unit, records = "item", list(enumerate(items, start=1))
    return table_of(records, unit, path, wanted)


def table_of(records: Sequence[tuple[int, Any]], unit: str, path: Path, wanted: Wanted) -> Table:
    """Make a table of numbered JSON objects. `unit` is what the numbers count, such as "line"."""
    for number, record in records:
        if not isinstance(record, dict):
            raise SetupError(f"{path}, {unit} {number}: is not a JSON object. {_SHAPES}")
    if not records:
        return Table(path, frozenset(), (), [])

    names = list({name: None for _, record in records for name in record})
    positions = wanted.locate(names, str(path))
    keys = [names[positions[it]] if it in positions else None for it in wanted.columns]
    source = Source(path, unit, wanted.numbered)
    rows = []
    for number, record in records:
        row = Row(source, number, tuple(record.get(key, ABSENT) for key in keys))
        if lacking := [column for column in wanted.required if not row.has(column)]:
            raise SetupError(
                f"{row.where}: has no key {names[positions[lacking[0]]]!r}, which other rows have. "
                "Add it, or remove the row."
            )
        rows.append(row)
    return Table(path, frozenset(positions), others(names, positions), rows)


def _items(document: object, path: Path, wanted: Wanted) -> list[Any] | None:
    """Return the rows inside a file's only value, or None when that value is itself the one row."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    values = document.values()
    if len(wanted.among(document)) > 1 and all(isinstance(v, (list, dict)) for v in values):
        raise SetupError(
            f"{path} holds its table column by column. {_SHAPES} "
            'With pandas, use to_json(orient="records").'
        )
    if all(isinstance(value, dict) for value in values):
        return _keyed_by_id(document, wanted)
    if wanted.among(document) >= set(wanted.required):
        return None
    lists = [key for key, value in document.items() if _is_list_of_objects(value)]
    if len(lists) > 1:
        raise SetupError(
            f"{path} holds several tables: {some_of([shown(key) for key in lists])}. "
            "Save the one to be read in a file of its own."
        )
    if lists:
        return list(document[lists[0]])
    if sum(isinstance(value, dict) for value in values) > len(values) / 2:
        return _keyed_by_id(document, wanted)
    return None


def _keyed_by_id(document: dict[str, Any], wanted: Wanted) -> list[Any]:
    names = {name for value in document.values() if isinstance(value, dict) for name in value}
    are_row_numbers = all(map(str.isdecimal, document))  # as pandas writes them
    if "id" in map(plain, names) or (are_row_numbers and "id" in wanted.among(names)):
        return list(document.values())
    return [
        {"id": key, **value} if isinstance(value, dict) else value
        for key, value in document.items()
    ]


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
