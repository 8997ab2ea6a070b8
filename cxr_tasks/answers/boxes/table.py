"""Tables of dialects: ours lies beside this file, and `cxr_box_dialects` names a user's."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from cxr_tasks.answers.boxes.dialect import Dialect
from cxr_tasks.core.errors import suggestion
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
