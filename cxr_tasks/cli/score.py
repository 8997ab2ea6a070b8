"""Score a run record, an lm_eval samples log, or a table of predictions."""

import argparse
from dataclasses import replace
from pathlib import Path

from cxr_tasks.cli.arguments import add_device, add_metadata, add_metrics, options_from
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Kind

EXAMPLES = """
  cxr-tasks score predictions.csv
  cxr-tasks score record.jsonl --metrics bleu4,chexbert_f1_macro14 --per-label
  cxr-tasks score record.jsonl --metrics radeval --json
  cxr-tasks score boxes.jsonl --metrics iou,iou_acc --boxes qwen2.5-vl"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, help="a table has id, prediction, reference and, optionally, patient")
    add_metrics(parser, "those of the run, or of cxr_findings")
    add("--json", action="store_true", help="print JSON, with each score's signature")
    add("--per-label", action="store_true", help="add each finding's own values")
    add("--no-clean", action="store_true", help="score all texts as written, as other packages do")
    add("--save", action="store_true", help="add the scores to the run record")
    add("--boxes", metavar="DIALECT", help="how the model writes boxes, such as qwen2.5-vl")
    add_device(parser)
    add_metadata(parser)


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.answers import PARSERS, VERBATIM
    from cxr_tasks.cli import score_output
    from cxr_tasks.runs import inputs, pairs, scoring

    options = options_from(arguments)
    stored = inputs.read(arguments.file, options)
    if arguments.save and (
        arguments.no_clean or options.boxes or not inputs.is_record(arguments.file)
    ):
        raise SetupError("--save works only on a run record, and without --no-clean or --boxes.")
    if arguments.no_clean and PARSERS[stored.parser].kinds != (Kind.TEXT,):
        raise SetupError("--no-clean works only on plain reports. Other answers must be parsed.")
    given = replace(stored, parser=VERBATIM) if arguments.no_clean else stored
    only_named = bool(options.metrics and arguments.json)
    plan = scoring.plan(
        stored.metrics,
        options,
        PARSERS[given.parser],
        with_shares=not only_named,
        has_replies=True,
        dataset=stored.dataset,
        references=pairs.with_references(given),
    )
    scored = scoring.score(given, plan)
    scoring.warn_unscored(scored.unscored)
    render = score_output.as_json if arguments.json else score_output.as_table
    print(render(scored, per_label=arguments.per_label))
    if arguments.save:
        scoring.add_to_record(scored, arguments.file)
    return 1 if scored.unscored.keys() - plan.left_out.keys() else 0
