"""Tasks and groups by name, read without lm-eval."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxr_tasks.answers import PARSERS, Parser
from cxr_tasks.core.dataset import DATASETS, Reader
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.plugins import Registry
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.tasks import definitions
from cxr_tasks.tasks.definitions import Config, Function
from cxr_tasks.tasks.protocols.base import PROTOCOLS, TaskProtocol

# The rest of a YAML is lm-eval's.
OWN_KEYS = ("dataset", "protocol", "settings", "metrics", "degrade", "baseline")


@dataclass(frozen=True)
class Task:
    """What a task's YAML says: which data, which questions and which metrics."""

    name: str
    version: str
    dataset: str
    protocol: TaskProtocol
    default_metrics: tuple[str, ...]
    degrade: str | None = None  # "none" keeps the option from degrading its images
    baseline: str | None = None  # the task from whose scores its drop is measured

    @property
    def reader(self) -> Reader:
        return DATASETS[self.dataset].read

    @property
    def parser(self) -> Parser:
        return PARSERS[self.protocol.parser]

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Task:
        """Build it from a YAML's keys, as we or lm-eval have read them."""
        try:
            if not isinstance(metrics := config.get("metrics", []), list | tuple):
                raise SetupError("It needs a list of metrics, such as [bleu4].")
            dataset = _registered(config.get("dataset"), DATASETS)
            DATASETS.find(dataset)
            return cls(
                name=config["task"],
                version=str(config.get("metadata", {}).get("version", "1")),
                dataset=dataset,
                protocol=_protocol(config),
                default_metrics=tuple(_registered(metric, METRICS) for metric in metrics),
                degrade=config.get("degrade"),
                baseline=config.get("baseline"),
            )
        except SetupError as error:
            raise SetupError(f"The task {config['task']} has a mistake. {error}") from None

    @classmethod
    def named(cls, name: str) -> Task:
        if name in groups():
            members = ", ".join(task.name for task in expanded(name))
            raise SetupError(f"{name} is a group. Name one of its tasks: {members}.")
        return cls.from_config(config_of(name))


def include(folders: Iterable[Path]) -> None:
    """Take in the tasks of --include_path, with the datasets and metrics that they bring."""
    definitions.include(folders)
    for name, file in definitions.files().items() if definitions.included else ():
        if not name.startswith("_") and any(map(file.is_relative_to, definitions.included)):
            Task.named(name)


def names() -> list[str]:
    return sorted(name for name in definitions.files() if not name.startswith("_"))


def groups() -> list[str]:
    return sorted(name[1:] for name in definitions.files() if name.startswith("_"))


def expanded(name: str) -> Iterator[Task]:
    """Yield the task of that name, or those of the group with the keys that it sets."""
    return (Task.from_config(config_of(task) | keys) for task, keys in members(name))


def members(name: str, inherited: Config | None = None) -> Iterator[tuple[str, Config]]:
    """Yield the name of each task of a group, ours or not, with the keys that groups set for it."""
    if name not in groups():
        yield name, inherited or {}
        return
    for member in config_of(f"_{name}")["task"]:
        keys = (inherited or {}) | ({"task": member} if isinstance(member, str) else member)
        yield from members(keys.pop("group", None) or keys.pop("task"), keys)


def config_of(name: str) -> Config:
    if name not in definitions.files():
        cure = suggestion(name, names() + groups()) or (
            " `cxr-tasks tasks` lists them. For a YAML of your own, add --include_path."
        )
        raise SetupError(f"There is no task named {name!r}.{cure}")
    return definitions.read(definitions.files()[name])


def _resolved(value: Any) -> Any:
    return value.resolved() if isinstance(value, Function) else value


def _registered(value: Any, registry: Registry[Any]) -> str:
    """Return the name that a YAML gives, or that of the object which its `!function` gives."""
    if value is None or isinstance(value, str | int):
        return str(value)
    return registry.add(_resolved(value), "Its !function")


def _protocol(config: Mapping[str, Any]) -> TaskProtocol:
    given = _resolved(config.get("protocol"))
    protocol: Any = given if isinstance(given, TaskProtocol) else PROTOCOLS.find(str(given))
    try:
        protocol = dataclasses.replace(protocol, **config.get("settings", {}))
    except (TypeError, ValueError) as error:
        fields = (field.name for field in dataclasses.fields(protocol))
        known = ", ".join(name for name in fields if not name.startswith("_")) or "none"
        raise SetupError(f"It has wrong settings ({error}). Its protocol takes: {known}.") from None
    if protocol.parser not in PARSERS:
        raise SetupError(f"Its protocol's parser must be one of {', '.join(PARSERS)}.")
    return protocol  # type: ignore[no-any-return]
