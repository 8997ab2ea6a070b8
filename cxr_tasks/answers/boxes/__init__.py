"""How models write boxes."""

from cxr_tasks.answers.boxes.anchoring import without_boxes
from cxr_tasks.answers.boxes.dialect import Dialect
from cxr_tasks.answers.boxes.selection import choose

__all__ = ["Dialect", "choose", "without_boxes"]
