"""The commands on the quality of images: tiers and sheet."""

import logging
import os
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, fields

from tqdm import tqdm

from cxr_tasks.cli.arguments import options_from
from cxr_tasks.cli.outputs import check_output, keep_replies, save_image, write_csv
from cxr_tasks.core.dataset import Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.datasets import demo
from cxr_tasks.files.tables import FORMAT
from cxr_tasks.images import quality
from cxr_tasks.images.degradations.sheet import contact_sheet
from cxr_tasks.tasks import questions
from cxr_tasks.tasks.protocols import tiers
from cxr_tasks.tasks.registry import Task

logger = logging.getLogger(__name__)

_TIERS = ("standard", "mild", "severe")
_SMALLEST_TILE, _LARGEST_TILE = 64, 1024


def tiers_command(arguments: Namespace) -> None:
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


def sheet_command(arguments: Namespace) -> None:
    if not _SMALLEST_TILE <= arguments.tile <= _LARGEST_TILE:
        raise SetupError(f"--tile must be from {_SMALLEST_TILE} to {_LARGEST_TILE}.")
    if path := arguments.image:
        image_id = path.stem
    else:
        phantom = demo.read(Request()).studies[1].images[0]  # a normal chest
        path, image_id = phantom.path, phantom.id
    if path.exists() and arguments.output.exists() and arguments.output.samefile(path):
        raise SetupError(f"The sheet would overwrite {path}. Give --output another name.")
    save_image(contact_sheet(path, arguments.id or image_id, arguments.tile), arguments.output)
    print(f"Saved: {arguments.output}")
