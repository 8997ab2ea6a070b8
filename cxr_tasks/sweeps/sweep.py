"""What a sweep file asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cxr_tasks.core.options import Options
from cxr_tasks.tasks.registry import Task


class Shard(NamedTuple):
    number: int  # from 0
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    @property
    def file_name(self) -> str:
        return f"{self.number}-of-{self.of}"


class Condition(NamedTuple):
    """An option under which the image tasks are run once more, or `PLAIN`."""

    option: str
    value: str

    @property
    def metadata(self) -> dict[str, str]:
        return {self.option: self.value} if self.option else {}

    def applies_to(self, task: Task) -> bool:
        is_fixed = self.option == "cxr_degrade" and task.degrade
        return not self.option or (task.protocol.has_images and not is_fixed)


PLAIN = Condition("", "")


@dataclass(frozen=True)
class Listed:
    """One of our tasks, as the file or a group names it."""

    task: Task
    where: str
    generation: Mapping[str, Any]
    is_overridden: bool  # `generation` is a group's, and not the task's own


@dataclass(frozen=True)
class Model:
    name: str
    where: str
    backend: str
    tasks: Sequence[Listed]
    host_tasks: Mapping[str, str]  # other people's, each with its place in the file
    metadata: Mapping[str, Any]  # the `cxr_*` options, as JSON
    python: Path
    args: Mapping[str, Any] = field(default_factory=dict)
    generation: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    include_path: Path | None = None
    chat_template: bool = True
    system_prompt: str | None = None
    batch_size: str | None = None
    device: str | None = None
    ranks: int = 1

    @property
    def options(self) -> Options:
        return Options.from_metadata(self.metadata)


@dataclass(frozen=True)
class Sweep:
    file: Path
    output: Path
    models: Sequence[Model]
    conditions: Sequence[Condition]  # PLAIN comes first
