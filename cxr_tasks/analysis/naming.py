"""A name for each row and board, and what sets the boards apart."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

from cxr_tasks.analysis.grouping import Group, benchmark_of
from cxr_tasks.analysis.pairing import with_other_images
from cxr_tasks.analysis.sources import Source
from cxr_tasks.core.errors import some_of
from cxr_tasks.core.notes import Note

_LAST = {"prompt": 1, "backend": 2, "made": 3, "file": 4}  # the traits that say least


def labels_of(sources: Sequence[Source]) -> list[str]:
    """Where names collide, each gets the first traits that tell the runs apart."""
    names = list(map(name_of, sources))
    traits = list(map(_traits, sources))
    added: list[list[str]] = [[] for _ in sources]
    for key in sorted(
        dict.fromkeys(key for its in traits for key in its), key=lambda it: _LAST.get(it, 0)
    ):
        keys = [(name, *its) for name, its in zip(names, added, strict=True)]
        for alike in dict.fromkeys(keys):
            places = [place for place, its in enumerate(keys) if its == alike]
            if len({traits[place].get(key) for place in places}) > 1:
                for place in places:
                    added[place] += [f"{key} {traits[place][key]}"] if key in traits[place] else []
    return _numbered(
        [
            f"{name} ({', '.join(its)})" if its else name
            for name, its in zip(names, added, strict=True)
        ]
    )


def name_of(source: Source) -> str:
    model = source.run.model
    name = model.get("label") or model.get("name") or (source.file and source.file.stem)
    return " ".join(str(name).split())


def titles_of(groups: Sequence[Group]) -> list[str]:
    titles = []
    for group in groups:
        tasks = dict.fromkeys(each.run.task for each in group.members if each.run.task)
        under = ", ".join(f"{key}: {value}" for key, value in group.condition.items())
        titles.append((" and ".join(tasks) or "predictions") + (f" ({under})" if under else ""))
    return _numbered(titles)


def why_apart(groups: Sequence[Group], titles: Sequence[str]) -> Iterator[Note]:
    """Each board is set against one earlier board: that which is most like it."""
    nearest: dict[int, tuple[int, list[str]]] = {}
    for (one, first), (other, second) in combinations(enumerate(groups), 2):
        differences = _differences(first, second)
        if other not in nearest or len(differences) < len(nearest[other][1]):
            nearest[other] = one, differences
    for other, (one, differences) in nearest.items():
        shared = len(groups[one].studies.items() & groups[other].studies.items())
        conditions = [groups[each].condition for each in (one, other)]
        would_join = 2 * shared > len(groups[one].studies.keys() & groups[other].studies.keys())
        detail = ""
        if changed := _other_images(groups[one], groups[other]):
            detail = f"The images of these differ: {some_of(changed)}."
        elif would_join and conditions[0] == conditions[1]:
            detail = f"--common compares them on the {shared:,} that they share."
        yield Note(
            f"{titles[one]} and {titles[other]} are not ranked together. They differ in "
            f"{'; '.join(differences)}.",
            detail,
        )


def _other_images(first: Group, second: Group) -> list[str]:
    both = product(first.members, second.members)
    return sorted({each for one, other in both for each in with_other_images(one.run, other.run)})


def _differences(first: Group, second: Group) -> list[str]:
    one, other = (benchmark_of(each.members[0].run) | each.condition for each in (first, second))
    differences = [
        f"{key}: {one.get(key, 'not set')} and {other.get(key, 'not set')}"
        for key in one | other
        if one.get(key) != other.get(key)
    ]
    shared = first.studies.keys() & second.studies.keys()
    if first.studies.keys() != second.studies.keys():
        sizes = f"{len(first.studies):,} and {len(second.studies):,}"
        differences.append(f"samples: {sizes}, with {len(shared):,} ids in common")
    if changed := sum(first.studies[each] != second.studies[each] for each in shared):
        differences.append(f"the references of {changed:,} samples")
    if changed := len(_other_images(first, second)):
        differences.append(f"the image files of {changed:,} samples")
    return differences


def _traits(source: Source) -> Mapping[str, object]:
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
