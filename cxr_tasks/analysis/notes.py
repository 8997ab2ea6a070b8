"""The notes that the reader of a comparison must see."""

from collections.abc import Iterator, Sequence
from itertools import product

from cxr_tasks.analysis.breakdowns import BY_RULES
from cxr_tasks.analysis.grouping import Group, benchmark_of, labels_of, with_other_images
from cxr_tasks.analysis.results import Leaderboard, Role
from cxr_tasks.core.errors import some_of
from cxr_tasks.core.notes import Note
from cxr_tasks.runs.run import UNREAD
from cxr_tasks.runs.scoring import by_reason

_FEW_PATIENTS = 50
_WIDE_GAP = 0.05  # between two runs' shares of failed replies


def notes_on(board: Leaderboard, group: Group, least_patients: int) -> Iterator[Note]:
    yield from _on_samples(board, group)
    yield from _on_runs(board)
    yield from on_failures(board)
    yield from _on_scoring(board)
    yield from on_subgroups(board, least_patients)


def _on_samples(board: Leaderboard, group: Group) -> Iterator[Note]:
    sizes = zip(labels_of(group.members), group.members, strict=True)
    if larger := [f"{name} {len(it.studies):,}" for name, it in sizes if len(it.studies) > board.n]:
        yield Note(
            f"These scores are of the {board.n:,} samples that all runs share with equal "
            f"references, and are not those of the whole runs, which have more: {some_of(larger)}."
        )
    benchmarks = list(map(benchmark_of, group.signed_runs))
    for key in sorted({key for each in benchmarks for key in each}):
        if len(values := sorted({each.get(key, "not set") for each in benchmarks})) > 1:
            yield Note(f"--common ranks runs that differ in {key}: {some_of(values)}.")
    tables = [row.label for row in board.rows if not row.run.signature.benchmark]
    if 0 < len(tables) < len(board.rows):
        yield Note(f"Ranked here because the ids and references match: {some_of(tables)}.")
    if any(run.signature.benchmark.get("copy") == "partial" for run in group.signed_runs):
        yield Note(
            "The data was a partial copy, so the scores cannot be set beside published ones."
        )
    if (count := board.patients or board.n) == 1:
        yield Note("One patient gives no interval and no test.")
    elif count < _FEW_PATIENTS:
        units = "patients" if board.patients else "samples"
        yield Note(f"With only {count} {units}, the intervals are rough.")


def on_subgroups(board: Leaderboard, least_patients: int) -> Iterator[Note]:
    if any(each.n is None for each in board.subgroups):
        yield Note(
            f"Groups of under {least_patients} patients are suppressed, and so are those from "
            "which they could be recovered by subtraction."
        )
    if any(each.trait == BY_RULES for each in board.subgroups):
        yield Note(
            "The dataset does not say which studies are normal, so the rule labeller read that "
            "from the references."
        )


def _on_runs(board: Leaderboard) -> Iterator[Note]:
    if UNREAD in board.condition:
        yield Note("The back end did not read all images, so this is not a model that saw them.")
    elif board.condition:
        yield Note(
            "Runs under a condition are ranked only because other runs are paired with them, or a "
            "model has no plain run here."
        )
    models = [row for row in board.rows if row.role is Role.MODEL]
    if len({row.settings.get("prompt") for row in models}) > 1:
        yield Note("The models were given different prompts, so a gap may be the prompt's doing.")
    imported = [row.label for row in board.rows if row.role is Role.IMPORTED]
    if imported and models:
        yield Note(f"Made elsewhere, perhaps from other prompts and inputs: {some_of(imported)}.")


def on_failures(board: Leaderboard) -> Iterator[Note]:
    """Point out the effects that may come from replies which gave no answer."""
    for effect in board.effects:
        before, after = effect.plain.outcomes, effect.other.outcomes
        shares = {
            name.replace("_", " "): (one, other)
            for name, one in before.items()
            if one is not None and (other := after[name]) is not None and one != other
        }
        if round(sum(abs(one - other) for one, other in shares.values()), 9) >= _WIDE_GAP:
            gaps = (f"{name} {now:.1%} against {was:.1%}" for name, (was, now) in shares.items())
            yield Note(
                f"The replies of {effect.other.label} fail at other rates than those of "
                f"{effect.plain.label}: {', '.join(gaps)}. Such replies earn less or nothing, so "
                f"they may account for that {'gain' if effect.is_control else 'drop'}."
            )


def _on_scoring(board: Leaderboard) -> Iterator[Note]:
    """Tell what was not scored, and then each note of scoring or pairing once, after its runs."""
    stored = {name for row in board.rows for name in row.stored}
    unscored = {name: why for row in board.all_rows for name, why in row.run.unscored.items()}
    for why, names in by_reason(unscored).items():
        if kept := [name for name in names if name in stored]:
            yield Note(f"Stored scores, shown untested: {', '.join(kept)}.", why)
        if lost := [name for name in names if name not in stored]:
            yield Note(f"Not computed: {', '.join(lost)}.", why)
    said = [(row.label, note) for row in board.all_rows for note in row.measured.notes]
    said += [(effect.other.label, note) for effect in board.effects for note in effect.notes]
    for note in dict.fromkeys(note for _, note in said):
        labels = [label for label, its in said if its.text == note.text]
        is_general = len(board.rows) > 1 and set(labels) >= {row.label for row in board.rows}
        yield note if is_general else note.about(some_of(labels))


def why_apart(groups: Sequence[Group], titles: Sequence[str]) -> Iterator[Note]:
    """Say what sets each leaderboard apart from the earlier one that is most like it."""
    for place, group in enumerate(groups[1:], start=1):
        to_earlier = [_differences(earlier, group) for earlier in groups[:place]]
        differences = min(to_earlier, key=len)
        one = to_earlier.index(differences)
        shared = len(groups[one].studies.items() & group.studies.items())
        would_join = 2 * shared > len(groups[one].studies.keys() & group.studies.keys())
        detail = ""
        if changed := _other_images(groups[one], group):
            detail = f"The images of these differ: {some_of(changed)}."
        elif would_join and groups[one].condition == group.condition:
            detail = f"--common compares them on the {shared:,} that they share."
        yield Note(
            f"{titles[one]} and {titles[place]} are not ranked together. They differ in "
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
