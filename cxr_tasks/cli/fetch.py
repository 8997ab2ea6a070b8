"""Download what tasks or a sweep need, for a machine that will be offline."""

import argparse
from pathlib import Path

from cxr_tasks.cli import check
from cxr_tasks.cli.arguments import add_metadata, add_metrics
from cxr_tasks.cli.run import add_models, read_sweep, saying_each_once, stop_at
from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError

EXAMPLES = """
  cxr-tasks fetch cxr_findings
  cxr-tasks fetch cxr_findings --metrics radeval,meteor_nltk
  cxr-tasks fetch sweep.yaml    # its models too"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="+", metavar="TASK", help="tasks, groups or a sweep file")
    add_metrics(parser, "the task's")
    add_metadata(parser)
    add_models(parser)


def run(arguments: argparse.Namespace) -> int:
    from huggingface_hub import constants

    folders = {"CXR_HOME": paths.home(), "HF_HUB_CACHE": Path(constants.HF_HUB_CACHE)}
    if any(name.lower().endswith((".yaml", ".yml")) for name in arguments.tasks):
        if _fetch_sweep(arguments):
            folders["HF_HOME"] = Path(constants.HF_HOME)
    elif arguments.models:
        raise SetupError("--models goes with a sweep file.")
    else:
        check.report(arguments, download=True)
    print("\nThe offline machine needs these folders, and HF_HUB_OFFLINE=1:")
    theirs = {name: paths.existing_folder(name) for name in ("CXR_DATA", "CXR_WEIGHTS")}
    for variable, folder in {**folders, **theirs}.items():
        if folder:
            print(f"  {variable}={folder}")
    return 0


def _fetch_sweep(arguments: argparse.Namespace) -> bool:
    """Fetch for a sweep. Say if it has tasks that lm-eval scores, whose data go to HF_HOME."""
    from cxr_tasks.runs import scoring
    from cxr_tasks.sweeps import processes, summary
    from cxr_tasks.sweeps.preflight import Preflight

    if len(arguments.tasks) > 1 or arguments.metrics or arguments.metadata:
        raise SetupError("A sweep file names its own tasks, metrics and options. Give it alone.")
    sweep = read_sweep(Path(arguments.tasks[0]), arguments.models)
    fetched = Preflight(sweep, None, "always")
    with processes.stopping_on_signals(), saying_each_once():
        fetched.run(thorough=True)
    for job in fetched.jobs:
        files = [str(job.model.args[name]) for name in fetched.found[job.model.name].files]
        tasks = [*dict.fromkeys(plan.task.name for plan in job.plans), *job.model.other_tasks]
        print(f"{job.model.name}: {', '.join([*files, *tasks])}", flush=True)
    reasons = scoring.by_reason(fetched.lacking).items()
    lacking = [f"Not fetched, for {', '.join(names)}: {why}" for why, names in reasons]
    stop_at([*summary.problems(fetched), *lacking])
    return any(model.other_tasks for model in sweep.models)
