"""The user's own questions: a table with one row for each."""

import logging
import re

from cxr_tasks.core import references
from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Item
from cxr_tasks.core.signature import digest
from cxr_tasks.datasets.language.items import id_of, without_letters
from cxr_tasks.files.tables import Row, index_by, read_own_table, unread_columns

logger = logging.getLogger(__name__)

_REQUIRED = ("id", "question", "reference")
_ALIASES = {"question": ("text",), "reference": ("answer",), "options": ("choices",)}
_BAR = re.compile("[|\uff5c\n]")  # a Chinese keyboard types the wide one


def read(request: Request) -> Release:
    """Read the questions of the table that the option `cxr_manifest` names."""
    if request.manifest is None:
        raise SetupError(
            "This task reads your own questions. Name a CSV or JSON Lines file with the columns "
            f"{', '.join(_REQUIRED)}: --metadata cxr_manifest=questions.csv"
        )
    table = read_own_table(request.manifest, _REQUIRED, ("options",), _ALIASES)
    if unread := unread_columns(table, ["options"]):
        logger.warning("%s: %s", table.path, unread)
    items = [
        Item(key, row.text("question"), row.json_text("reference").strip(), _options(row))
        for key, row in index_by(table, "id").items()
    ]
    # The rest of the signature has only ids and references, which two tables can share.
    asked = digest(sorted((item.id, id_of(item.text), item.options) for item in items))
    return Release(f"custom@{asked}", table.path, items=items)


def _options(row: Row) -> tuple[str, ...]:
    cell = row.json_text("options").strip()
    expected = "a list of texts, or texts separated by | or line breaks"
    try:
        listed = references.listed(cell, expected) if cell.startswith("[") else _BAR.split(cell)
    except ValueError:
        raise SetupError(f"{row.where}: 'options' must be {expected}.") from None
    options = ["" if each is None else str(each).strip() for each in listed]
    while options and not options[-1]:
        options.pop()
    if not all(options):  # to drop it would move the letters
        raise SetupError(f"{row.where}: one of the options is empty. Fill it in, or remove it.")
    return without_letters(options)
