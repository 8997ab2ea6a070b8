"""The tasks and the conditions that a sweep file lists."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import control_named
from cxr_tasks.files.yaml_text import Located
from cxr_tasks.images.degradations import Recipe
from cxr_tasks.sweeps.settings import TOKEN_LIMIT_ALIASES
from cxr_tasks.sweeps.sweep import PLAIN, Condition, ListedTask
from cxr_tasks.sweeps.values import Text, items
from cxr_tasks.tasks import definitions, registry
from cxr_tasks.tasks.definitions import Config
from cxr_tasks.tasks.registry import Task

logger = logging.getLogger(__name__)

CONDITIONS = {"controls": "cxr_control", "degradations": "cxr_degrade"}  # by their keys

_NAME = re.compile(r"\w[\w.:+-]*(?<!\.yaml)")
_GENERATION = "generation_kwargs"
# One process scores all tasks of a model, and cuts their shards alike.
_NOT_FOR_ONE_TASK = re.compile(r"cxr_(judge\w*|accept_failures|shard)")


def tasks_in(
    entry: Located, generation: Mapping[str, Any], metadata: Mapping[str, Any]
) -> tuple[list[ListedTask], dict[str, str]]:
    """List each CxrTask once, and apart from them the names that lm-eval runs and scores whole."""
    ours: dict[str, ListedTask] = {}
    others: dict[str, str] = {}
    if not items(entry):
        raise entry.fault("tasks is empty. `cxr-tasks tasks` lists them.")
    for name, item in {item.checked(Text): item for item in items(entry)}.items():
        with item.blamed():
            members = _expanded(name, item.where)
            for listed in members:
                _check_settings(listed, generation, metadata)
                first = ours.get(listed.task.name, listed)
                ours[listed.task.name] = _joined(first, listed, generation, name)
        if not members:
            others[name] = item.where
    return list(ours.values()), others


def _expanded(name: str, where: str) -> list[ListedTask]:
    """List the tasks that a name stands for, or none if it must be left to lm-eval."""
    if not _NAME.fullmatch(name):
        raise SetupError(f"{name!r} is no task's name. For a YAML of yours, add include_path.")
    members = list(registry.members(name))
    found = [_listed(task, keys, where) for task, keys in members if registry.is_ours(task)]
    if found and (
        len(found) < len(members)
        or registry.config_of(name).get("aggregate_metric_list")
        or not all(_fits_flags(task, keys) for task, keys in members)
    ):
        logger.warning(
            "%s: lm-eval runs the group %s whole, without controls, degradations or shards, "
            "because it holds other tasks, averages, or sets more than metrics and decoding. To "
            "have those, give each CxrTask a YAML, and list it under tasks.",
            where,
            name,
        )
        return []
    return found


def _listed(name: str, overrides: Config, where: str) -> ListedTask:
    task, folder = Task.named(name, overrides), definitions.index()[name].folder
    is_installed = folder in definitions.installed_folders()
    generation = task.config.get(_GENERATION) or {}
    return ListedTask(
        task, where, generation, _GENERATION in overrides, None if is_installed else folder
    )


def _fits_flags(name: str, overrides: Config) -> bool:
    """Tell whether the task, run by its name, can be given the keys that its group sets."""
    if not (_NAME.fullmatch(name) and overrides.keys() <= {"metrics", "task_alias", _GENERATION}):
        return False
    # A group replaces the task's decoding, where --gen_kwargs can only add to it.
    own = registry.config_of(name).get(_GENERATION) or {}
    given = overrides.get(_GENERATION, own) or {}
    return all(given.get(key, []) != [] for key, value in own.items() if value not in ([], False))


def _check_settings(
    listed: ListedTask, generation: Mapping[str, Any], metadata: Mapping[str, Any]
) -> None:
    """Refuse what a task's own YAML sets, where the sweep would silently not follow it."""
    name = listed.task.name
    for option in listed.task.metadata:
        if _NOT_FOR_ONE_TASK.fullmatch(option) and option not in metadata:
            raise SetupError(f"{name} sets {option} in its YAML. Move it to the sweep.")
    for alias in TOKEN_LIMIT_ALIASES:
        if alias in listed.generation and "max_gen_toks" in generation:
            raise SetupError(
                f"{name} sets {alias}, which would beat max_tokens. Call it max_gen_toks."
            )


def _joined(
    first: ListedTask, second: ListedTask, generation: Mapping[str, Any], group: str
) -> ListedTask:
    """Run a task that two groups hold once, and score it by the metrics of both."""
    one, other = ({"until": [], **each.generation, **generation} for each in (first, second))
    if one != other:
        raise SetupError(
            f"{first.task.name} is listed twice, with different token limits. Set max_tokens, or "
            f"give {group} a sweep of its own."
        )
    metrics = dict.fromkeys([*first.task.default_metrics, *second.task.default_metrics])
    return replace(first, task=replace(first.task, default_metrics=tuple(metrics)))


def conditions(top: Mapping[str, Located], every_task: Sequence[Task]) -> list[Condition]:
    """List the plain run, and then each control and degradation."""
    found = [PLAIN]
    for key, option in CONDITIONS.items():
        for item in items(top[key]) if key in top else ():
            name = item.checked(Text).strip()
            if name.lower() == "none":  # which every sweep runs
                continue
            with item.blamed():
                known = control_named(name) if key == "controls" else Recipe.named(name).name
            condition = Condition(option, str(known))
            if not any(map(condition.applies_to, every_task)):
                raise item.fault(f"no task of this sweep has images that {key} could change.")
            found.append(condition)
    return list(dict.fromkeys(found))
