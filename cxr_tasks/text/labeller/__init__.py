"""Label the 14 CheXpert findings by rules, with no weights.

`report` runs the steps: cut the text into `words`, drop background `sections`, find the `terms` of
the `vocabulary` and the `cues`, resolve `sizes`, and work out each cue's `scope`.
"""

from cxr_tasks.text.labeller.report import Mention, find_mentions, label_report

VERSION = 2  # raise it when a change to a rule changes a label

__all__ = ["VERSION", "Mention", "find_mentions", "label_report"]
