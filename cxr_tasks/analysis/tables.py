"""A leaderboard as tables for people, in no particular markup."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cxr_tasks.analysis import rounding
from cxr_tasks.analysis.results import Effect, Leaderboard, Role, Row
from cxr_tasks.metrics.compute import Score
from cxr_tasks.metrics.core import Metric
from cxr_tasks.metrics.intervals import ALPHA, FEW_CASES, Estimate

ON_ANSWERED = (
    "Each model chose which samples to answer, so these scores are neither ranked nor tested."
)


@dataclass(frozen=True, slots=True)
class Number:
    """A cell that is set flush right."""

    value: str
    interval: str = ""
    leads: bool = False


Cell = str | Number


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    legend: str = ""


def _scores(board: Leaderboard) -> Iterator[Table]:
    # Faults that no run has would only widen the table.
    shares = [it.name for it in board.shares if any(_share(row, it.name) for row in board.rows)]
    rows: list[list[Cell]] = []
    for row in board.rows:
        scores = (_score(board, row, metric.name) for metric in board.metrics)
        rates = [*(_share(row, name) for name in shares), *row.outcomes.values()]
        rows.append([row.label, *scores, *map(_percent, rates)])
    header = ["model", *map(_heading, board.metrics), *shares, *board.rows[0].outcomes]
    legend = "95% intervals are in brackets."
    if board.leaders:
        legend += " * leads every other row significantly."
    elif board.tests:
        legend += " No row leads all others significantly."
    yield Table("Scores", header, rows, legend)
    if metrics := [metric for metric in board.metrics if metric.rewards_answers]:
        rows = []
        for row in (each for each in board.rows if each.answered):
            scores = (_number(row.on_answered(metric.name)) for metric in metrics)
            rows.append([row.label, Number(f"{row.answered:,}"), *scores])
        header = ["model", "answered", *map(_heading, metrics)]
        yield Table("Scores on the answered samples alone", header, rows, ON_ANSWERED)


def _settings(board: Leaderboard) -> Iterator[Table]:
    models = [row for row in board.rows if row.role is not Role.BASELINE]
    settings = [row.settings for row in models]
    keys = sorted({key for its in settings for key in its})
    if differing := [key for key in keys if len({its.get(key) for its in settings}) > 1]:
        rows = [
            [row.label, ", ".join(f"{key} {its[key]}" for key in differing if key in its)]
            for row, its in zip(models, settings, strict=True)
        ]
        yield Table("Settings that differ", ["model", "settings"], rows)


def _tests(board: Leaderboard) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for test in board.tests:
        chances = (Number(rounding.p_value(p)) for p in (test.p, test.p_holm))
        verdict = "yes" if test.significant else "no"
        rows.append([test.metric, test.better, test.worse, _number(test.lead), *chances, verdict])
    header = ["metric", "better", "worse", "lead", "p", "Holm's p", "significant"]
    legend = (
        f"Paired by {'patient' if board.patients else 'sample'}. p is under {ALPHA} exactly when "
        "the lead's interval excludes 0. Significance goes by Holm's p, whose family is all pairs "
        "of rows on one metric."
    )
    yield Table("Paired tests", header, rows, legend)


def _effects(board: Leaderboard) -> Iterator[Table]:
    controls = [effect for effect in board.effects if effect.is_control]
    others = [effect for effect in board.effects if not effect.is_control]
    outcomes = list(board.rows[0].outcomes)
    yield Table(
        "The gain from seeing the image",
        ["model", "control", "n", "metric", "with image", "control's", "gain", *outcomes],
        [row for each in controls for row in _effect(board, each, each.condition["control"])],
        "A gain whose interval holds 0 does not show that the model uses the image. The shares "
        "are of the control's replies.",
    )
    yield Table(
        "The effect of each condition",
        ["model", "condition", "n", "metric", "plain", "under it", "drop", *outcomes],
        [row for each in others for row in _effect(board, each, each.name)],
        "A drop above 0 means worse. The shares are of the replies under the condition.",
    )
    mixes = {each.name: each.drops.case_mix for each in others if each.drops.case_mix}
    yield Table(
        "The case mix of unpaired conditions",
        ["condition", "trait", "plain", "under it"],
        [
            [name, trait, *(Number(rounding.trait(each)) for each in both)]
            for name, mix in mixes.items()
            for trait, both in mix.items()
        ],
        "Their samples differ, so a drop mixes the condition with these differences. A blank is "
        "unknown, or suppressed as it tells of too few patients.",
    )


def _effect(board: Leaderboard, effect: Effect, name: str) -> Iterator[list[Cell]]:
    before, after = effect.drops.n
    size = Number(f"{before:,}" if effect.drops.paired else f"{before:,} and {after:,}, unpaired")
    for metric in board.metrics:
        if drop := effect.drops.metrics.get(metric.name):
            values = (_number(Estimate(each)) for each in (drop.baseline, drop.score))
            start: list[Cell] = [effect.plain.label, name, size, metric.name, *values]
            yield [*start, _number(drop.absolute), *map(_percent, effect.other.outcomes.values())]


def _findings(board: Leaderboard) -> Iterator[Table]:
    for table in board.per_finding:
        rows: list[list[Cell]] = []
        for finding, cases in table.cases.items():
            values = (Estimate(it.get(finding) if cases else None) for it in table.values.values())
            count = Number(f"{cases:,} (few)" if cases < FEW_CASES else f"{cases:,}")
            rows.append([finding, count, *map(_number, values)])
        behind = "" if table.measure == table.metric else f" in {table.metric}"
        header = ["finding", "cases", *table.values]
        yield Table(f"By finding: {table.measure}{behind}", header, rows)


def _subgroups(board: Leaderboard) -> Iterator[Table]:
    shown = {name for group in board.subgroups for its in group.scores.values() for name in its}
    if not shown:
        return
    metrics = [metric for metric in board.metrics if metric.name in shown]
    rows: list[list[Cell]] = []
    for group in board.subgroups:
        name = f"{group.trait}: {group.name}"
        if group.n is None:
            rows.append([name, Number("suppressed"), "", "", *[""] * len(metrics)])
        for place, (label, scores) in enumerate(group.scores.items()):
            patients = Number(f"{group.patients:,}" if board.patients else "")
            start: list[Cell] = ["", "", ""] if place else [name, Number(f"{group.n:,}"), patients]
            rows.append([*start, label, *(_number(scores.get(each.name)) for each in metrics)])
    yield Table("By subgroup", ["group", "n", "patients", "model", *map(_heading, metrics)], rows)


SECTIONS: Mapping[str, Callable[[Leaderboard], Iterator[Table]]] = {
    "scores": _scores,
    "settings": _settings,
    "effects": _effects,
    "tests": _tests,
    "findings": _findings,
    "subgroups": _subgroups,
}


def _share(row: Row, metric: str) -> float | None:
    return row.scores[metric].value if metric in row.scores else None


def _heading(metric: Metric) -> str:
    return f"{metric.name} (lower is better)" if metric.higher_is_better is False else metric.name


def _score(board: Leaderboard, row: Row, metric: str) -> Number:
    number = _number(row.scores.get(metric))
    value = f"{number.value} (stored)" if metric in row.stored else number.value
    return Number(value, number.interval, board.leaders.get(metric) == row.label)


def _number(estimate: Estimate | Score | None) -> Number:
    if estimate is None or estimate.value is None:
        return Number("undefined" if estimate else "not scored")
    if estimate.low is None or estimate.high is None:
        return Number(f"{estimate.value:z.3f}")
    low, high = map(rounding.interval_end, (estimate.low, estimate.high))
    return Number(f"{estimate.value:z.3f}", f"[{low}, {high}]")


def _percent(share: float | None) -> Number:
    return Number("unknown" if share is None else rounding.share(share))
