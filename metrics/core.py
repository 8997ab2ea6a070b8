"""The one shape of a metric: a scorer makes a row for each pair, a formula reads their sums."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Facts, Finding, Kind, Outcome
from cxr_tasks.judges.base import Judge
from cxr_tasks.metrics.languages import ENGLISH

Array = NDArray[np.float64]

# Takes summed rows of shape (..., columns) to scores of shape (...), so that one call serves
# the corpus and all of its resamples. NaN stands for "undefined".
Formula = Callable[[Array], Array]

PerLabel = dict[str, dict[str, float | None]]  # None: undefined

ALL_COLUMNS = slice(None)


class UnavailableError(SetupError):
    """A scorer lacks something that it needs, such as its weights."""


@dataclass(frozen=True, slots=True)
class Pair:
    id: str
    prediction: str
    reference: str
    patient: str | None = None
    outcome: Outcome = Outcome.OK
    # A grounded report comes as findings too, and needs no splitting. None: narrative text.
    predicted_findings: tuple[Finding, ...] | None = None
    reference_findings: tuple[Finding, ...] | None = None
    predicted_names: tuple[str, ...] | None = None
    reference_names: tuple[str, ...] | None = None
    faults: tuple[str, ...] = ()
    facts: Facts = field(default_factory=Facts)
    signed: str | None = None  # stands for the reference in the signature, if its text cannot
    as_written: bool = False  # whatever it holds, it is scored as the reference packages would

    @property
    def is_answered(self) -> bool:
        return self.as_written or self.outcome is Outcome.OK

    @property
    def has_reference(self) -> bool:
        """An empty list of names or of findings is a reference, and an empty text is none."""
        parts = self.reference_findings, self.reference_names
        return self.as_written or bool(self.reference.strip()) or parts != (None, None)


@dataclass(frozen=True, slots=True)
class Runtime:
    """What scorers may use."""

    device: str | None = None  # None: a GPU where there is one
    download: bool = True
    judge: Judge | None = None
    accept_failures: str | None = None  # under "all", a judge's failures do not stop a score


@dataclass(frozen=True, slots=True)
class Rows:
    values: Array  # one row for each pair
    notes: Mapping[str, int] = field(default_factory=dict)  # counts that the user must see
    # The columns that a non-answer keeps, as they count it or tell of its reference. Others are 0.
    kept: Sequence[int] | slice = (-1,)
    judge_failures: int = 0  # that the user has accepted

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", {note: n for note, n in self.notes.items() if n})


class Scorer(Hashable, Protocol):
    """Metrics whose scorers are equal share one pass over the pairs."""

    def prepare(self, runtime: Runtime) -> str:
        """Check that scoring can work, and name the variant and weights for the signature."""

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows: ...


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    scorer: Scorer
    formula: Formula
    higher_is_better: bool | None = True
    has_interval: bool = True
    per_label: Callable[[Array], PerLabel] | None = None
    bounds: tuple[float, float] = (0, 1)
    needs: str = ""  # weights, extras or a judge, in a few words
    reads: Kind | None = Kind.TEXT  # None: answers of any kind
    languages: frozenset[str] | None = ENGLISH  # in which it can read a report. None: any
    by_topic: bool = False  # also scored on the questions of each topic
    # Takes rows to the formula's denominators, a column for each part of a macro mean. Needed only
    # for those, and by a formula that gives a number for a row on which it has nothing to count.
    cases: Callable[[Array], Array] | None = None
    is_macro: bool = False  # a mean over findings or classes, however few cases each has
    needs_judge: bool = False  # its scorer asks `Runtime.judge`

    @property
    def rewards_answers(self) -> bool:
        """Whether it says how good the answers are, and so is also given for those alone."""
        return self.reads is not None and self.higher_is_better is not None

    def cases_in(self, rows: Array) -> Array:
        """What each row adds to the evidence. By default one case, if it has a score by itself."""
        if self.cases:
            return self.cases(rows)
        counts = rows.any(axis=1) & np.isfinite(self.formula(rows))
        return np.asarray(counts, dtype=np.float64)[:, None]


@dataclass(frozen=True, slots=True)
class Mean:
    """The formula for the mean of one column, for rows whose last column is 1."""

    column: int

    def __call__(self, sums: Array) -> Array:
        return quotient(sums[..., self.column], sums[..., -1])


@dataclass(frozen=True, slots=True)
class Pooled:
    """The formula for one column over the next."""

    column: int

    def __call__(self, sums: Array) -> Array:
        return quotient(sums[..., self.column], sums[..., self.column + 1])


def scored_rows(scorer: Scorer, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
    """Run a scorer so that a non-answer earns nothing."""
    rows = scorer.rows(list(map(as_scored, pairs)), runtime)
    earned = np.ones(rows.values.shape[1], dtype=bool)
    earned[rows.kept if isinstance(rows.kept, slice) else list(rows.kept)] = False
    is_forfeit = np.outer([not pair.is_answered for pair in pairs], earned)
    return replace(rows, values=np.where(is_forfeit, 0.0, rows.values))


def as_scored(pair: Pair) -> Pair:
    """The pair, without the words of a non-answer."""
    if pair.is_answered:
        return pair
    if pair.outcome is Outcome.UNREADABLE and pair.predicted_names is not None:
        return pair  # it names nothing, but a judge may read what the rules could not
    return replace(pair, prediction="", predicted_findings=pair.predicted_findings and ())


def with_answered(pairs: Sequence[Pair], values: Array) -> Array:
    """Add two last columns, for `share_answered`. A non-answer must keep the very last."""
    return np.column_stack([values, [pair.is_answered for pair in pairs], np.ones(len(pairs))])


def share_answered(sums: Array) -> Array:
    return Mean(-2)(sums)


def unanswered(rows: Array) -> Array:
    return rows[..., -1:] - rows[..., -2:-1]


def precision_of(value: Array, sums: Array) -> Array:
    """A precision, charged for non-answers. Else a model could raise it by its silence."""
    share = share_answered(sums)
    return np.where(share == 0, 0.0, value * share)


def numbered_id(place: int) -> str:
    """An id for a pair that has none. Such ids sort as their numbers do."""
    return f"{place:09}"


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, and 0 where the denominator is 0, for a definition that says so."""
    defined = denominator != 0
    return np.where(defined, numerator / np.where(defined, denominator, 1), 0.0)


def quotient(numerator: Array, denominator: Array) -> Array:
    """The quotient, which is undefined where the denominator is 0."""
    return np.where(denominator != 0, ratio(numerator, denominator), np.nan)
