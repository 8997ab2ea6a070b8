"""Say whether tasks can run: their data, the count after each filter, weights and judge."""

import argparse
import fnmatch
import functools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from cxr_tasks.cli.arguments import add_metadata, add_metrics, options_from
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options

if TYPE_CHECKING:
    from cxr_tasks.tasks.questions import Releases
    from cxr_tasks.tasks.registry import Task

EXAMPLES = """
  cxr-tasks check cxr_findings cxr_findings_openi_r2gen --metrics radeval
  cxr-tasks check cxr_findings_custom --metadata cxr_manifest=studies.csv"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="+", metavar="TASK", help="tasks, groups or wildcards")
    add_metrics(parser, "the task's")
    add_metadata(parser)


def run(arguments: argparse.Namespace) -> int:
    report(arguments, download=False)
    return 0


def report(arguments: argparse.Namespace, *, download: bool) -> None:
    """Print every problem of every task, and only then raise."""
    from cxr_tasks.tasks import registry

    unready = []
    parts = (functools.partial(_data, releases={}), _scorers, _records)
    for task in [task for name in _matching(arguments.tasks) for task in registry.expanded(name)]:
        options = options_from(arguments, task)
        print(f"{task.name} (version {task.version})")
        passed = [_passes(part, task, options, download) for part in parts]
        if not all(passed):
            unready.append(task.name)
    if unready:
        raise SetupError(f"Not ready: {', '.join(unready)}.")


def _matching(names: Sequence[str]) -> Iterator[str]:
    """Commas and wildcards work as in `lm_eval --tasks`."""
    from cxr_tasks.tasks import registry

    for name in ",".join(names).split(","):
        yield from fnmatch.filter(registry.names(), name) or [name]


def _passes(
    part: Callable[["Task", Options, bool], None], task: "Task", options: Options, download: bool
) -> bool:
    try:
        part(task, options, download)
    except SetupError as error:
        _say("PROBLEM", str(error))
        return False
    return True


def _data(task: "Task", options: Options, download: bool, releases: "Releases") -> None:
    from cxr_tasks.tasks import presentation, questions

    question_set = questions.for_task(task, options, download=download, releases=releases)
    counts = (f"{count:>7,} {what}" for what, count in question_set.counts.items())
    _say("data", "\n".join([str(question_set.release.source), *counts]))
    if question_set.release.submit:
        _say("answers", "withheld: a run writes a file to submit, and prints no score")
    if sizes := questions.check_images(question_set.questions):
        most = max(len(question.images) for question in question_set.questions)
        _say("images", f"{len(sizes):,}, all readable{f'; up to {most} at once' * (most > 1)}")
    presentation.for_task(task, options, question_set.questions).samples(
        question_set.questions, sizes
    )


def _scorers(task: "Task", options: Options, download: bool) -> None:
    from cxr_tasks.runs import scoring

    options = scoring.narrowed(options, task.parser, task.name)
    plan = scoring.plan(
        task.default_metrics,
        options,
        task.parser,
        download=download,
        strict=False,
        dataset=task.dataset,
    )
    _say("metrics", ", ".join(metric.name for metric in plan.variants))
    for reason, names in scoring.by_reason(plan.left_out).items():
        _say("lacking", f"{', '.join(names)}\n{reason}")
    if named := [name for name in plan.left_out if name in (options.metrics or ())]:
        raise SetupError(f"A run would stop, because it names {', '.join(named)}.")
    if download and plan.left_out:
        raise SetupError("Not all that the metrics need could be fetched.")


def _records(task: "Task", options: Options, download: bool) -> None:
    from cxr_tasks.runs import record

    _say("records", str(record.folder_for(task.name, options.records)))


def _say(topic: str, text: str) -> None:
    print(f"  {topic:<9}{textwrap.indent(text, ' ' * 11).lstrip()}", flush=True)
