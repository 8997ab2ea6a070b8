"""Put the shards of a run together, and score the whole."""

import argparse
import logging
from pathlib import Path

from cxr_tasks.cli import score
from cxr_tasks.cli.arguments import add_device, add_metadata, add_metrics, options_from
from cxr_tasks.cli.outputs import keep_replies
from cxr_tasks.core.errors import SetupError

logger = logging.getLogger(__name__)

EXAMPLES = """
  lm_eval --tasks cxr_findings --metadata cxr_shard=0/3 cxr_records=shards ...  # and 1/3, 2/3
  cxr-tasks merge shards/cxr_findings/*.jsonl --output whole.jsonl"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("records", type=Path, nargs="+", metavar="RECORD", help="a shard's")
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="the new record (default: beside the first)"
    )
    add_metrics(parser, "those of the run")
    parser.add_argument("--json", action="store_true", help="print JSON, as score does")
    add_device(parser)
    add_metadata(parser)
    parser.set_defaults(save=True, per_label=False, no_clean=False)


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.answers import PARSERS
    from cxr_tasks.runs import merge, record, scoring

    options = options_from(arguments)
    whole = merge.merged([(path, record.read(path)) for path in arguments.records])
    scoring.metric_names((), options, PARSERS[whole.parser])  # a wrong name stops it here
    output = arguments.output or arguments.records[0].with_name(record.new_name(whole))
    if output.exists() and any(map(output.samefile, arguments.records)):
        raise SetupError(f"--output would overwrite the shard {output}. Name another file.")
    keep_replies(output, whole)
    record.write(whole, output)
    logger.info("%s: %d replies are merged in %s", whole.task, len(whole.samples), output)
    return score.run(argparse.Namespace(**vars(arguments), file=output))
