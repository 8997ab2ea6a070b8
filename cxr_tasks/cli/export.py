"""Write a task's inputs, a run's predictions in ReXrank's form, or only aggregate scores."""

import argparse
import json
import logging
from collections.abc import Iterable
from pathlib import Path

from cxr_tasks.cli.arguments import add_metadata, options_from
from cxr_tasks.cli.outputs import check_output, keep_replies
from cxr_tasks.files import private
from cxr_tasks.privacy import restricted

logger = logging.getLogger(__name__)

EXAMPLES = """
  cxr-tasks export inputs cxr_findings --output inputs.jsonl --images images/
  cxr-tasks export inputs cxr_findings --format rexrank --output test.json
  cxr-tasks export predictions record.jsonl --into ReXRank_IUXray_test.json --output mine.json
  cxr-tasks export aggregates first.jsonl second.jsonl --output scores.json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="what", required=True, metavar="WHAT")
    inputs = kinds.add_parser("inputs", help="a task's prompts, images and context")
    add = inputs.add_argument
    add("task", metavar="TASK")
    add("--format", choices=("jsonl", "rexrank"), default="jsonl", help="default: jsonl")
    add("--images", type=Path, metavar="FOLDER", help="save the pixels that lm_eval would send")
    add("--model", default="", metavar="NAME", help="the model, whose name tells its box dialect")
    add("--boxes", metavar="DIALECT", help="how the model writes boxes")
    add_metadata(inputs)
    predictions = kinds.add_parser("predictions", help="a run's reports, in ReXrank's form")
    predictions.add_argument("record", type=Path, metavar="RECORD")
    predictions.add_argument(
        "--into", type=Path, metavar="TEST.json", help="fill in a copy of ReXrank's own test file"
    )
    aggregates = kinds.add_parser("aggregates", help="scores, with no id, text or small group")
    aggregates.add_argument("records", type=Path, nargs="+", metavar="RECORD")
    for each in (inputs, predictions):
        each.add_argument("--with-references", action="store_true", help="add the references")
    for each in (inputs, predictions, aggregates):
        each.add_argument("--output", type=Path, required=True, metavar="FILE")


def run(arguments: argparse.Namespace) -> int:
    export = {"inputs": _inputs, "predictions": _predictions, "aggregates": _aggregates}
    export[arguments.what](arguments)
    return 0


def _inputs(arguments: argparse.Namespace) -> None:
    from cxr_tasks.runs.exchange import inputs, rexrank
    from cxr_tasks.tasks.registry import Task

    task = Task.named(arguments.task)
    options = options_from(arguments, task)
    check_output(arguments.output, options.manifest)
    keep_replies(arguments.output)
    if arguments.format == "rexrank":
        rexrank.check_task(task.name, task.protocol.parser, has_images=task.protocol.has_images)
    gathered = inputs.gather(task, options, arguments.model, arguments.images)
    if arguments.format == "rexrank":
        entries, root = rexrank.of_inputs(gathered, with_references=arguments.with_references)
        _write(arguments.output, [entries], indent=2)
        logger.info("Its image paths start from %s", root)
    else:
        _write(arguments.output, inputs.lines(gathered, with_references=arguments.with_references))
    _tell(len(gathered.samples), "inputs", arguments.output, task.dataset)


def _predictions(arguments: argparse.Namespace) -> None:
    from cxr_tasks.runs import record
    from cxr_tasks.runs.exchange import rexrank

    check_output(arguments.output, arguments.record, arguments.into)
    stored = record.read(arguments.record)
    entries = rexrank.of_predictions(stored, with_references=arguments.with_references)
    if arguments.into:
        entries = rexrank.filled(arguments.into, entries)
    keep_replies(arguments.output, {key: it["model_prediction"] for key, it in entries.items()})
    _write(arguments.output, [entries], indent=2)
    _tell(len(entries), "predictions", arguments.output, stored.dataset)


def _aggregates(arguments: argparse.Namespace) -> None:
    from cxr_tasks.runs import record
    from cxr_tasks.runs.exchange import aggregates

    check_output(arguments.output, *arguments.records)
    keep_replies(arguments.output)
    runs = [aggregates.of_run(record.read(path), path) for path in arguments.records]
    heading = {"kind": aggregates.KIND, "format": aggregates.FORMAT}
    _write(arguments.output, [heading | {"runs": runs}], indent=2)
    logger.info("Wrote the aggregates to %s", arguments.output)


def _write(path: Path, documents: Iterable[object], indent: int | None = None) -> None:
    """In ASCII, because the programs that read it open it in whatever encoding they have."""
    with private.writing(path) as file:
        file.writelines(f"{json.dumps(each, indent=indent)}\n" for each in documents)


def _tell(count: int, what: str, path: Path, dataset: str | None) -> None:
    logger.info("Wrote %s %s to %s", f"{count:,}", what, path)
    if restricted.is_restricted(dataset):
        logger.warning("It holds restricted data. Pass it on only as the dataset's terms allow.")
