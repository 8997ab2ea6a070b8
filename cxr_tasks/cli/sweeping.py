"""The commands that take a sweep file: fetch and run."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cxr_tasks.cli.checking import check_command
from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.options import Options
from cxr_tasks.runs import scoring
from cxr_tasks.sweeps import folder, processes, reading, runner, summary
from cxr_tasks.sweeps.preflight import Preflight
from cxr_tasks.sweeps.sweep import Shard, Sweep

logger = logging.getLogger(__name__)


def fetch_command(arguments: Namespace) -> None:
    from huggingface_hub import constants

    folders = {"CXR_HOME": paths.home(), "HF_HUB_CACHE": Path(constants.HF_HUB_CACHE)}
    if any(name.lower().endswith((".yaml", ".yml")) for name in arguments.tasks):
        if _fetch_sweep(arguments):
            folders["HF_HOME"] = Path(constants.HF_HOME)
    elif arguments.models:
        raise SetupError("--models goes with a sweep file.")
    else:
        check_command(arguments, download=True)
    print("\nThe offline machine needs these folders, and HF_HUB_OFFLINE=1:")
    theirs = {name: paths.existing_folder(name) for name in ("CXR_DATA", "CXR_WEIGHTS")}
    for variable, path in {**folders, **theirs}.items():
        if path:
            print(f"  {variable}={path}")


def _fetch_sweep(arguments: Namespace) -> bool:
    """Fetch for a sweep. Say if it has tasks that lm-eval scores, whose data go to HF_HOME."""
    if len(arguments.tasks) > 1 or arguments.metrics or arguments.metadata:
        raise SetupError("A sweep file names its own tasks, metrics and options. Give it alone.")
    sweep = _read_sweep(Path(arguments.tasks[0]), arguments.models)
    fetched = Preflight(sweep, None, "always")
    with processes.stopping_on_signals(), _saying_each_once():
        fetched.run(thorough=True)
    for job in fetched.jobs:
        files = [str(job.model.args[name]) for name in fetched.found[job.model.name].files]
        tasks = [*dict.fromkeys(plan.task.name for plan in job.plans), *job.model.other_tasks]
        print(f"{job.model.name}: {', '.join([*files, *tasks])}", flush=True)
    reasons = scoring.by_reason(fetched.lacking).items()
    lacking = [f"Not fetched, for {', '.join(names)}: {why}" for why, names in reasons]
    _stop_at([*summary.problems(fetched), *lacking])
    return any(model.other_tasks for model in sweep.models)


def run_command(arguments: Namespace) -> int:
    sweep, shard = _read_sweep(arguments.sweep, arguments.models), _shard(arguments.shard)
    checked = Preflight(sweep, shard, "never" if arguments.dry_run else "missing")
    status = 0
    with processes.stopping_on_signals(), _saying_each_once():
        try:
            if arguments.dry_run:
                folder.check_usable(sweep.output)
                checked.run(thorough=True)
                print(summary.script(checked), flush=True)
                _stop_at(summary.problems(checked))
                return 0
            folder.prepare(sweep.output)
            logger.info("Checking the tasks, the scorers and the models.")
            checked.run(thorough=False)
            if checked.problems or not checked.jobs:
                _stop_at(summary.problems(checked))
            for problem in summary.problems(checked):
                logger.error("%s\nGoing on without it.", problem)
            scoring.warn_unscored(checked.lacking)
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


def _stop_at(problems: Sequence[str]) -> None:
    """Raise one error with all the problems, if there are any."""
    if problems:
        raise SetupError("\n".join(problems))


def _read_sweep(file: Path, models: str | None) -> Sweep:
    """Read a sweep file, and keep only the models that --models names."""
    with _saying_each_once():
        sweep = reading.read(file)
    if models is None:
        return sweep
    known, wanted = [model.name for model in sweep.models], list(map(str.strip, models.split(",")))
    if (name := next((name for name in wanted if name not in known), None)) is not None:
        cure = suggestion(name, known) or f" Its models are {', '.join(known)}."
        raise SetupError(f"{file} has no model named {name!r}.{cure}")
    return replace(sweep, models=[model for model in sweep.models if model.name in wanted])


def _shard(given: str | None) -> Shard | None:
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
def _saying_each_once() -> Iterator[None]:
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
