"""A name for each row and each leaderboard."""

from collections import Counter
from collections.abc import Mapping, Sequence

from cxr_tasks.analysis.grouping import Group
from cxr_tasks.analysis.results import condition_name
from cxr_tasks.analysis.sources import LoadedRun

_LAST = {"prompt": 1, "backend": 2, "made": 3, "file": 4}  # the traits that say least


def labels_of(sources: Sequence[LoadedRun]) -> list[str]:
    """Name the runs. Where names collide, each gets the first traits that tell the runs apart."""
    traits, labels = list(map(_traits, sources)), [[_name(each)] for each in sources]
    keys = dict.fromkeys(key for its in traits for key in its)
    for key in sorted(keys, key=lambda it: _LAST.get(it, 0)):
        values: dict[tuple[str, ...], set[object]] = {}
        for label, its in zip(labels, traits, strict=True):
            values.setdefault(tuple(label), set()).add(its.get(key))
        for label, its in zip(labels, traits, strict=True):
            if key in its and len(values[tuple(label)]) > 1:
                label.append(f"{key} {its[key]}")
    return _numbered([f"{name} ({', '.join(its)})" if its else name for name, *its in labels])


def titles_of(groups: Sequence[Group]) -> list[str]:
    """Name each leaderboard by its tasks and its condition."""
    titles = []
    for group in groups:
        tasks = dict.fromkeys(each.run.task for each in group.members if each.run.task)
        under = f" ({condition_name(group.condition)})" if group.condition else ""
        titles.append((" and ".join(tasks) or "predictions") + under)
    return _numbered(titles)


def _name(source: LoadedRun) -> str:
    model = source.run.model
    name = model.get("label") or model.get("name") or (source.file and source.file.stem)
    return " ".join(str(name).split())


def _traits(source: LoadedRun) -> Mapping[str, object]:
    run = source.run
    prompt = run.signature.condition.get("prompt")
    rest = {"task": run.task, "prompt": prompt, "made": run.created, "file": source.file}
    traits = {**run.model, **run.signature.adapter, **rest}
    return {key: value for key, value in traits.items() if value and key != "label"}


def _numbered(names: Sequence[str]) -> list[str]:
    counts, unique = Counter(names), list[str]()
    for name in names:
        numbered = (f"{name} [{number}]" for number in range(1, 2 * len(names) + 1))
        free = (each for each in numbered if each not in unique and each not in counts)
        unique.append(name if counts[name] == 1 else next(free))
    return unique
