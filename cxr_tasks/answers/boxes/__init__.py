"""How models write boxes. Nothing here knows of parsers: answers/grounding.py has those.

A `dialect` says what the `numbers` mean, and in which of the `frames`; `selection` takes one from a
`table`. `scanning` finds the boxes in a text; `objects`, `anchoring` and `captions` tie each to its
sentence. `writing` does the reverse, and `review` tells when another dialect fits far better.
"""

from cxr_tasks.answers.boxes.anchoring import without_boxes
from cxr_tasks.answers.boxes.dialect import Dialect
from cxr_tasks.answers.boxes.selection import choose
from cxr_tasks.answers.boxes.writing import box_format, write_reply

__all__ = ["Dialect", "box_format", "choose", "without_boxes", "write_reply"]
