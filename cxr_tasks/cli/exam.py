"""Test a RadFact judge on model-labelled phrase pairs, before spending hours on it."""

import argparse
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from cxr_tasks.cli.arguments import add_device, add_metadata, options_from
from cxr_tasks.core.alignment import aligned
from cxr_tasks.core.errors import SetupError

if TYPE_CHECKING:
    from cxr_tasks.metrics.radfact.exam import Grade

EXAMPLES = """
  cxr-tasks exam --metadata cxr_judge=http://localhost:8000/v1 cxr_judge_model=NAME
  cxr-tasks exam --metadata cxr_judge=hf cxr_judge_model=NAME cxr_judge_args=batch_size=8
  cxr-tasks exam --nli --json"""

JSON_FORMAT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nli", action="store_true", help="test the judge of radfact_nli_*")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_metadata(parser)
    add_device(parser)


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.judges.factory import judge_from
    from cxr_tasks.metrics.core import Runtime
    from cxr_tasks.metrics.radfact import LlmChecker, NliChecker, exam

    options = options_from(arguments)
    if arguments.nli == bool(options.judge):
        raise SetupError(
            "Name one judge: --nli, or --metadata cxr_judge=ADDRESS_OR_BACKEND cxr_judge_model=NAME"
        )
    judge = judge_from(options, lazy=True, dataset="demo")  # its pairs too are invented
    runtime = Runtime(options.device, judge=judge)
    signature, grades = exam.sit(NliChecker() if arguments.nli else LlmChecker(), runtime)
    if arguments.json:
        categories = {category: asdict(grade) for category, grade in grades.items()}
        heading = {"format": JSON_FORMAT, "signature": signature, "chance": exam.CHANCE}
        print(json.dumps(heading | {"all": categories.pop("all"), "categories": categories}))
    else:
        print(f"{signature}\n\n{_table(grades)}\n\n{_conclusion(grades, exam.CHANCE)}")
    return 0


def _table(grades: Mapping[str, "Grade"]) -> str:
    heading = ("category", "pairs", "accuracy", "95% interval")
    rows: list[tuple[str, ...]] = [(*heading, "wrongly accepted", "wrongly rejected", "failures")]
    for category, grade in grades.items():
        measures = (f"{grade.accuracy:.3f}", f"{grade.low:.2f} to {grade.high:.2f}")
        errors = (grade.wrongly_accepted, grade.wrongly_rejected, grade.failures)
        rows.append((category, str(grade.n), *measures, *map(str, errors)))
    return aligned(rows)


def _conclusion(grades: Mapping[str, "Grade"], chance: float) -> str:
    weak = [category for category, grade in grades.items() if grade.low <= chance]
    note = f"Chance is {chance}, and a failure counts as wrong. The pairs are model-labelled."
    if "all" in weak:
        return f"{note}\nThis judge is no better than chance. Do not report its RadFact scores."
    return f"{note}\nNot clearly above chance on: {', '.join(weak)}." if weak else note
