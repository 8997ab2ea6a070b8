"""Arguments that several commands share."""

import argparse
import json
from typing import TYPE_CHECKING

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options

if TYPE_CHECKING:
    from cxr_tasks.tasks.registry import Task


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", help="where scorers run, such as cpu or cuda:1 (default: a GPU if there is one)"
    )


def add_metrics(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--metrics", metavar="A,B", help=f"metrics and presets (default: {default})"
    )


def add_metadata(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metadata",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="options, as lm_eval takes them: cxr_manifest=studies.csv, or one JSON object",
    )


def options_from(arguments: argparse.Namespace, task: "Task | None" = None) -> Options:
    """Read --metadata and the flags that stand for an option, over those of the task's YAML."""
    values: dict[str, object] = task.metadata if task else {}
    for item in arguments.metadata:
        if item.lstrip().startswith("{"):
            try:
                values |= json.loads(item)
            except ValueError as error:
                raise SetupError(f"--metadata is not valid JSON: {error}.") from None
        elif "=" in item:
            key, _, value = item.partition("=")
            values[key] = value
        else:
            raise SetupError("--metadata takes KEY=VALUE or JSON. Name the task or file before it.")
    for flag in ("metrics", "device", "boxes"):
        if (given := getattr(arguments, flag, None)) is not None:
            values[f"cxr_{flag}"] = given
    return Options.from_metadata(values, strict=True)
