"""Sets of terms, such as diagnoses, typed entities or departments, compared as exact strings.

On 0..1, higher is better. Precision, recall and F1 are micro-averages over the distinct terms of
each pair, as in PromptCBLUE and OpenCompass's MedBench.
`terms_exact` is the share of replies with just the reference's terms, and `terms_all_found` the
share with all of them, whatever else they name.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cxr_tasks.core.records import Kind
from cxr_tasks.metrics.core import Array, Mean, Metric, Pair, Rows, quotient
from cxr_tasks.metrics.rows import PlainScorer, precision_of, unanswered, with_answered

_RIGHT, _PREDICTED, _WANTED, _EXACT, _ALL_FOUND = range(5)


def _rows(pairs: Sequence[Pair]) -> Rows:
    faults = Counter(fault for pair in pairs for fault in pair.faults)
    return Rows(with_answered(pairs, list(map(_row, pairs))), faults, (_WANTED, -1))


def _row(pair: Pair) -> list[int]:
    ours, theirs = set(pair.predicted_names or ()), set(pair.reference_names or ())
    return [len(ours & theirs), len(ours), len(theirs), ours == theirs, ours >= theirs]


@dataclass(frozen=True)
class _RightAmong:
    """The right terms over the mean of some columns."""

    columns: tuple[int, ...]

    def __call__(self, sums: Array) -> Array:
        value = quotient(sums[..., _RIGHT], sums[..., self.columns].mean(axis=-1))
        return precision_of(value, sums) if self.columns == (_PREDICTED,) else value

    def cases(self, rows: Array) -> Array:
        wholes: Array = rows[..., self.columns].mean(axis=-1, keepdims=True)
        return wholes + unanswered(rows) if self.columns == (_PREDICTED,) else wholes


def metrics() -> Iterator[Metric]:
    scorer = PlainScorer("terms.1", _rows)
    measures = {"f1": (_PREDICTED, _WANTED), "precision": (_PREDICTED,), "recall": (_WANTED,)}
    for measure, columns in measures.items():
        formula = _RightAmong(columns)
        yield Metric(f"terms_{measure}", scorer, formula, reads=Kind.TERMS, cases=formula.cases)
    yield Metric("terms_exact", scorer, Mean(_EXACT), reads=Kind.TERMS)
    yield Metric("terms_all_found", scorer, Mean(_ALL_FOUND), reads=Kind.TERMS)
