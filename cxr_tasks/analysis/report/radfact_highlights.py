"""Highlight each phrase as RadFact judged it, from the cache that scoring has filled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cxr_tasks.analysis.report.highlights import Highlight, Highlighted, Line
from cxr_tasks.core.errors import SetupError
from cxr_tasks.judges.base import Judge, Query, Replies
from cxr_tasks.metrics.compute import Measured
from cxr_tasks.metrics.radfact.assessment import Assessment, JudgedPhrase, Spatial, assess
from cxr_tasks.metrics.radfact.scores import RadFact, rows_of

_PLACES = {Spatial.ENTAILED: "box in place", Spatial.NOT_ENTAILED: "box not borne out"}


@dataclass(frozen=True)
class _CacheOnly:
    """A judge that is never asked: a new verdict might not be the one that was scored."""

    judge: Judge

    def prepare(self, trial: Query) -> str:
        return self.judge.prepare(trial)

    def answer(self, queries: Sequence[Query]) -> Replies:
        yield from ((place, None) for place in range(len(queries)))

    def release(self) -> None:
        pass


def with_radfact(
    by_pair: list[Highlighted], measured: Measured, legend: str
) -> tuple[list[Highlighted], str]:
    """Return the highlights and the legend by RadFact, if it was scored, and else those given."""
    for metric in measured.plan.variants:
        if isinstance(metric.scorer, RadFact) and metric.scorer in measured.rows:
            if not (assessments := _recalled(measured, metric.scorer)):
                return by_pair, f"The verdicts behind {metric.name} are no longer cached. {legend}"
            return list(map(_judged, by_pair, assessments)), (
                f"Phrases are marked by the verdicts behind {metric.name}: whether the other "
                "report entails them. Missed and invented findings are by the rule labeller, which "
                "can err."
            )
    return by_pair, legend


def _recalled(measured: Measured, scorer: RadFact) -> list[Assessment] | None:
    """One for each pair. None unless they give the very rows behind the score."""
    runtime = measured.plan.runtime
    runtime = replace(
        runtime, judge=runtime.judge and _CacheOnly(runtime.judge), accept_failures="all"
    )
    try:
        assessments = assess(measured.pairs, scorer.checker, runtime)
    except SetupError:
        return None
    answered = [pair.is_answered for pair in measured.pairs]  # the others' rows were cleared
    again, scored = rows_of(assessments).values, measured.rows[scorer].values
    return assessments if np.array_equal(again[answered], scored[answered]) else None


def _judged(highlighted: Highlighted, assessment: Assessment) -> Highlighted:
    def lines(shown: Sequence[Line], phrases: Sequence[JudgedPhrase]) -> list[Line]:
        if assessment.failed_splits:
            return [Line(line.text, Highlight.NO_VERDICT, boxes=line.boxes) for line in shown]
        return list(map(_line, phrases))

    reply = lines(highlighted.reply, assessment.prediction)
    reference = lines(highlighted.reference, assessment.reference)
    return replace(highlighted, reply=reply, reference=reference)


def _line(phrase: JudgedPhrase) -> Line:
    mark = Highlight.ENTAILED if phrase.entailed else Highlight.NOT_ENTAILED
    tags = (_PLACES[phrase.spatial],) if phrase.boxes else ()
    return Line(phrase.text, Highlight.NO_VERDICT if phrase.failed else mark, tags, phrase.boxes)
