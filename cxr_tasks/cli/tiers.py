"""Measure each frontal image's quality, and write a file of estimated tiers."""

import argparse
import logging
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, fields
from pathlib import Path

from cxr_tasks.cli.arguments import add_metadata, options_from
from cxr_tasks.cli.outputs import check_output, keep_replies, write_csv

logger = logging.getLogger(__name__)

EXAMPLES = """
  cxr-tasks tiers mimic --output tiers.csv
  cxr-tasks tiers custom --metadata cxr_manifest=studies.csv --output tiers.csv
  lm_eval --tasks cxr_estimated_mimic --metadata cxr_tiers=tiers.csv ..."""

_TIERS = ("standard", "mild", "severe")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", choices=("mimic", "openi", "custom"))
    parser.add_argument("--output", required=True, type=Path, metavar="OUT.csv")
    add_metadata(parser)


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from cxr_tasks.files.tables import FORMAT
    from cxr_tasks.images import quality
    from cxr_tasks.tasks import questions, tiers
    from cxr_tasks.tasks.registry import Task

    options = options_from(arguments)
    check_output(arguments.output, options.manifest)
    keep_replies(arguments.output)
    config = {"task": "tiers", "dataset": arguments.dataset, "protocol": "findings"}
    asked = questions.for_task(Task.from_config(config), options).questions
    questions.check_images(asked)
    paths = {question.images[0].id: question.images[0].path for question in asked}
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        results = pool.map(quality.measure, paths.values())
        measures = list(tqdm(results, "Measuring", len(paths), unit="image", delay=2))
    its_tiers = list(map(quality.tier_of, measures))
    source = (f"quality.{quality.VERSION}", FORMAT)
    cells = (
        [tier, *(f"{value:.4g}" for value in astuple(measure)), *source]
        for tier, measure in zip(its_tiers, measures, strict=True)
    )
    names = (field.name for field in fields(quality.Quality))
    header = ["image", "tier", *names, tiers.ESTIMATED_BY, "format"]
    write_csv(arguments.output, header, zip(paths, cells, strict=True))
    counts = Counter(map(str, its_tiers))
    logger.info(
        "%s: %s. These are estimates from a measure that was checked on synthetic defects only.",
        arguments.output,
        ", ".join(f"{counts[tier]:,} {tier}" for tier in _TIERS),
    )
    if empty := [tier for tier in _TIERS if not counts[tier]]:
        logger.warning(
            "No image is %s, so run the other tiers' tasks, and not the group.", " or ".join(empty)
        )
    return 0
