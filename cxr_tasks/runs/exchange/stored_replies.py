"""Tell whether a file holds replies that a command would lose by writing over it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.tables import read_table
from cxr_tasks.runs import inputs, record
from cxr_tasks.runs.exchange import predictions
from cxr_tasks.runs.run import Run

_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl"}
_JOURNAL = re.compile(rb'\s*\{"kind": "cxr-tasks journal"')
_OUR_OUTPUT = re.compile(
    rb'"kind": "cxr-tasks |"key_image_path"|^id,No Finding,|^\w+,tier\b|^board,section,'
)
_REXRANK = b'"model_prediction"'


def would_lose(path: Path, new: Run | Mapping[str, str]) -> bool:
    """Tell whether `path` holds replies that `new`, a run or ReXrank's predictions by id, lacks.

    Replies may stand under any column's name, so a table is safe to replace only if it is ours.
    """
    with suppress(SetupError):
        if inputs.is_record(path):
            old = record.read(path)
            return not (isinstance(new, Run) and _replies(old) <= _replies(new))
    with path.open("rb") as file:
        start = file.read(20_000)
    with suppress(SetupError):
        found = predictions.read(path, is_text=False, quiet=True)
        if replies := {each.id: each.reply for each in found if each.reply}:
            is_rewritten = isinstance(new, Mapping) and replies.items() <= new.items()
            return not (is_rewritten and _REXRANK in start)
    if _JOURNAL.match(start) or inputs.looks_like_a_run(path):
        return True
    with suppress(SetupError):
        if path.suffix.lower() in _TABLE_SUFFIXES and not _OUR_OUTPUT.search(start):
            return len(read_table(path, ()).other_columns) > 1
    return False


def _replies(run: Run) -> set[tuple[str | None, ...]]:
    return {(run.task, run.model.get("name"), each.id, each.reply) for each in run.samples}
