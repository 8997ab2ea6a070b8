"""MedBench's questions, with the user's key or else with a way to submit the answers."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cxr_tasks.answers import PARSERS, Setting
from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Item
from cxr_tasks.datasets.folders import find_copy
from cxr_tasks.datasets.language import key_files, submissions
from cxr_tasks.datasets.language.items import ORDER, distinct, family_of, id_of, without_letters
from cxr_tasks.datasets.language.medbench_sets import MedBenchSet, set_named_in
from cxr_tasks.files.json_text import parse_documents
from cxr_tasks.files.text import read_text, with_lf
from cxr_tasks.text.chinese.layout import texts_in

logger = logging.getLogger(__name__)

_ORIGIN = "https://medbench.opencompass.org.cn, after registering"
_RESTORE = "Restore the publisher's file."


def read(its_set: MedBenchSet, request: Request) -> Release:
    path = _file(its_set)
    lines = _lines(path)
    items = [_item(its_set, row, where) for where, row in lines]
    ids = list(distinct(item.id for item in items))
    items = [replace(item, id=its_id) for item, its_id in zip(items, ids, strict=True)]
    name = its_set.dataset
    key = key_files.find_key(request.references, its_set) if request.references else None
    if key is None and any(key_files.as_text(row.get("answer")) for _, row in lines):
        key = key_files.read_key(path, its_set)
    if key is None:
        rows = {item.id: row for item, (_, row) in zip(items, lines, strict=True)}
        return Release(name, path, items=items, submit=partial(submissions.write, its_set, rows))
    keyed = _with_references(items, key, its_set)
    if not keyed:
        raise SetupError(
            f"{key.path} answers none of the {len(items):,} questions in {path}. A key is matched "
            "by the whole text of `question`, so fill in a copy of that very file."
        )
    logger.warning(
        "%s is scored against the answers in %s, which are not the publisher's own.",
        its_set.source,
        key.path,
    )
    counts = {"items": len(items), "with an answer in the key": len(keyed)}
    return Release(f"{name}-own-key", key.path, (), len(items), counts, keyed)


def _file(its_set: MedBenchSet) -> Path:
    copy = find_copy("medbench", _ORIGIN)
    if its_set.is_v4 and (own_copy := find_copy("medbench-v4", _ORIGIN)).folders:
        copy = own_copy
    other = replace(its_set, is_v4=not its_set.is_v4).file_name
    note = f"Its {other} is another release, with other questions. V4's tasks end in _v4."
    return copy.require(its_set.file_name, note=note if copy.find_all(other) else "")


def _lines(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Read whole rows, each with its place, because a submission repeats every field."""
    values, unit = parse_documents(read_text(path), path), "line"
    if len(values) == 1 and isinstance(only := values[0][1], list):
        values, unit = list(enumerate(only, start=1)), "item"
    if not values:
        raise SetupError(f"{path} is empty. {_RESTORE}")
    lines = []
    for number, row in values:
        where = f"{path}, {unit} {number}"
        if not isinstance(row, dict) or not texts_in([row.get("question")]):
            raise SetupError(f"{where}: has no 'question'. {_RESTORE}")
        lines.append((where, row))
    return lines


def _item(its_set: MedBenchSet, row: dict[str, Any], where: str) -> Item:
    named = set_named_in(row.get("other") or row.get("others"))
    if named and named is not its_set:
        raise SetupError(f"{where}: is from {named.source}, not {its_set.source}. {_RESTORE}")
    if row.get("passage"):
        raise SetupError(
            f"{where}: has a 'passage', so it is from an early release whose 'question' is not "
            "the whole prompt. Download MedBench again."
        )
    question = with_lf(row["question"]).encode(errors="replace").decode()
    if not its_set.is_choice:
        return Item(id_of(question), question, options=its_set.offered(question))
    options = without_letters(texts_in(row.get("options")) or ()) or its_set.offered(question)
    if len(options) < 2:
        raise SetupError(f"{where}: has no options lettered from A on. {_RESTORE}")
    return Item(f"{family_of(question)}{ORDER}{id_of(question)}", question, options=options)


def _with_references(items: Sequence[Item], key: key_files.Key, its_set: MedBenchSet) -> list[Item]:
    keyed = []
    for item in items:
        if entry := key.entries.get(id_of(item.text)):
            try:
                PARSERS[its_set.parser].read_reference(entry.answer, Setting(item.options))
            except ValueError as error:
                raise SetupError(f"{entry.where}: the answer must be {error}.") from None
            keyed.append(replace(item, reference=entry.answer))
    asked = {id_of(item.text) for item in items}
    if keyed and (strays := [key.entries[each] for each in key.entries if each not in asked]):
        logger.warning(
            "%d answers in the key match no question, and are not used. The first is at %s.",
            len(strays),
            strays[0].where,
        )
    return keyed
