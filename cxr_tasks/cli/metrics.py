"""List every metric with its range, its direction and what it needs, and the presets."""

import argparse
import textwrap

from cxr_tasks.core.alignment import aligned
from cxr_tasks.core.errors import SetupError

EXAMPLES = """
  cxr-tasks metrics
  cxr-tasks metrics radgraph
  cxr-tasks metrics maira2"""

_BETTER = {True: "higher", False: "lower", None: "neither"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("word", nargs="?", default="", help="a preset, or a part of a name")


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.metrics.catalogue import METRICS
    from cxr_tasks.metrics.presets import PRESETS

    word = arguments.word.lower()
    names = PRESETS.get(word) or [name for name in METRICS if word in name.lower()]
    if not names:
        raise SetupError(f"No metric has {arguments.word!r} in its name.")
    rows = [
        (
            each.name,
            "{:g} to {:g}".format(*each.bounds),
            _BETTER[each.higher_is_better],
            each.reads or "any",
            each.needs,
        )
        for each in map(METRICS.__getitem__, names)
    ]
    print(aligned([("metric", "range", "better", "scores", "needs"), *rows], str.ljust))
    for preset, members in () if word else PRESETS.items():
        print(
            "\n"
            + textwrap.fill(f"preset {preset}: {', '.join(members)}", 100, subsequent_indent="  ")
        )
    return 0
