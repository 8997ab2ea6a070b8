"""The process that scores a sweep's records. Whatever it loads is gone before the next model."""

import json
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.metrics import catalogue, compute
from cxr_tasks.runs import record, scoring

logger = logging.getLogger("cxr_tasks")


def check(
    metadata: Mapping[str, Any], metrics: Sequence[str], dataset: str, download: bool
) -> dict[str, Any]:
    """Each scorer's name for itself, and why the others cannot run."""
    options = Options.from_metadata(metadata)
    try:
        runtime = scoring.runtime_from(options, download=download, dataset=dataset)
        plan = compute.plan(catalogue.find(metrics), runtime, required=False)
    except SetupError as error:
        return {"problem": str(error)}
    variants = {metric.name: variant for metric, variant in plan.variants.items()}
    return {"variants": variants, "left_out": dict(plan.left_out)}


def score(metadata: Mapping[str, Any], metrics_by_record: Mapping[str, Sequence[str]]) -> None:
    options = Options.from_metadata(metadata)
    for name, metrics in metrics_by_record.items():
        logger.info("Scoring %s", name)
        run = record.read(Path(name))
        runtime = scoring.runtime_from(options, has_replies=True, dataset=run.dataset)
        plan = compute.plan(catalogue.find(metrics), runtime, required=False)
        # A score by an earlier scorer must not stand in for one that fails now.
        kept = {metric: its for metric, its in run.scores.items() if metric not in metrics}
        if len(kept) < len(run.scores):
            record.write(replace(run, scores=kept), Path(name))
        scoring.add_to_record(scoring.score(run, plan), Path(name))


def main() -> None:
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    job, *arguments = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # some scorers print
        try:
            if job == "check":
                answers.write(f"\n{json.dumps(check(*arguments))}")
            else:
                score(*arguments)
        except SetupError as error:
            sys.exit(f"cxr-tasks: {error}")


if __name__ == "__main__":
    main()
