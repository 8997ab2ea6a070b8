"""What a comparison holds. Every table and page is drawn from these records."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from cxr_tasks.core.notes import Note
from cxr_tasks.metrics.compute import Measured, Score
from cxr_tasks.metrics.core import Metric
from cxr_tasks.metrics.intervals import ALPHA, Estimate
from cxr_tasks.runs.run import BASELINE_BACKEND, IMPORTED_BACKEND, Run


class Role(StrEnum):
    MODEL = "model"
    BASELINE = "baseline"
    IMPORTED = "imported"  # predictions made elsewhere, with an unknown prompt

    @classmethod
    def of(cls, run: Run) -> "Role":
        backend = run.model.get("backend")
        if backend == BASELINE_BACKEND:
            return cls.BASELINE
        return cls.MODEL if run.model and backend != IMPORTED_BACKEND else cls.IMPORTED


@dataclass(frozen=True)
class Row:
    """One run, cut to the samples on which it is compared."""

    label: str  # unique among a leaderboard's rows
    role: Role
    file: Path | None  # None: a baseline made for this comparison, or withheld
    run: Run  # its samples have their answers
    measured: Measured  # its pairs are in the order of their ids
    scores: Mapping[str, Score]  # a metric that failed is absent
    stored: frozenset[str]  # the scores that are copied from the record, and so untested
    outcomes: Mapping[str, float | None]  # the shares empty, refused, unreadable and cut_off
    answered: int | None  # how many samples are, if only some are

    @property
    def settings(self) -> dict[str, str]:
        """What may differ between the rows of a leaderboard."""
        prompt = self.role is not Role.BASELINE and self.run.signature.condition.get("prompt")
        return {**self.run.signature.adapter, **({"prompt": prompt} if prompt else {})}

    def on_answered(self, metric: str) -> Score | None:
        return self.scores[metric].answered if metric in self.scores else None


@dataclass(frozen=True, slots=True)
class PairedTest:
    metric: str
    better: str  # the label of the row with the better value
    worse: str
    lead: Estimate  # never below 0, also where lower is better
    p: float
    p_holm: float  # corrected over all pairs of the leaderboard's rows on this metric

    @property
    def significant(self) -> bool:
        return self.p_holm < ALPHA


@dataclass(frozen=True, slots=True)
class PerFinding:
    """The values of each finding, or each topic of a question, behind a metric."""

    metric: str
    measure: str  # f1, precision, recall, or the metric's own name
    cases: Mapping[str, int]  # in the references
    values: Mapping[str, Mapping[str, float | None]]  # by row's label, then by finding


@dataclass(frozen=True, slots=True)
class Subgroup:
    """The scores on one kind of patient or image. A suppressed group has no counts or scores."""

    trait: str  # such as sex
    name: str  # such as female
    n: int | None = None
    patients: int | None = None
    scores: Mapping[str, Mapping[str, Estimate]] = field(default_factory=dict)  # by label, metric


@dataclass(frozen=True, slots=True)
class Drop:
    """How far one score falls. Above 0 means worse, also where lower is better."""

    baseline: float
    score: float
    absolute: Estimate
    relative: Estimate  # as a share of the baseline


@dataclass(frozen=True)
class Drops:
    """How far each score falls between two runs."""

    paired: bool
    n: tuple[int, int]
    metrics: Mapping[str, Drop]
    case_mix: Mapping[str, tuple[float | None, float | None]]  # empty where it is the same


@dataclass(frozen=True)
class Effect:
    """One model under a condition, against its nearest plainer run. A drop above 0 means worse."""

    plain: Row  # has the label of its row on the leaderboard
    other: Row
    condition: Mapping[str, str]  # what differs, such as {"control": "blank"}
    drops: Drops
    notes: tuple[Note, ...]  # on the pairing

    @property
    def name(self) -> str:
        return condition_name(self.condition)

    @property
    def is_control(self) -> bool:
        """Whether only a control differs, so that the drop is the gain from seeing the image."""
        return self.condition.keys() == {"control"}


@dataclass(frozen=True)
class Leaderboard:
    """The runs of one benchmark. All rows have the same samples."""

    title: str
    benchmark: Mapping[str, str]  # the part of the signature that its rows share
    condition: Mapping[str, str]  # empty unless all rows ran under one
    n: int
    patients: int | None  # None: unknown, so each sample is resampled by itself
    metrics: tuple[Metric, ...]
    shares: tuple[Metric, ...]  # stand beside the outcomes, untested
    rows: tuple[Row, ...]  # the best on the first metric comes first
    tests: tuple[PairedTest, ...]
    leaders: Mapping[str, str]  # by metric, the label of a row that significantly leads all others
    per_finding: tuple[PerFinding, ...]
    subgroups: tuple[Subgroup, ...]
    effects: tuple[Effect, ...]
    notes: tuple[Note, ...] = ()
    methods: str = ""

    @property
    def all_rows(self) -> list[Row]:
        """The ranked rows, and those under a condition."""
        return [*self.rows, *(effect.other for effect in self.effects)]


def condition_name(condition: Mapping[str, str]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in condition.items())


def scorers_of(metric: str, rows: Iterable[Row]) -> list[str]:
    """List the scorers behind a metric. Only stored scores can come from more than one."""
    signatures = (row.scores[metric].signature_parts for row in rows if metric in row.scores)
    return sorted({each.benchmark.get("scorer", "") for each in signatures} - {""})


@dataclass(frozen=True)
class Comparison:
    """All that `cxr-tasks compare` found."""

    boards: tuple[Leaderboard, ...]
    notes: tuple[Note, ...]  # files passed over, and why the leaderboards are apart
    resamples: int
    least_patients: int  # smaller groups are suppressed
    aggregates_only: bool = False  # it has been redacted

    @property
    def rows(self) -> list[Row]:
        return [row for board in self.boards for row in board.all_rows]
