"""The `cxr-tasks` command. Results go to standard output, and all else to standard error."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cxr_tasks import __version__
from cxr_tasks.cli import (
    check,
    compare,
    drop,
    exam,
    export,
    fetch,
    import_,
    label,
    merge,
    metrics,
    run,
    score,
    sheet,
    show,
    tasks,
    tiers,
)
from cxr_tasks.core.errors import SetupError

EXAMPLES = """
  cxr-tasks check cxr_findings
  lm_eval --tasks cxr_findings --model hf-multimodal --model_args pretrained=NAME \\
    --apply_chat_template --output_path results
  cxr-tasks compare results --baselines --html report.html
  cxr-tasks compare --help"""

# In the order of the work, which is that of --help.
_COMMANDS = {
    "tasks": tasks,
    "metrics": metrics,
    "check": check,
    "show": show,
    "fetch": fetch,
    "run": run,
    "merge": merge,
    "score": score,
    "compare": compare,
    "drop": drop,
    "import": import_,
    "export": export,
    "label": label,
    "exam": exam,
    "tiers": tiers,
    "sheet": sheet,
}


class _Parser(argparse.ArgumentParser):
    """Every command's parser. It takes no shortened flags, which a later flag could clash with."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )
        if " " in self.prog:  # a command, and not the program itself
            self.add_argument(
                "--include_path",
                type=Path,
                action="append",
                default=argparse.SUPPRESS,
                metavar="FOLDER",
                help="a folder of your own tasks' YAMLs, as lm_eval takes it",
            )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    parsed = parser.parse_args(arguments)
    if parsed.command is None:
        parser.print_help(sys.stderr)
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a cluster's locale may be ASCII
    logger, handler = logging.getLogger("cxr_tasks"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        if "include_path" in parsed:
            from cxr_tasks.tasks import registry

            registry.include(parsed.include_path)
        return int(_COMMANDS[parsed.command].run(parsed))
    except SetupError as error:
        print(f"cxr-tasks: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; Python would fail again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    finally:
        logger.removeHandler(handler)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="cxr-tasks",
        description="Chest X-ray benchmarks. lm_eval runs a model; these commands do the rest.",
        epilog=f"examples:{EXAMPLES}",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"examples:{module.EXAMPLES}",
        )
        module.add_arguments(command)
    return parser
