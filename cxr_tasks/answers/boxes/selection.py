"""Which dialect a model speaks: as declared, or as its name tells. Never by a score."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cxr_tasks.answers.boxes import table
from cxr_tasks.answers.boxes.dialect import Dialect
from cxr_tasks.answers.boxes.table import DialectEntry
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.plugins import Registry

logger = logging.getLogger(__name__)

_INSTALLED: Registry[DialectEntry] = Registry("dialect", DialectEntry)
_DEFAULT = "fractions"
_PIECE = re.compile(r"[^\W\d_]+|\d")
# A folder with only such words and numbers in its name says nothing of the model in it.
_STAGE = re.compile(
    r"[0-9a-f]{4,}|(?:[\W\d_]|checkpoints?|ckpts?|snapshots?|final|best|last|latest|global|steps?"
    r"|epoch|iter|run|merged|model|weights|outputs?|lora|adapter|sft|actor|huggingface|hf|main"
    r"|instruct|it|[bv])*+"
)
_HOW = "the option cxr_boxes, or --boxes"


def choose(declared: str | None, model_name: str = "", own_file: Path | None = None) -> Dialect:
    """Return the `declared` dialect, or else infer one from the model's name and say so.

    The dialects of `own_file` are tried first, then those of other packages, then ours.
    """
    installed = {name: entry for name, entry in _INSTALLED.items() if name not in table.ours()}
    known = {**installed, **table.ours()}
    own = table.read(own_file, known) if own_file else {}
    if declared:
        return _named(declared, {**own, **known})
    for clue in _clues(model_name):
        found = _matching(clue, own) or _matching(clue, installed) or _matching(clue, table.ours())
        if len(found) > 1:
            raise SetupError(
                f"The name {model_name} fits the box dialects "
                f"{' and '.join(dialect.name for dialect in found)}. Name one with {_HOW}."
            )
        if found:
            logger.warning(
                "Boxes are in the dialect %s, inferred from %s. To change it, use %s.",
                found[0].name,
                model_name,
                _HOW,
            )
            return found[0]
    logger.warning(
        "No box dialect is known for %s, so boxes are in the dialect %s: [x0, y0, x1, y1] from 0 "
        "to 1. If the model was trained on another, name it with %s.",
        model_name or "this model",
        _DEFAULT,
        _HOW,
    )
    return table.ours()[_DEFAULT].dialect


def _named(declared: str, entries: Mapping[str, DialectEntry]) -> Dialect:
    names = {name: entry.dialect for name, entry in entries.items()}
    aliases = {alias: entry.dialect for entry in entries.values() for alias in entry.models}
    if declared.lower() in names:
        return names[declared.lower()]
    for name, dialect in (*names.items(), *aliases.items()):
        if _pieces(name) == _pieces(declared):
            return dialect
    raise SetupError(
        f"There is no box dialect named {declared!r}.{suggestion(declared, {**names, **aliases})} "
        f"The dialects are {', '.join(sorted(names))}. The option cxr_box_dialects adds others."
    )


def _clues(model_name: str) -> Iterator[str]:
    """Yield the texts that may name a model: a path's last part, its architecture, a folder.

    Of the folders above, only the one that names the model counts, as in NAME/checkpoint-500.
    """
    *folders, last = re.split(r"[/\\]", model_name.rstrip("/\\"))
    yield last
    if model_name:
        with suppress(OSError, ValueError, LookupError, TypeError, RuntimeError):
            config = Path(model_name).expanduser() / "config.json"
            yield str(json.loads(config.read_bytes())["model_type"])
    yield next((part for part in (last, *folders[::-1]) if not _STAGE.fullmatch(part.lower())), "")


def _matching(clue: str, entries: Mapping[str, DialectEntry]) -> list[Dialect]:
    return [each.dialect for each in entries.values() if any(_is_in(m, clue) for m in each.models)]


def _is_in(model: str, clue: str) -> bool:
    """Find a model's name in a text, whatever the punctuation. kosmos-2 is not in Kosmos-2.5."""
    pieces = _pieces(model)
    ending = r"(?!\.?\d|_\d$)" if pieces[-1].isdigit() else ""
    return bool(re.search(r"(?<![a-z])" + r"[\W_]?".join(pieces) + ending, clue.lower()))


def _pieces(name: str) -> list[str]:
    return _PIECE.findall(name.lower())
