"""A paragraph for a paper's methods, made from the signatures."""

import math
from collections.abc import Iterator, Mapping

from cxr_tasks import __version__
from cxr_tasks.analysis.baselines import Method
from cxr_tasks.analysis.grouping import Group, whole_benchmark
from cxr_tasks.analysis.results import Leaderboard, Role, scorers_of
from cxr_tasks.metrics.intervals import ALPHA

_ABSENT = {"missing_left_out": "for lack of a prediction", "skipped": "for a bad image"}


def paragraph(board: Leaderboard, group: Group, resamples: int) -> str:
    """Write the methods. They are pasted without the notes, so hold all that qualifies a score."""
    parts = (_samples(board, group), _runs(board), _statistics(board, resamples), _effects(board))
    return " ".join(sentence for part in parts for sentence in part)


def _listed(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{key} {value}" for key, value in sorted(settings.items()))


def _samples(board: Leaderboard, group: Group) -> Iterator[str]:
    patients = f" from {_counted(board.patients, 'patient')}" if board.patients else ""
    benchmark = {key: value for key, value in board.benchmark.items() if key != "n"}
    yield (
        f"We scored {_counted(len(board.rows), 'run')} of {board.title} on "
        f"{_counted(board.n, 'sample')}{patients} with cxr-tasks {__version__} "
        f"({_listed(benchmark)})."
    )
    sizes = {each.file: len(each.studies) for each in group.members}
    rows = [row for row in board.rows if row.file]
    if larger := [f"{it.label} had {sizes[it.file]:,}" for it in rows if sizes[it.file] > board.n]:
        yield (
            f"The runs were cut to the samples that all share with equal references; in full, "
            f"{', '.join(larger)}."
        )
    whole = {row.label: whole_benchmark(row.run) for row in rows}
    own = {label: dict(its.items() - board.benchmark.items()) for label, its in whole.items()}
    for labels, settings in _alike({label: _listed(its) for label, its in own.items()}):
        yield f"Unlike other runs, the benchmark of {labels} had {settings}."
    for key, why in _ABSENT.items():
        for labels, count in _alike({label: its.get(key, "") for label, its in whole.items()}):
            yield f"Samples left out of {labels} {why}: {count}."
    lacking = {row.label: str(row.measured.no_reference or "") for row in rows}
    for labels, count in _alike(lacking):
        yield f"Samples left out of {labels} for lack of a reference: {count}."


def _runs(board: Leaderboard) -> Iterator[str]:
    for labels, settings in _alike({row.label: _listed(row.settings) for row in board.rows}):
        yield f"The settings of {labels} were: {settings}."
    if imported := [row.label for row in board.rows if row.role is Role.IMPORTED]:
        yield f"The predictions of {', '.join(imported)} were made elsewhere."
    baselines = (row for row in board.rows if row.role is Role.BASELINE)
    methods = {row.label: row.settings.get("baseline", "") for row in baselines}
    if drawn := ", ".join(it for it in methods if not methods[it].startswith(Method.FIXED_REPORT)):
        yield f"The replies of {drawn} were drawn from the references of the scored set itself."
    metrics = (f"{it.name} ({', '.join(scorers_of(it.name, board.rows))})" for it in board.metrics)
    if board.metrics:
        yield f"The metrics, with their scorers, were {', '.join(metrics)}."
    judged = {}
    for row in board.rows:
        benchmarks = {name: it.signature_parts.benchmark for name, it in row.scores.items()}
        judged[row.label] = ", ".join(it for it in benchmarks if "judge_failures" in benchmarks[it])
    for labels, names in _alike(judged):
        yield f"The judge's failures were accepted in the scores of {labels} on {names}."
    yield (
        "A reply that gave no answer, such as an empty, refused or unreadable one, was counted and "
        "earned no credit. One that was cut off was scored as far as it went."
    )


def _statistics(board: Leaderboard, resamples: int) -> Iterator[str]:
    copied = {
        row.label: ", ".join(each.name for each in board.metrics if each.name in row.stored)
        for row in board.rows
    }
    for labels, names in _alike(copied):
        yield (
            f"The scores of {labels} on {names} were copied from the run records with their "
            "intervals, and were neither resampled nor tested here."
        )
    computed = {name for row in board.rows for name in row.scores.keys() - row.stored}
    fresh = [metric for metric in board.metrics if metric.name in computed]
    if (board.patients or board.n) < 2 or not fresh:
        return
    unit = "patient" if board.patients else "sample"
    which = "The other" if any(copied.values()) else "The"
    yield (
        f"{which} 95% intervals are Wilson intervals on the effective "
        f"sample size, estimated from {resamples:,} seeded bootstrap resamples of {unit}s."
    )
    if unbounded := [each.name for each in fresh if math.inf in map(abs, each.bounds)]:
        yield f"Those of {', '.join(unbounded)} are expanded percentile intervals instead."
    if any(metric.is_macro for metric in fresh):
        yield "Those of macro scores were widened for rare findings."
    if board.tests or board.effects:
        yield (
            "Intervals of differences join those of the two scores by the MOVER method, with "
            "their correlation over the resamples."
        )
    if board.tests:
        yield (
            f"Two-sided p-values were derived from these intervals, and judged at a level of "
            f"{ALPHA}. Holm's correction was applied within each metric, over all pairs of runs."
        )


def _effects(board: Leaderboard) -> Iterator[str]:
    effects = [each for each in board.effects if each.drops.metrics]
    if paired := dict.fromkeys(each.name for each in effects if each.drops.paired):
        yield (
            f"Each condition ({'; '.join(paired)}) was paired with the same model's ranked run, on "
            "the samples that they share."
        )
    if unpaired := dict.fromkeys(each.name for each in effects if not each.drops.paired):
        yield (
            f"The comparison of tiers ({'; '.join(unpaired)}) is unpaired: they hold different "
            "samples, so a drop mixes image quality with case mix."
        )
    for effect in effects:
        one, other = (row.run.signature.adapter.items() for row in (effect.plain, effect.other))
        if keys := sorted({key for key, _ in one ^ other}):
            yield f"The settings of {effect.other.label} also differed in {', '.join(keys)}."
    if effects:
        yield "The intervals of these effects were not corrected for multiplicity."


def _alike(texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each text but the empty one, after the labels that have it."""
    for text in filter(None, dict.fromkeys(texts.values())):
        yield ", ".join(label for label, its in texts.items() if its == text), text


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
