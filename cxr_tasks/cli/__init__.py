"""The `cxr-tasks` command. Results go to standard output, and all else to standard error."""

import io
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence

from cxr_tasks.cli.arguments import build_parser
from cxr_tasks.core.errors import SetupError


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
        return int(pkgutil.resolve_name(parsed.handler)(parsed) or 0)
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
