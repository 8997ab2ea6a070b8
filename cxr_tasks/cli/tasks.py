"""List the tasks, each with its dataset and protocol, and the groups."""

import argparse

from cxr_tasks.core.alignment import aligned
from cxr_tasks.core.errors import SetupError

EXAMPLES = """
  cxr-tasks tasks
  cxr-tasks tasks mimic
  cxr-tasks tasks cxr_maira2"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("word", nargs="?", default="", help="a group, or a part of a name")


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.tasks import registry

    word = arguments.word.lower().replace("-", "_")
    if word in registry.groups():
        names, groups = [task.name for task in registry.expanded(word)], []
    else:
        names, groups = (
            [name for name in some if word in name]
            for some in (registry.names(), registry.groups())
        )
    if not names + groups:
        raise SetupError(f"No task has {arguments.word!r} in its name.")
    rows = [
        (name, config["dataset"], config["protocol"])
        for name, config in zip(names, map(registry.config_of, names), strict=True)
    ]
    rows += [(name, f"a group of {len(list(registry.expanded(name)))}", "") for name in groups]
    print(aligned([("task", "dataset", "protocol"), *rows], str.ljust))
    return 0
