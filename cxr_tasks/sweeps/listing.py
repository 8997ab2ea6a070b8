"""The tasks and the conditions that a sweep file lists."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cxr_tasks.core.options import control_named
from cxr_tasks.images.degradations import Recipe
from cxr_tasks.sweeps.nodes import Value
from cxr_tasks.sweeps.sweep import PLAIN, Condition, Listed
from cxr_tasks.tasks import registry
from cxr_tasks.tasks.registry import Task

CONDITIONS = {"controls": "cxr_control", "degradations": "cxr_degrade"}  # by their keys

_GENERATION = "generation_kwargs"


def tasks_in(
    value: Value, generation: Mapping[str, Any], *, has_own_tasks: bool
) -> tuple[list[Listed], dict[str, str]]:
    """Our tasks, each once, and the names that are left for the host to know."""
    ours: dict[str, Listed] = {}
    theirs: dict[str, str] = {}
    if not value.items():
        raise value.fault("tasks is empty. `cxr-tasks tasks` lists them.")
    for name, item in {item.text(): item for item in value.items()}.items():
        if not re.fullmatch(r"\w[\w.:+-]*", name) or name.endswith(".yaml"):
            raise item.fault(f"{name!r} is no task's name. For a YAML of yours, add include_path.")
        is_ours = name in (*registry.names(), *registry.groups())
        if not is_ours and (has_own_tasks or not name.lower().startswith("cxr")):
            theirs.setdefault(name, item.where)
            continue
        with item.blamed():
            members = list(zip(registry.expanded(name), _overrides(name), strict=True))
        for task, override in members:
            settings = override or registry.config_of(task.name)[_GENERATION]
            listed = Listed(task, item.where, settings, is_overridden=bool(override))
            ours[task.name] = _joined(ours.get(task.name, listed), listed, generation, item)
    return list(ours.values()), theirs


def _overrides(name: str, inherited: Any = None) -> Iterator[Mapping[str, Any] | None]:
    """For each task of `tasks.expanded`, the decoding settings that a group gives it."""
    if name not in registry.groups():
        yield inherited
        return
    for member in registry.config_of(f"_{name}")["task"]:
        keys = {"task": member} if isinstance(member, str) else member
        yield from _overrides(keys.get("group") or keys["task"], keys.get(_GENERATION, inherited))


def _joined(first: Listed, second: Listed, generation: Mapping[str, Any], item: Value) -> Listed:
    """A task that two groups hold is run once, and scored by the metrics of both."""
    one, other = ({"until": [], **each.generation, **generation} for each in (first, second))
    if one != other:
        raise item.fault(
            f"{first.task.name} is listed twice, with different token limits. Set max_tokens, or "
            f"give {item.text()} a sweep of its own."
        )
    metrics = dict.fromkeys([*first.task.default_metrics, *second.task.default_metrics])
    return replace(first, task=replace(first.task, default_metrics=tuple(metrics)))


def conditions(top: Mapping[str, Value], every_task: Sequence[Task]) -> list[Condition]:
    found = [PLAIN]
    for key, option in CONDITIONS.items():
        for item in top[key].items() if key in top else ():
            name = item.text().strip()
            if name.lower() == "none":  # which every sweep runs
                continue
            with item.blamed():
                known = control_named(name) if key == "controls" else Recipe.named(name).name
            condition = Condition(option, str(known))
            if not any(map(condition.applies_to, every_task)):
                raise item.fault(f"no task of this sweep has images that {key} could change.")
            found.append(condition)
    return list(dict.fromkeys(found))
