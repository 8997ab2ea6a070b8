"""Make a run record of a task from another program's predictions."""

import argparse
import logging
import shlex
from pathlib import Path

from cxr_tasks.cli.arguments import add_metadata, options_from
from cxr_tasks.cli.outputs import check_output, keep_replies
from cxr_tasks.core.errors import SetupError

logger = logging.getLogger(__name__)

EXAMPLES = """
  cxr-tasks import cxr_findings_openi_r2gen test_result.json --model R2GenGPT
  cxr-tasks import cxr_findings_mimic predictions.csv --model mine --missing empty
  cxr-tasks import cxr_locate_nih boxes.jsonl --model mine --boxes qwen2.5-vl --inputs own"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", metavar="TASK")
    forms = "a table with id and prediction, or R2GenGPT's or ReXrank's JSON"
    add("file", type=Path, metavar="FILE", help=forms)
    add("--model", required=True, metavar="NAME", help="its name in tables")
    add(
        "--missing",
        choices=("stop", "empty", "skip"),
        default="stop",
        help="for questions with no prediction: stop, score an empty reply, or leave them out",
    )
    add(
        "--duplicates",
        choices=("stop", "first"),
        default="stop",
        help="for questions with different predictions: stop, or keep the first",
    )
    add(
        "--inputs",
        choices=("own", "exported"),
        help="whether the model was given the dataset's own files, or `cxr-tasks export inputs`",
    )
    add("--boxes", metavar="DIALECT", help="how the model writes boxes")
    add("--id-column", metavar="NAME", help="the column of ids")
    add("--prediction-column", metavar="NAME", help="the column of predictions")
    add("--output", type=Path, metavar="FILE", help="the record (default: beside those of lm_eval)")
    add_metadata(parser)


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.runs import pairs, record
    from cxr_tasks.runs.exchange import importing
    from cxr_tasks.tasks.registry import Task

    task = Task.named(arguments.task)
    options = options_from(arguments, task)
    if not arguments.model.strip():
        raise SetupError("--model needs a name.")
    if arguments.output:
        check_output(arguments.output, arguments.file)
    settings = importing.ImportSettings(
        arguments.model.strip(),
        arguments.missing,
        arguments.duplicates,
        arguments.inputs,
        arguments.id_column,
        arguments.prediction_column,
    )
    made, release = importing.run_from(arguments.file, task, options, settings)
    path = arguments.output or record.folder_for(task.name, options.records) / record.new_name(made)
    keep_replies(path, made)
    record.write(made, path)
    step = f"To score them: {shlex.join(['cxr-tasks', 'score', str(path), '--save'])}"
    if release.submit:
        answers = {pair.id: answer for answer, pair in pairs.answered(made)}
        file = release.submit(answers, path.with_name(f"{path.stem}-submission"))
        step = f"Its publisher withholds the answers, so upload {file}"
    logger.info("Imported %s replies to %s. %s", f"{len(made.samples):,}", task.name, step)
    print(path)
    return 0
