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
from cxr_tasks.tasks import registry

logger = logging.getLogger("cxr_tasks")


def serve(request: Mapping[str, Any]) -> dict[str, Any]:
    """Score the request's `records`, or else check its `metrics` and say which can run."""
    registry.include(map(Path, request["include_paths"]), warn=False)
    options = Options.from_metadata(request["metadata"])
    if "records" in request:
        for name, metrics in request["records"].items():
            _score(Path(name), metrics, options)
        return {}
    try:
        download, dataset = request["download"], request["dataset"]
        runtime = scoring.runtime_from(options, download=download, dataset=dataset)
        plan = compute.plan(catalogue.find(request["metrics"]), runtime, required=False)
    except SetupError as error:
        return {"problem": str(error)}
    variants = {metric.name: variant for metric, variant in plan.variants.items()}
    return {"variants": variants, "left_out": dict(plan.left_out)}


def _score(path: Path, metrics: Sequence[str], options: Options) -> None:
    logger.info("Scoring %s", path)
    run = record.read(path)
    runtime = scoring.runtime_from(options, has_replies=True, dataset=run.dataset)
    plan = compute.plan(catalogue.find(metrics), runtime, required=False)
    # A score by an earlier scorer must not stand in for one that fails now.
    kept = {metric: score for metric, score in run.scores.items() if metric not in metrics}
    if len(kept) < len(run.scores):
        record.write(replace(run, scores=kept), path)
    scoring.add_to_record(scoring.score(run, plan), path)


def main() -> None:
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # some scorers print
        try:
            if answer := serve(json.load(sys.stdin)):
                answers.write(f"\n{json.dumps(answer)}")
        except SetupError as error:
            sys.exit(f"cxr-tasks: {error}")


if __name__ == "__main__":
    main()
