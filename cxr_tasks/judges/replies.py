"""Find the JSON in a judge's reply, among fences, reasoning and chatter."""

import json
import re
from contextlib import suppress
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.judges.base import Query
from cxr_tasks.text.reasoning import final_text

_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)  # models leave raw line breaks in strings
_MOST_BROKEN = 100  # objects; each can cost a pass over the whole reply


def objects_in(reply: str) -> list[dict[str, Any]]:
    """The outermost JSON objects that are not part of the judge's reasoning. A loop has none."""
    with suppress(ValueError, RecursionError):  # first, as its strings may look like tags
        if isinstance(whole := _DECODER.decode(reply), dict):
            return [whole]
    text, found, position, broken = final_text(reply).text, [], 0, 0
    while start := _OBJECT_START.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
            found.append(value)
        except (ValueError, RecursionError):
            position, broken = start.end(), broken + 1
            if broken > _MOST_BROKEN:
                return []
    return found


def check_trial(trial: Query, reply: str | None) -> None:
    """A judge that cannot keep to the form now would fail only after hours of generation."""
    if not reply or (trial.schema and not objects_in(reply)):
        raise SetupError(
            f"The judge gave no {'JSON' if reply else 'whole reply'} for a trial question. It "
            "needs a chat model with a context of 4,096 tokens. If it reasons at length, raise "
            "max_tokens in cxr_judge_args."
        )
