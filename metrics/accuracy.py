"""Scores of closed questions, on 0..1. A reply that chooses no option is wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from cxr_tasks.core.records import Kind
from cxr_tasks.metrics.core import Array, Mean, Metric, Pair, Rows, Runtime, quotient, ratio

_WORDS = ("yes", "no")
_MOST_CLASSES = 100  # beyond that the answers are no classes, and their rows would fill the memory


@dataclass(frozen=True)
class _Accuracy:
    def prepare(self, runtime: Runtime) -> str:
        return "accuracy.1"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        rows = [(_is_right(pair), _chance(pair), not _chance(pair), True) for pair in pairs]
        return Rows(np.array(rows, dtype=np.float64), kept=slice(1, None))


@dataclass(frozen=True)
class _ByClass:
    """For each class, a column of right replies and one of questions."""

    def prepare(self, runtime: Runtime) -> str:
        return "accuracy.1"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        classes, places = np.unique([_class_of(pair) for pair in pairs], return_inverse=True)
        if len(classes) > _MOST_CLASSES:
            notes = {"different right answers, too many for accuracy_macro": len(classes)}
            return Rows(np.zeros((len(pairs), 2)), notes)
        values = np.zeros((len(pairs), len(classes), 2))
        values[np.arange(len(pairs)), places] = [(_is_right(pair), 1) for pair in pairs]
        return Rows(values.reshape(len(pairs), -1), kept=slice(1, None, 2))


def _is_right(pair: Pair) -> bool:
    is_its_word = pair.reference in _WORDS and pair.reference in (pair.predicted_names or ())
    return pair.prediction == pair.reference or is_its_word


def _chance(pair: Pair) -> float:
    """0 where it is unknown, as it is for a question with several right letters."""
    if pair.reference in _WORDS:
        return 1 / len(_WORDS)
    options = pair.facts.options
    return 1 / len(options) if options and len(pair.reference) == 1 else 0


def _class_of(pair: Pair) -> str:
    """The right option's text, because its letter changes from question to question."""
    texts = dict(zip(ascii_uppercase, pair.facts.options, strict=False))
    return texts.get(pair.reference, pair.reference).casefold()


def _mean_chance(sums: Array) -> Array:
    return np.where(sums[..., 2] > 0, np.nan, Mean(1)(sums))


def _macro(sums: Array) -> Array:
    right, asked = sums[..., 0::2], sums[..., 1::2]
    classes = (asked > 0).sum(axis=-1).astype(np.float64)
    return quotient(ratio(right, asked).sum(axis=-1), classes)


def _asked(rows: Array) -> Array:
    """The questions of each class that has any, as only those are in the mean."""
    asked = rows[:, 1::2]
    return asked[:, asked.any(axis=0)]


def metrics() -> Iterator[Metric]:
    yield Metric("accuracy", _Accuracy(), Mean(0), reads=Kind.CHOICE, by_topic=True)
    yield Metric(
        "accuracy_chance", _Accuracy(), _mean_chance, None, has_interval=False, reads=Kind.CHOICE
    )
    yield Metric(
        "accuracy_macro",
        _ByClass(),
        _macro,
        reads=Kind.CHOICE,
        by_topic=True,
        cases=_asked,
        is_macro=True,
    )
