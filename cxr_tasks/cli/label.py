"""Label reports with the 14 CheXpert findings."""

import argparse
import logging
from pathlib import Path

from cxr_tasks.cli.arguments import add_device
from cxr_tasks.cli.outputs import check_output, keep_replies, write_csv
from cxr_tasks.core.errors import some_of

logger = logging.getLogger(__name__)

EXAMPLES = """
  cxr-tasks label reports.csv --labeller rules --output labels.csv"""

# CheXpert's cells, in the order of Label: not mentioned, positive, negative, uncertain.
_CELLS = ("", "1", "0", "-1")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a table with the columns id and text")
    parser.add_argument("--labeller", required=True, choices=("rules", "chexbert"))
    parser.add_argument(
        "--output",
        required=True,
        type=Path,
        metavar="OUT.csv",
        help="gets 1 (present), 0 (absent), -1 (uncertain) or nothing (not mentioned)",
    )
    add_device(parser)


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.files import spellings
    from cxr_tasks.files.tables import index_by, read_own_table
    from cxr_tasks.metrics.core import Runtime
    from cxr_tasks.metrics.labellers import LABELLERS, label_all
    from cxr_tasks.text.labels import FINDINGS

    aliases = {"id": ("study_id",), "text": ("report", "findings")}
    rows = index_by(read_own_table(arguments.file, ("id", "text"), (), aliases), "id")
    check_output(arguments.output, arguments.file)
    keep_replies(arguments.output)
    labeller, runtime = LABELLERS[arguments.labeller], Runtime(arguments.device)
    identity = labeller.prepare(runtime)
    texts = {key: spellings.prose(row.read("text", spellings.intact)) for key, row in rows.items()}
    labelled = dict(zip(texts, label_all(labeller, list(texts.values()), runtime), strict=True))
    if empty := [key for key, text in texts.items() if not text]:
        logger.warning(
            "Empty texts, whose rows are left blank: %d (%s).", len(empty), some_of(empty)
        )
    if cut := [key for key in texts if labelled[key].truncated]:
        logger.warning("Texts cut at the length limit: %d (%s).", len(cut), some_of(cut))
    cells = (
        (key, [_CELLS[label] if text else "" for label in labelled[key].labels])
        for key, text in texts.items()
    )
    write_csv(arguments.output, ["id", *FINDINGS], cells)
    logger.info("Labelled %d reports with %s: %s", len(rows), identity, arguments.output)
    return 0
