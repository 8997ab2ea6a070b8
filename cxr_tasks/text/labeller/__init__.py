"""Labels the 14 CheXpert findings by rules: no weights, and only the standard library."""

from cxr_tasks.text.labeller.report import Mention, find_mentions, label_report

VERSION: int = 1  # raise it when a change to a rule changes a label

__all__ = ["VERSION", "Mention", "find_mentions", "label_report"]
