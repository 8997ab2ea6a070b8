"""Registries that any installed package adds to through entry points, as this one does."""

import functools
import logging
from collections.abc import Callable, Iterator, Mapping
from importlib import metadata
from typing import Any, TypeVar

from cxr_tasks.core.errors import SetupError, suggestion

logger = logging.getLogger(__name__)

Entry = TypeVar("Entry")

_installed: Any = functools.cache(metadata.entry_points)


def load(
    group: str, read: Callable[[Any], Any] = lambda value: value
) -> Iterator[tuple[metadata.EntryPoint, Any]]:
    """Load and `read` each entry point of `cxr_tasks.<group>`. Leave out another's broken one."""
    for point in sorted(_installed().select(group=f"cxr_tasks.{group}"), key=lambda it: it.name):
        try:
            value = read(point.load())
        except Exception as error:
            if point.module.startswith("cxr_tasks."):
                raise
            logger.warning(f"The plugin {point.value} is left out: {error!r}. Mend or remove it.")
        else:
            yield point, value


def _listed(value: Any) -> Any:
    value = value() if callable(value) and not isinstance(value, type) else value
    if isinstance(value, list | tuple | Iterator):
        return list(value)
    return value if isinstance(value, Mapping) else [value]


class Registry(Mapping[str, Entry]):
    """The entries of one kind by name, loaded at the first look-up.

    An entry point names one entry, a dict of them by name, a list of them, or a function that
    yields them. An entry that has no `name` takes that of its entry point.
    """

    def __init__(self, noun: str, kind: type[Any]) -> None:
        self.noun, self.kind = noun, kind

    @functools.cached_property
    def _entries(self) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        for point, value in load(f"{self.noun}s", _listed):
            named = [(getattr(each, "name", point.name), each) for each in value]
            for name, entry in value.items() if isinstance(value, Mapping) else named:
                self._put(entries, name, entry, f"The plugin {point.value}")
        return entries

    def add(self, entry: Any, origin: str) -> str:
        """Register what a YAML's `!function` gave, for this process, and return its name."""
        name = getattr(entry, "name", "")
        self._put(self._entries, name, entry, origin)
        return name

    def _put(self, entries: dict[str, Entry], name: str, entry: Any, origin: str) -> None:
        if not isinstance(entry, self.kind):
            raise SetupError(
                f"{origin} gives a {type(entry).__name__} as a {self.noun}. Give an instance of "
                f"cxr_tasks.{self.kind.__name__}."
            )
        # A name is a promise: a second meaning must never replace the first.
        if entries.setdefault(name, entry) != entry:
            raise SetupError(f"{origin} defines a second {self.noun} named {name}. Rename it.")

    def find(self, name: str) -> Entry:
        """Return the entry, or raise a SetupError that offers the nearest name."""
        if name not in self:
            cure = suggestion(name, self) or f" There are {', '.join(self)}."
            raise SetupError(f"There is no {self.noun} named {name!r}.{cure}")
        return self[name]

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
