"""Write a model's answers as MedBench takes them, and know such a file again.

A submission looks just like a key, and can hold no mark. So a note named for the digest of its
answers lies beside it, and another in CXR_HOME, which still tells when the file has been moved.
"""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jsonlines

from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Answer, Outcome
from cxr_tasks.core.signature import digest
from cxr_tasks.datasets.language.items import id_of
from cxr_tasks.datasets.language.medbench_sets import MedBenchSet
from cxr_tasks.files import private

logger = logging.getLogger(__name__)

Answered = Iterable[tuple[str, str]]  # `id_of` each question, with its answer


def write(
    its_set: MedBenchSet,
    rows: Mapping[str, Mapping[str, Any]],
    answers: Mapping[str, Answer],
    folder: Path,
) -> Path:
    """Write every row in its place. A non-answer is empty, and a row not asked stays as it was."""
    written = {
        key: its_set.written(answer) if answer.outcome is Outcome.OK else ""
        for key, answer in answers.items()
    }
    filled = [
        {**row, "answer": written[key]} if key in written else row for key, row in rows.items()
    ]
    path = folder / its_set.file_name
    with private.writing(path) as file:
        jsonlines.Writer(file).write_all(filled)
    for note in _notes([(id_of(rows[key]["question"]), written[key]) for key in written], folder):
        with suppress(SetupError), private.writing(note) as file:  # the submission matters more
            file.write(f"{path} holds a model's answers. It is not a key.\n")
    if unasked := len(rows) - len(written):
        logger.warning("%s is incomplete: %d of %d rows were not asked.", path, unasked, len(rows))
    return path


def refuse_as_key(answered: Answered, path: Path) -> None:
    if notes := [str(note) for note in _notes(answered, path.parent) if note.is_file()]:
        raise SetupError(
            f"{path} holds the very answers that a model gave in an earlier run, so it is a "
            f"submission and not a key. If they are the right ones, delete {' and '.join(notes)}."
        )


def _notes(answered: Answered, folder: Path) -> list[Path]:
    given = sorted((question, answer.strip()) for question, answer in answered if answer.strip())
    name = f"not-a-key-{digest(given)}.txt"
    return [folder / name, paths.home() / "submissions" / name] if given else []
