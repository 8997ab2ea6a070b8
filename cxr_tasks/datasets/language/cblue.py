"""CBLUE's development sets, which have answers."""

from collections.abc import Sequence
from pathlib import Path

from cxr_tasks.core import references
from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Item
from cxr_tasks.datasets.cells import listed
from cxr_tasks.datasets.folders import find_copy
from cxr_tasks.datasets.language.items import distinct, id_of
from cxr_tasks.files.tables import Row, index_by, read_table
from cxr_tasks.text.chinese.consultation import HEADINGS, as_lines
from cxr_tasks.text.chinese.entities import STANDARD_TYPES, as_json
from cxr_tasks.text.chinese.layout import texts_in
from cxr_tasks.text.chinese.term_lists import JOINER

_ORIGIN = "https://tianchi.aliyun.com/dataset/95414, after registering"
_CMEEE_TASKS = {"CMeEE": "cxr_cmeee_cblue", "CMeEE-V2": "cxr_cmeee_cblue_v2"}
_RESTORE = "Restore the publisher's development set: its test set has no answers."


def read_chip_cdn(request: Request) -> Release:
    path = find_copy("cblue", _ORIGIN).require("CHIP-CDN_dev.json")
    rows = read_table(path, ("text", "normalized_result")).rows
    return _release("cblue-chip-cdn-dev", path, rows, list(map(_terms, rows)), 2000)


def read_cmeee(name: str, request: Request) -> Release:
    copy = find_copy("cblue", _ORIGIN)
    other, task = next(each for each in _CMEEE_TASKS.items() if each[0] != name)
    note = f"It has {other}, whose task is {task}." if copy.find_all(f"{other}_dev.json") else ""
    path = copy.require(f"{name}_dev.json", note=note)
    rows = read_table(path, ("text", "entities")).rows
    entities = list(map(_entities, rows))
    if not any(entities):
        raise SetupError(f"{path} marks no entity. {_RESTORE}")
    return _release(f"cblue-{name.lower()}-dev", path, rows, list(map(as_json, entities)), 5000)


def read_imcs(request: Request) -> Release:
    path = find_copy("cblue", _ORIGIN).require("IMCS-V2_dev.json", "IMCS-V2-MRG_dev.json")
    table = read_table(path, ("id", "self_report", "dialogue", "report"))
    items = [Item(key, _dialogue(row), _reports(row)) for key, row in index_by(table, "id").items()]
    return Release("cblue-imcs-v2-dev", path, published_size=833, items=items)


def _release(
    name: str, path: Path, rows: Sequence[Row], answers: Sequence[str], size: int
) -> Release:
    texts = [row.text("text") for row in rows]
    items = list(map(Item, distinct(map(id_of, texts)), texts, answers))
    return Release(name, path, published_size=size, items=items)


def _terms(row: Row) -> str:
    # An answer with a comma in it still has the quotes of the CSV file that it came from.
    terms = [term.strip('" \t\n') for term in row.text("normalized_result").split(JOINER)]
    return references.of_names(filter(None, terms)) if any(terms) else ""


def _entities(row: Row) -> list[tuple[str, str]]:
    """Read entities by their text, because releases differ on whether `end_idx` is inclusive."""
    entities = []
    for entity in listed(row, "entities"):
        match entity:
            case {"type": str(code), "entity": str(text)} if code in STANDARD_TYPES:
                entities.append((STANDARD_TYPES[code], text))
            case _:
                raise SetupError(f"{row.where}: an entity lacks a text or a known type. {_RESTORE}")
    return entities


def _dialogue(row: Row) -> str:
    lines = [f"患者：{opening}"] if (opening := row.text("self_report").strip()) else []
    for turn in listed(row, "dialogue"):
        match turn:
            case {"speaker": str(speaker), "sentence": str(sentence)}:
                lines.append(f"{speaker}：{sentence.strip()}")
            case _:
                raise SetupError(f"{row.where}: a turn lacks its speaker or sentence. {_RESTORE}")
    return "\n".join(lines)


def _reports(row: Row) -> str:
    reports = []
    for report in listed(row, "report"):
        if not isinstance(report, dict) or texts_in(list(map(report.get, HEADINGS))) is None:
            raise SetupError(f"{row.where}: a report lacks one of its six sections. {_RESTORE}")
        reports.append(as_lines({heading: report[heading] for heading in HEADINGS}))
    return references.of_names(reports) if reports else ""
