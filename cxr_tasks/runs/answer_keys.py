"""Score replies that were stored without references, against a key that came later."""

from dataclasses import replace
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.runs.run import Run
from cxr_tasks.tasks import questions
from cxr_tasks.tasks.registry import Task


def with_key(run: Run, options: Options, path: Path) -> Run:
    """The run as if `cxr_references` had been named from the start, or `run` if it has no key."""
    if not run.task:
        return run
    if run.is_partial_shard:
        raise SetupError(f"{path} is a shard. Give the key to `cxr-tasks merge`, with all shards.")
    task = Task.named(run.task)
    posed = questions.pose(task, options)
    if posed.release.submit:
        return run
    references = {question.id: question.reference for question in posed.questions}
    samples = [
        replace(sample, reference=references[sample.id])
        for sample in run.samples
        if sample.id in references
    ]
    if not samples:
        raise SetupError(f"{options.references} answers none of the questions in {path}.")
    return replace(
        run,
        samples=samples,
        metrics=task.default_metrics,
        signature=replace(run.signature, benchmark=posed.signature.benchmark),
        counts=posed.counts,
        scores={},
        unscored={},
    )
