"""How models write boxes. Nothing here knows of parsers: answers/grounding.py has those.

A `dialect` from a `table` says what the numbers mean. `scanning` finds a text's boxes, `anchoring`
ties each to its sentence, and `writing` does the reverse. `review` seeks a better dialect.
"""

from cxr_tasks.answers.boxes.anchoring import without_boxes
from cxr_tasks.answers.boxes.dialect import Dialect
from cxr_tasks.answers.boxes.table import choose
from cxr_tasks.answers.boxes.writing import box_format, write_reply

__all__ = ["Dialect", "box_format", "choose", "without_boxes", "write_reply"]
