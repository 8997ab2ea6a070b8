"""Run many models on many tasks, skipping what is done."""

import argparse
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.options import Options

if TYPE_CHECKING:
    from cxr_tasks.sweeps.preflight import Preflight
    from cxr_tasks.sweeps.sweep import Shard, Sweep

logger = logging.getLogger(__name__)

EXAMPLES = """
  cxr-tasks run sweep.yaml --dry-run
  cxr-tasks run sweep.yaml
  cxr-tasks run sweep.yaml --models medgemma,cx-mind
  cxr-tasks run sweep.yaml --shard slurm    # in each job of sbatch --array=0-7"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweep", type=Path, metavar="SWEEP.yaml")
    parser.add_argument(
        "--dry-run", action="store_true", help="check everything, and print the lm_eval commands"
    )
    parser.add_argument(
        "--shard", metavar="I/N", help="one share of the questions: 0/3, 1/3 or 2/3; or slurm"
    )
    add_models(parser)


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--models", metavar="A,B", help="only these models of the sweep")


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.sweeps import folder, processes, runner, summary
    from cxr_tasks.sweeps.preflight import Preflight

    sweep, shard = read_sweep(arguments.sweep, arguments.models), _shard(arguments.shard)
    checked = Preflight(sweep, shard, "never" if arguments.dry_run else "missing")
    status = 0
    with processes.stopping_on_signals(), saying_each_once():
        try:
            if arguments.dry_run:
                folder.check_usable(sweep.output)
                checked.run(thorough=True)
                print(summary.script(checked), flush=True)
                stop_at(summary.problems(checked))
                return 0
            folder.prepare(sweep.output)
            _check(checked)
        except processes.Stopped as stop:
            return 128 + stop.signal
        try:
            runner.run(checked.jobs)
        except processes.Stopped as stop:
            logger.warning("Stopped by %s. The same command resumes.", stop.signal.name)
            status = 128 + stop.signal
    text, is_done = summary.outcome(checked)
    print(text)
    return status or int(not is_done)


def _check(checked: "Preflight") -> None:
    from cxr_tasks.runs import scoring
    from cxr_tasks.sweeps import summary

    logger.info("Checking the tasks, the scorers and the models.")
    checked.run(thorough=False)
    if checked.problems or not checked.jobs:
        stop_at(summary.problems(checked))
    for problem in summary.problems(checked):
        logger.error("%s\nGoing on without it.", problem)
    scoring.warn_unscored(checked.lacking)


def stop_at(problems: Sequence[str]) -> None:
    """Raise one error with all the problems, if there are any."""
    if problems:
        raise SetupError("\n".join(problems))


def read_sweep(file: Path, models: str | None) -> "Sweep":
    """Read a sweep file, and keep only the models that --models names."""
    from cxr_tasks.sweeps import reading

    with saying_each_once():
        sweep = reading.read(file)
    if models is None:
        return sweep
    known, wanted = [model.name for model in sweep.models], list(map(str.strip, models.split(",")))
    if (name := next((name for name in wanted if name not in known), None)) is not None:
        cure = suggestion(name, known) or f" Its models are {', '.join(known)}."
        raise SetupError(f"{file} has no model named {name!r}.{cure}")
    return replace(sweep, models=[model for model in sweep.models if model.name in wanted])


def _shard(given: str | None) -> "Shard | None":
    from cxr_tasks.sweeps.sweep import Shard

    if given is None:
        return None
    text = _from_slurm() if given.lower() == "slurm" else given
    try:
        shard = Shard(*Options.from_metadata({"cxr_shard": text}).shard or ())
    except SetupError as error:
        raise SetupError(str(error).replace("The option cxr_shard", "--shard")) from None
    return shard if shard.of > 1 else None


def _from_slurm() -> str:
    try:
        number, first, last, count = (
            int(os.environ[f"SLURM_ARRAY_TASK_{name}"]) for name in ("ID", "MIN", "MAX", "COUNT")
        )
    except (KeyError, ValueError):
        raise SetupError("--shard slurm works in a job array: sbatch --array=0-7 ...") from None
    if last - first + 1 != count:
        raise SetupError(
            "This job array has gaps, so it does not tell the number of shards. Submit the whole "
            'array, whose finished shards end at once, or use --shard "$SLURM_ARRAY_TASK_ID/N".'
        )
    return f"{number - first}/{count}"


@contextmanager
def saying_each_once() -> Iterator[None]:
    """Drop repeated log messages: each model and condition would repeat those of each task."""
    first: dict[str, logging.LogRecord] = {}

    def is_new(entry: logging.LogRecord) -> bool:  # each handler asks about the same entry
        return first.setdefault(entry.getMessage(), entry) is entry

    handlers = list(logging.getLogger("cxr_tasks").handlers)
    for handler in handlers:
        handler.addFilter(is_new)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_new)
