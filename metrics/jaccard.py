"""The Jaccard index of the predicted and the true set of findings, on 0..1, as in CX-Mind.

Two empty sets score 1. An empty, refused or unreadable reply scores 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cxr_tasks.core.records import Kind, Outcome
from cxr_tasks.core.vocabulary import HARDWARE, broader_than
from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows, Runtime
from cxr_tasks.metrics.labellers import names_llm
from cxr_tasks.metrics.rows import ALL_COLUMNS, PlainScorer, mean_rows
from cxr_tasks.text.finding_names import standardised

_IDENTITY = "jaccard.1"

Predicted = Sequence[str] | None  # None: the reply gives no set


def _by_rules(pairs: Sequence[Pair]) -> Rows:
    said = [pair.predicted_names if pair.outcome is Outcome.OK else None for pair in pairs]
    return _rows(pairs, said, {})


@dataclass(frozen=True)
class _ByJudge:
    def prepare(self, runtime: Runtime) -> str:
        return f"{_IDENTITY}@{names_llm.prepare(runtime)}"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        texts = [pair.prediction for pair in pairs if _is_for_judge(pair)]
        judged = names_llm.judged_names(texts, runtime)
        failures = sum(text not in judged for text in texts)
        unanswered = sum(judged.get(text, ()) is None for text in texts)
        notes = {
            "judge failures, scored 0": failures,
            "replies in which the judge finds no answer": unanswered,
            "replies cut for the judge": sum(len(text) > names_llm.LONGEST for text in texts),
        }
        said = [judged.get(pair.prediction) if _is_for_judge(pair) else None for pair in pairs]
        return replace(_rows(pairs, said, notes), judge_failures=failures)


def _is_for_judge(pair: Pair) -> bool:
    return pair.outcome in (Outcome.OK, Outcome.UNREADABLE)


def overlap(predicted: Iterable[str], true: Iterable[str], known: Iterable[str]) -> tuple[int, int]:
    """Count the intersection and the union. With nothing `known`, every name counts.

    Otherwise see `_counted_as`. A name that both sets hold takes its broader ones with it, so as to
    count once. A reply that names a disease, counted or not, is never the empty set.
    """
    ours, theirs, counted = set(predicted), set(true), set(known)
    if counted:
        diseases = ours - HARDWARE
        ours = {its for name in ours if (its := _counted_as(name, counted, theirs))}
        if diseases and not ours and not theirs:
            return 0, len(diseases)
        implied = {wider for name in ours & theirs for wider in broader_than(name)}
        ours, theirs = ours - implied, theirs - implied
    return len(ours & theirs), len(ours | theirs)


def _counted_as(name: str, known: set[str], true: set[str]) -> str | None:
    """The name or the nearest broader one that is labelled; None if the labels cannot judge it."""
    labelled = known | true
    return next((each for each in (name, *broader_than(name)) if each in labelled), None)


def _rows(pairs: Sequence[Pair], said: Sequence[Predicted], notes: dict[str, int]) -> Rows:
    rows, uncounted = [], 0
    for pair, names in zip(pairs, said, strict=True):
        known, true = standardised(pair.facts.options), pair.reference_names or ()
        shared, either = (0, 1) if names is None else overlap(names, true, known)
        rows.append((shared / either if either else 1, 2 * shared > either or not either))
        if known:
            uncounted += sum(not _counted_as(name, {*known}, {*true}) for name in names or ())
    notes = {**notes, "predicted names that the labels neither bear out nor deny": uncounted}
    return mean_rows(rows, notes, ALL_COLUMNS)


def metrics() -> Iterator[Metric]:
    on_lists = partial(Metric, reads=Kind.FINDINGS)
    judged = partial(on_lists, needs="an LLM judge (cxr_judge)", needs_judge=True)
    yield on_lists("jaccard", PlainScorer(_IDENTITY, _by_rules), Mean(0))
    yield on_lists("jaccard_acc", PlainScorer(_IDENTITY, _by_rules), Mean(1))
    yield judged("jaccard_llm", _ByJudge(), Mean(0))
    yield judged("jaccard_llm_acc", _ByJudge(), Mean(1))
