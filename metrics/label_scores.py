"""Precision, recall and F1 of the findings that a labeller reads from prediction and reference.

On 0..1, higher is better. A finding with a denominator of 0 counts as 0 in the macro mean, as in
every paper's scikit-learn, so perfect reports score below 1 on a set that lacks a finding.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from cxr_tasks.metrics.core import Array, Metric, Pair, PerLabel, Rows, Runtime, quotient, ratio
from cxr_tasks.metrics.labellers import LABELLERS, label_all
from cxr_tasks.metrics.rows import precision_of, unanswered, with_answered
from cxr_tasks.text.labels import COMPETITION_FINDINGS, FINDINGS, Label

# What counts as present, by the suffix of the metric's name.
_POLICIES = {"": (Label.POSITIVE, Label.UNCERTAIN), "_uneg": (Label.POSITIVE,)}
_SETS = (FINDINGS, COMPETITION_FINDINGS)
_ROW = (len(_POLICIES), 3, len(FINDINGS))
_WIDTH = math.prod(_ROW)
_OF_THE_REFERENCE = np.arange(_WIDTH).reshape(_ROW)[:, 2].ravel().tolist()


@dataclass(frozen=True)
class _LabelCounts:
    """A row holds, for each policy, which findings are in both, the prediction, the reference.

    Then, for each policy and set of findings, whether it is a non-answer with nothing to miss.
    That counts as one false positive in F1, or it would pass for a right "none of these".
    """

    labeller: str

    def prepare(self, runtime: Runtime) -> str:
        return LABELLERS[self.labeller].prepare(runtime)

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        texts = [pair.prediction for pair in pairs] + [pair.reference for pair in pairs]
        labelled = label_all(LABELLERS[self.labeller], texts, runtime)
        labels = np.array([result.labels for result in labelled], dtype=np.int8)
        columns, blanks = [], []
        is_silent = np.array([[not pair.is_answered] for pair in pairs])
        for present in _POLICIES.values():
            predicted, true = np.split(np.isin(labels, present), 2)
            columns += [predicted & true, predicted, true]
            blanks += [is_silent & ~true[:, _places(it)].any(axis=1, keepdims=True) for it in _SETS]
        cut = sum(result.truncated for result in labelled)
        notes = {"texts cut at the labeller's length limit": cut}
        kept = [*_OF_THE_REFERENCE, *range(_WIDTH, _WIDTH + len(blanks)), -1]
        return Rows(with_answered(pairs, np.hstack([*columns, *blanks])), notes, kept)


@dataclass(frozen=True)
class _Micro:
    """The formula for one measure, over the counts of all findings together."""

    measure: str
    findings: tuple[str, ...]
    policy: int

    def __call__(self, sums: Array) -> Array:
        value = self._value(self._counts(sums)[..., 0, :], self._wholes(sums))
        return precision_of(value, sums) if self.measure == "precision" else value

    def _value(self, right: Array, wholes: Array) -> Array:
        return quotient(right.sum(axis=-1), wholes.sum(axis=-1))

    def per_label(self, sums: Array) -> PerLabel:
        counts = self._counts(sums)
        names = ("precision", "recall", "f1")
        measures = {name: quotient(counts[0], _denominator(name, counts)) for name in names}
        return {
            finding: {
                name: None if math.isnan(values[place]) else float(values[place])
                for name, values in measures.items()
            }
            | {"predicted": int(counts[1, place]), "support": int(counts[2, place])}
            for place, finding in enumerate(self.findings)
        }

    def cases(self, rows: Array) -> Array:
        wholes: Array = self._wholes(rows).sum(axis=-1, keepdims=True)
        return wholes + unanswered(rows) if self.measure == "precision" else wholes

    def _wholes(self, sums: Array) -> Array:
        """Each finding's denominator."""
        wholes = _denominator(self.measure, self._counts(sums))
        blanks = sums[..., _WIDTH + self.policy * len(_SETS) + _SETS.index(self.findings), None]
        return wholes + blanks / (2 * len(self.findings)) if self.measure == "f1" else wholes

    def _counts(self, sums: Array) -> Array:
        counts = sums[..., :_WIDTH].reshape(*sums.shape[:-1], *_ROW)
        return counts[..., self.policy, :, :][..., _places(self.findings)]


class _Macro(_Micro):
    """The formula for the mean of one measure over the findings."""

    def _value(self, right: Array, wholes: Array) -> Array:
        return np.where(wholes.any(axis=-1), ratio(right, wholes).mean(axis=-1), np.nan)

    def cases(self, rows: Array) -> Array:
        return self._wholes(rows)


def _places(findings: Sequence[str]) -> list[int]:
    return [FINDINGS.index(finding) for finding in findings]


def _denominator(name: str, counts: Array) -> Array:
    predicted, true = counts[..., 1, :], counts[..., 2, :]
    if name == "f1":
        return (predicted + true) / 2
    return predicted if name == "precision" else true


def metrics() -> Iterator[Metric]:
    for labeller, (policy, suffix), findings, average, measure in product(
        LABELLERS,
        enumerate(_POLICIES),
        _SETS,
        ("macro", "micro"),
        ("f1", "precision", "recall"),
    ):
        formula = (_Macro if average == "macro" else _Micro)(measure, findings, policy)
        name = f"{labeller}_{measure}_{average}{len(findings)}{suffix}"
        yield Metric(
            name,
            _LabelCounts(labeller),
            formula,
            per_label=formula.per_label,
            needs=LABELLERS[labeller].needs,
            cases=formula.cases,
            is_macro=average == "macro",
        )
