"""Find the JSON in a judge's reply, among fences, reasoning and chatter."""

from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.judges.base import Query
from cxr_tasks.text.embedded_json import find_json
from cxr_tasks.text.reasoning import final_text


def objects_in(reply: str) -> list[dict[str, Any]]:
    """Find the outermost JSON objects that are not part of the judge's reasoning."""
    reply = reply.strip()
    found = find_json(reply, strict=True)
    # The strings of a reply that is one object may look like reasoning tags.
    if not found or found[0].end - found[0].start < len(reply):
        found = find_json(final_text(reply).text, strict=True)
    return [each.value for each in found if isinstance(each.value, dict)]


def check_trial(trial: Query, reply: str | None) -> None:
    """Refuse a judge that cannot keep to the form now, and not after hours of generation."""
    if not reply or (trial.schema and not objects_in(reply)):
        raise SetupError(
            f"The judge gave no {'JSON' if reply else 'whole reply'} for a trial question. It "
            "needs a chat model with a context of 4,096 tokens. If it reasons at length, raise "
            "max_tokens in cxr_judge_args."
        )
