"""RadFact's verdict on each phrase, recalled from the cache that scoring has filled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cxr_tasks.analysis.report.lines import Line, Mark, Reading
from cxr_tasks.core.errors import SetupError
from cxr_tasks.judges.base import Judge, Query, Replies
from cxr_tasks.metrics.compute import Measured
from cxr_tasks.metrics.core import Metric
from cxr_tasks.metrics.radfact.assessment import Assessment, JudgedPhrase, Spatial, assess
from cxr_tasks.metrics.radfact.scores import RadFact, rows_of

_PLACES = {Spatial.ENTAILED: "box in place", Spatial.NOT_ENTAILED: "box not borne out"}


@dataclass(frozen=True)
class _Silent:
    """A judge that is never asked: a new verdict might not be the one that was scored."""

    judge: Judge

    def prepare(self, trial: Query) -> str:
        return self.judge.prepare(trial)

    def answer(self, queries: Sequence[Query]) -> Replies:
        yield from ((place, None) for place in range(len(queries)))

    def release(self) -> None:
        pass


def radfact_in(measured: Measured) -> Metric | None:
    scored = (metric for metric in measured.plan.variants if metric.scorer in measured.rows)
    return next((metric for metric in scored if isinstance(metric.scorer, RadFact)), None)


def recalled(measured: Measured, metric: Metric) -> list[Assessment] | None:
    """One for each pair. None unless they give the very rows behind the metric's score."""
    assert isinstance(metric.scorer, RadFact)
    runtime = measured.plan.runtime
    runtime = replace(
        runtime, judge=runtime.judge and _Silent(runtime.judge), accept_failures="all"
    )
    try:
        assessments = assess(measured.pairs, metric.scorer.checker, runtime)
    except SetupError:
        return None
    answered = [pair.is_answered for pair in measured.pairs]  # the others' rows were cleared
    again, scored = rows_of(assessments).values, measured.rows[metric.scorer].values
    are_scored = np.array_equal(again[answered], scored[answered])
    return assessments if are_scored else None


def judged(reading: Reading, assessment: Assessment) -> Reading:
    if assessment.failed_splits:
        reply, reference = (
            [Line(line.text, Mark.NO_VERDICT, boxes=line.boxes) for line in side]
            for side in (reading.reply, reading.reference)
        )
    else:
        reply, reference = (
            list(map(_line, side)) for side in (assessment.prediction, assessment.reference)
        )
    return replace(reading, reply=reply, reference=reference)


def _line(phrase: JudgedPhrase) -> Line:
    mark = Mark.ENTAILED if phrase.entailed else Mark.NOT_ENTAILED
    tags = (_PLACES[phrase.spatial],) if phrase.boxes else ()
    return Line(phrase.text, Mark.NO_VERDICT if phrase.failed else mark, tags, phrase.boxes)
