"""Find the replies in a file of any kind, so that no command writes over them."""

import re
from pathlib import Path

from cxr_tasks.errors import SetupError
from cxr_tasks.exchange import predictions
from cxr_tasks.runs import inputs, record

_UNKNOWN = "\0replies that cannot be listed"
_JOURNAL = re.compile(rb'\s*\{"kind": "cxr-tasks journal"')


def replies_in(path: Path) -> set[str]:
    """Give the replies of a record or a table. For a log or a damaged run, give a mark."""
    try:
        if inputs.is_record(path):
            return {sample.reply for sample in record.read(path).samples}
        return {each.reply for each in predictions.read(path, is_text=False, quiet=True)} - {""}
    except SetupError:
        with path.open("rb") as file:
            is_journal = _JOURNAL.match(file.read(100))
        return {_UNKNOWN} if is_journal or inputs.looks_like_a_run(path) else set()
