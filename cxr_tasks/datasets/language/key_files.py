"""The user's own answers to MedBench's questions, matched by the whole text of each question."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.datasets.language import submissions
from cxr_tasks.datasets.language.items import id_of
from cxr_tasks.datasets.language.medbench_sets import SETS, MedBenchSet, set_named_in
from cxr_tasks.files.tables import read_table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    answer: str
    where: str


@dataclass(frozen=True)
class Key:
    path: Path
    entries: Mapping[str, Entry]  # by `id_of` the question


def find_key(path: Path, its_set: MedBenchSet) -> Key | None:
    """Read a set's key from a file or folder. Return None if that holds only other sets' keys."""
    file = _in_folder(path, its_set) if path.is_dir() else path
    key = read_key(file, its_set) if file else None
    if key is None:
        logger.warning("%s has no key for %s, which gets no score from it.", path, its_set.source)
    return key


def read_key(path: Path, its_set: MedBenchSet) -> Key | None:
    """Read the answers in a table. Return None if all its rows are of other sets."""
    rows = read_table(path, ("question", "answer"), ("other",), {"other": ("others",)}).rows
    rows = [row for row in rows if set_named_in(row.value("other")) in (None, its_set)]
    if not rows:
        return None
    answered = [(id_of(row.text("question")), as_text(row.value("answer"))) for row in rows]
    submissions.refuse_as_key(answered, path)
    entries: dict[str, Entry] = {}
    for row, (question, answer) in zip(rows, answered, strict=True):
        if answer:
            first = entries.setdefault(question, Entry(answer, row.where))
            if first.answer != answer:
                raise SetupError(
                    f"{first.where} and {row.place} give one question different answers. Keep one."
                )
    if not entries:
        raise SetupError(f"{path} is no key: every 'answer' of {its_set.source} is empty.")
    return Key(path, entries)


def as_text(answer: object) -> str:
    if isinstance(answer, str):
        return answer.strip()
    return json.dumps(answer, ensure_ascii=False) if answer else ""


def _in_folder(folder: Path, its_set: MedBenchSet) -> Path | None:
    files = sorted(folder.rglob("*.jsonl"))
    names = {each.file_name.lower() for each in SETS}
    if not any(file.name.lower() in names for file in files):
        raise SetupError(
            f"{folder} holds no key. Name each as MedBench does, such as {its_set.file_name}."
        )
    its_own = [file for file in files if file.name.lower() == its_set.file_name.lower()]
    if len(its_own) > 1:
        raise SetupError(f"{its_own[0]} and {its_own[1]} could both be the key. Name one of them.")
    return its_own[0] if its_own else None
