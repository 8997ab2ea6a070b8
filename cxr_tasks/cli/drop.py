"""Print how far each score falls from a baseline run to degraded, poorer or ablated ones."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from cxr_tasks import __version__
from cxr_tasks.cli.arguments import add_device, add_metadata, add_metrics, options_from
from cxr_tasks.core import notes
from cxr_tasks.core.errors import SetupError

EXAMPLES = """
  cxr-tasks drop clean.jsonl mild.jsonl severe.jsonl
  cxr-tasks drop full.jsonl no_prior.jsonl --metrics rougeL,chexbert_f1_macro14 --json"""

FORMAT = 1
KIND = "cxr-tasks drops"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("baseline", type=Path, metavar="BASELINE", help="the clean, standard or full run's record")
    add("others", type=Path, nargs="+", metavar="OTHER", help="the runs to set against it")
    add_metrics(parser, "those of the baseline")
    add("--json", action="store_true", help="print JSON")
    add_min_group(parser)
    add_device(parser)
    add_metadata(parser)


def add_min_group(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-group", type=int, metavar="N", help="suppress groups of fewer patients (default: 11)"
    )


def min_group_from(arguments: argparse.Namespace) -> int:
    from cxr_tasks.privacy.small_groups import LEAST_PATIENTS

    least: int = LEAST_PATIENTS if arguments.min_group is None else arguments.min_group
    if least < 1:
        raise SetupError("--min-group must be 1 or more.")
    return least


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.analysis import drop, pairing, rows
    from cxr_tasks.analysis.sources import LoadedRun
    from cxr_tasks.answers import PARSERS
    from cxr_tasks.runs import inputs, scoring

    options, least = options_from(arguments), min_group_from(arguments)
    paths = [arguments.baseline, *arguments.others]
    baseline, *others = (LoadedRun(path, inputs.read(path, options)) for path in paths)
    experiments = [pairing.as_experiment(baseline, other) for other in others]
    run = baseline.run  # the pairing proved that the others have its parser and data
    plan = scoring.plan(
        run.metrics, options, PARSERS[run.parser], has_replies=True, dataset=run.dataset
    )
    unscored, results, texts, said = dict(plan.left_out), [], [], []
    for experiment in experiments:
        effect = rows.effect_of(experiment, plan, rows.Settings(least_patients=least))
        both = first, second = effect.plain.run, effect.other.run
        unscored |= {**first.unscored, **second.unscored}
        rows.require_a_score(options, first.scores.keys() & second.scores.keys(), unscored)
        titles = [
            (first.task != second.task and row.run.task) or str(row.file)
            for row in (effect.plain, effect.other)
        ]
        its_notes = [note.about(titles[0]) for note in effect.plain.measured.notes]
        its_notes += [it.about(titles[1]) for it in (*effect.other.measured.notes, *effect.notes)]
        said += its_notes
        signatures = {
            name: [it.scores[name].signature for it in both] for name in effect.drops.metrics
        }
        about = {"file": str(effect.other.file), "condition": second.signature.condition}
        more = {"signatures": signatures, "notes": notes.published(its_notes)}
        results.append(about | asdict(effect.drops) | more)
        texts.append(drop.as_text(effect.drops, *titles))
    notes.warn(dict.fromkeys(said))
    scoring.warn_unscored(unscored)
    if arguments.json:
        heading = {"kind": KIND, "format": FORMAT, "software": {"cxr-tasks": __version__}}
        body = {"min_group": least, "baseline": str(arguments.baseline), "drops": results}
        print(json.dumps(heading | body))
    else:
        print(*texts, sep="\n\n", end="\n\n")
    return 1 if unscored.keys() - plan.left_out.keys() else 0
