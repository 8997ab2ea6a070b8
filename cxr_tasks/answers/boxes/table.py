"""Tables of dialects, and which one a model speaks: as declared or by its name, never by a score.

Our table lies beside this file, and `cxr_box_dialects` names a user's.
"""

import functools
import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from cxr_tasks.answers.boxes.dialect import Dialect
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.plugins import Registry
from cxr_tasks.core.validation import Must, validated
from cxr_tasks.files.yaml_text import Located, read_settings

FORMAT = 1
OURS = Path(__file__).with_name("dialects.yaml")
KEYS = ("from", "models", *(field.name for field in fields(Dialect) if field.name != "name"))

_MODELS = Must(
    "a list of parts of models' names",
    read=lambda value: [value] if isinstance(value, str) else value,
)
_Models = Annotated[tuple[Annotated[str, Must("a name", pattern=r"[^\W_]")], ...], _MODELS]

logger = logging.getLogger(__name__)

_PIECE = re.compile(r"[^\W\d_]+|\d")
# A folder with only such words and numbers in its name says nothing of the model in it.
_STAGE = re.compile(
    r"[0-9a-f]{4,}|(?:[\W\d_]|checkpoints?|ckpts?|snapshots?|final|best|last|latest|global|steps?"
    r"|epoch|iter|run|merged|model|weights|outputs?|lora|adapter|sft|actor|huggingface|hf|main"
    r"|instruct|it|[bv])*+"
)
_HOW = "the option cxr_boxes, or --boxes"


@dataclass(frozen=True)
class DialectEntry:
    """A box dialect with the models that speak it, as a table or an entry point gives it.

    `models` are parts of their names, whatever the case and punctuation.
    """

    dialect: Dialect
    models: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Dialect.checked(self.dialect.as_json())
        object.__setattr__(self, "models", validated(_Models, self.models))

    @property
    def name(self) -> str:
        return self.dialect.name


@functools.cache
def ours() -> Mapping[str, DialectEntry]:
    """Return our own dialects by name."""
    return read(OURS, {})


DIALECTS = ours
_INSTALLED: Registry[DialectEntry] = Registry("dialect", DialectEntry)


def read(path: Path, known: Mapping[str, DialectEntry]) -> dict[str, DialectEntry]:
    """Read the entries of a table. Each may start from one of `known`, or from one above it."""
    root = read_settings(path, FORMAT, {})
    listed = root.mapping(("format", "dialects")).get("dialects")
    if not (listed and listed.content):
        raise root.fault(f"each dialect's name must be a key under dialects, as in {OURS}.")
    entries: dict[str, DialectEntry] = {}
    for given, keys in listed.mapping().items():
        if (name := given.lower()) in known or name in entries:
            raise keys.fault(f"the name {name} is taken. Take another, and add from: {name}.")
        entries[name] = _entry(name, keys, {**known, **entries})
    return entries


def _entry(name: str, keys: Located, known: Mapping[str, DialectEntry]) -> DialectEntry:
    own = {key: entry.value for key, entry in keys.mapping(KEYS).items()}
    start = Dialect(name)
    if "from" in own:
        if (parent := str(own.pop("from")).lower()) not in known:
            cure = suggestion(parent, known) or f" Name one of {', '.join(known)}."
            raise keys.at("from").fault(f"there is no dialect {parent} to start from.{cure}")
        start = known[parent].dialect
    models = keys.at("models").checked(_Models) if "models" in own else ()
    own.pop("models", None)
    values = start.as_json() | own | {"name": name}
    # What is inherited gives way where it would contradict the new scale.
    if values["scale"] != "pixels" and "grid" not in own:
        values |= {"grid": None, "min_pixels": None, "max_pixels": None}
    if values["scale"] == 1 and not values["decimals"] and "decimals" not in own:
        values["decimals"] = 3
    if "scale" in own and "largest" not in own:
        values["largest"] = None
    with keys.blamed():
        return DialectEntry(Dialect.checked(values), models)


def choose(declared: str | None, model_name: str = "", own_file: Path | None = None) -> Dialect:
    """Return the `declared` dialect, or else infer one from the model's name and say so.

    The dialects of `own_file` are tried first, then those of other packages, then ours.
    """
    installed = {name: entry for name, entry in _INSTALLED.items() if name not in ours()}
    known = {**installed, **ours()}
    own = read(own_file, known) if own_file else {}
    if declared:
        return _named(declared, {**own, **known})
    for clue in _clues(model_name):
        found = _matching(clue, own) or _matching(clue, installed) or _matching(clue, ours())
        if len(found) > 1:
            raise SetupError(
                f"The name {model_name} fits the box dialects "
                f"{' and '.join(dialect.name for dialect in found)}. Name one with {_HOW}."
            )
        if found:
            inferred = f"Boxes are in the dialect {found[0].name}, inferred from {model_name}"
            logger.warning("%s. To change it, use %s.", inferred, _HOW)
            return found[0]
    logger.warning(
        "No box dialect is known for %s, so boxes are in the dialect fractions: [x0, y0, x1, y1] "
        f"from 0 to 1. If the model was trained on another, name it with {_HOW}.",
        model_name or "this model",
    )
    return ours()["fractions"].dialect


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
