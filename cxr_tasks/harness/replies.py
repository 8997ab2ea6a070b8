"""Carry a failure through lm-eval, which knows only texts."""

from typing import Any

from cxr_tasks.core.replies import Reply


class Failed(str):
    """An empty reply that marks a failure. Files of --use_cache hold this module and name."""

    how: str


def for_lm_eval(reply: Reply) -> Any:
    if not reply.failure:
        return reply.content
    failed = Failed()
    failed.how = reply.failure
    return failed


def from_lm_eval(content: Any, ending: Reply | None = None) -> Reply:
    """Join what a back end returned with what is known of how the reply ended."""
    ending = ending or Reply()
    if isinstance(content, Failed) and not ending.failure:
        return Reply(failure=content.how)
    return ending.with_content(content)
