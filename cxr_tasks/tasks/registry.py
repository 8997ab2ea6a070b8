"""Find tasks and groups by name, without lm-eval."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from cxr_tasks.answers import PARSERS, Parser
from cxr_tasks.core.dataset import DATASETS, Reader
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.tasks import definitions, yaml_keys
from cxr_tasks.tasks.definitions import Config
from cxr_tasks.tasks.protocols.base import TaskProtocol

logger = logging.getLogger(__name__)

OWN_KEYS = ("dataset", "protocol", "settings", "metrics", "degrade", "baseline")
# The other keys of a group's YAML are set for each of its tasks.
_GROUP_KEYS = ("group", "group_alias", "task", "aggregate_metric_list", "metadata")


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
    config: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def reader(self) -> Reader:
        return DATASETS[self.dataset].read

    @property
    def parser(self) -> Parser:
        return PARSERS[self.protocol.parser]

    @property
    def metadata(self) -> Config:
        """The `cxr_*` options that its YAML sets, which those of --metadata replace."""
        metadata = self.config.get("metadata") or {}
        return {key: value for key, value in metadata.items() if key.startswith("cxr_")}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], file: Path | None = None) -> Self:
        """Build a task from the keys that lm-eval has read, or that we have read from `file`."""
        source = "" if file else (config.get("metadata") or {}).get("config_source", "")
        place = Path(source) if source.endswith(".yaml") else file
        keys = yaml_keys.checked(config, place, thorough=bool(file))
        version = str((keys.metadata or {}).get("version", "1"))
        task = cls(keys.task, version, keys.dataset, keys.protocol, keys.metrics)
        return replace(task, degrade=keys.degrade, baseline=keys.baseline, config=config)

    @classmethod
    def named(cls, name: str, overrides: Config | None = None) -> Self:
        """Read a task's YAML and check all of it. `overrides` are the keys that a group sets."""
        if kind_of(name) == "group":
            listed = ", ".join(task for task, _ in members(name))
            raise SetupError(f"{name} is a group. Name one of its tasks: {listed}.")
        config, file = config_of(name) | (overrides or {}), definitions.index()[name].file
        if kind_of(name) == "other":
            needed = f"`class: !function {definitions.TASK_CLASS}`"
            raise SetupError(f"{file}: {name} is a tag or lacks {needed}. Only lm-eval can run it.")
        return cls.from_config(config, file)


def include(folders: Iterable[Path], *, warn: bool = True) -> None:
    """Take in the tasks of --include_path, and the datasets and metrics that `!function` gives.

    A task with a mistake stops only the commands that need it.
    """
    definitions.include(folders)
    for name in (*names(), *groups()):
        if not definitions.is_built_in(name):
            try:
                for task, overrides in members(name):
                    if kind_of(task) == "task":
                        Task.named(task, overrides)
            except SetupError as error:
                logger.log(logging.WARNING if warn else logging.DEBUG, "%s", error)


def kind_of(name: str) -> str | None:
    """Say what a name stands for, as `Definition.kind` does. None: only lm-eval may know it."""
    return definitions.index()[name].kind if name in definitions.index() else None


def is_ours(name: str) -> bool:
    """Tell whether a name is a CxrTask's, or is a mistake that we rather than lm-eval report."""
    kind = kind_of(name)
    return kind in ("task", "unreadable") or (kind is None and name.lower().startswith("cxr"))


def names() -> list[str]:
    """List every CxrTask."""
    return sorted(name for name in definitions.index() if kind_of(name) == "task")


def groups() -> list[str]:
    """List the groups that hold a CxrTask."""
    found = []
    for name in sorted(name for name in definitions.index() if kind_of(name) == "group"):
        with suppress(SetupError):  # someone else's broken group
            if definitions.is_built_in(name) or any(is_ours(task) for task, _ in members(name)):
                found.append(name)
    return found


def expanded(name: str) -> Iterator[Task]:
    """Yield the task of that name, or each CxrTask of the group with the keys that it sets."""
    for task, overrides in members(name):
        if task == name or is_ours(task):
            yield Task.named(task, overrides)
        else:
            logger.warning("%s also holds %s, which only lm-eval knows.", name, task)


def members(
    entry: Any, inherited: Config | None = None, above: tuple[str, ...] = ()
) -> Iterator[tuple[str, Config]]:
    """Yield the name of each task of a group, ours or not, with the keys that groups set for it.

    `entry` is a name or, in the groups `above` it, a name with keys or a group written in place.
    """
    inherited = inherited or {}
    keys = {"task": entry} if isinstance(entry, str) else entry
    name = keys.get("group", keys.get("task")) if isinstance(keys, dict) else None
    if not isinstance(name, str) or name in above:
        file = definitions.index()[above[0]].file
        raise SetupError(f"{file}: each entry of task must name a task, or another group.")
    if kind_of(name) == "group":
        group, overrides = config_of(name), inherited | _for_tasks(keys)
    elif "group" in keys and not kind_of(name):
        group, overrides = keys, inherited
    else:
        yield name, inherited | {key: keys[key] for key in keys if key not in ("task", "group")}
        return
    for member in group["task"] if isinstance(group.get("task"), list) else [None]:
        yield from members(member, _for_tasks(group) | overrides, (*above, name))


def _for_tasks(group: Config) -> Config:
    return {key: value for key, value in group.items() if key not in _GROUP_KEYS}


def config_of(name: str) -> Config:
    """Read the keys of a task's or a group's YAML, with those that it includes."""
    found = definitions.index().get(name)
    if not found:
        hint = " `cxr-tasks tasks` lists them. For a YAML of your own, add --include_path."
        cure = suggestion(name, names() + groups()) or hint
        raise SetupError(f"There is no task named {name!r}.{cure}")
    return definitions.read(found.file)
