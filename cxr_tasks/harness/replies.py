"""A back end's reply, and how a server's response tells it from a failure."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from cxr_tasks.runs.run import ERROR, REFUSED

_CUT_BY_REASON = {
    **dict.fromkeys(("length", "model_length", "repetition"), True),
    **dict.fromkeys(("stop", "eos", "end_turn"), False),
}
_FAILURE_BY_REASON = {"abort": ERROR, "error": ERROR, "content_filter": REFUSED}


@dataclass(frozen=True, slots=True)
class Reply:
    content: Any = ""  # a text, or the list of chunks that some servers give
    cut_off: bool | None = None  # at the token limit; None where the back end cannot tell
    unread_images: bool = False
    failure: str | None = None  # as in a run's samples
    why: str = field(default="", compare=False)  # it failed, in words that hold no key

    @classmethod
    def ended_by(cls, finish_reason: object, content: Any = "") -> "Reply":
        reason = str(finish_reason)
        if failure := _FAILURE_BY_REASON.get(reason):
            return cls(failure=failure, why=f"its finish_reason was {reason}")
        return cls(content, _CUT_BY_REASON.get(reason))

    def with_content(self, content: Any) -> "Reply":
        """Add what a back end returned, where None is no reply."""
        if self.failure:
            return self
        if isinstance(content, Failed):
            return Reply(failure=content.how)
        return _NO_CONTENT if content is None else replace(self, content=content)

    def for_host(self) -> Any:
        if not self.failure:
            return self.content
        failed = Failed()
        failed.how = self.failure
        return failed


_NO_CONTENT = Reply(failure=ERROR, why="its content was null")


class Failed(str):
    """The host takes it for an empty reply. Its files of --use_cache hold this class's name."""

    how: str


def in_response(parse: Callable[..., list[Any]], body: Any) -> list[Reply]:
    """One for each choice, or none. lm-eval's `parse` makes "" of what it cannot read."""
    try:
        contents = parse(outputs=body)
        if not isinstance(body, dict) or "choices" not in body:  # an error, or another API's form
            return list(map(Reply().with_content, contents)) if any(contents) else []
        choices = sorted(body["choices"], key=lambda choice: choice["index"])
        return [_in_choice(body, *pair) for pair in zip(choices, contents, strict=True)]
    except (LookupError, TypeError, AttributeError, ValueError):
        return []


def _in_choice(body: dict[str, Any], choice: dict[str, Any], content: Any) -> Reply:
    ending = Reply.ended_by(choice.get("finish_reason"))
    message = choice.get("message")
    fields = message if isinstance(message, dict) else {}
    if fields.get("refusal") and not content:
        return Reply(failure=REFUSED, why="it held a refusal and no content")
    if ending.failure:
        return ending
    if body.get("error") or choice.get("error") or not ("content" in fields or "text" in choice):
        content = None
    content = None if content == [] else content
    if content is None and ending.cut_off and _has_reasoned(body, fields):
        return ending  # the model's own doing: it never came out of its reasoning
    return ending.with_content(content)


def _has_reasoned(body: dict[str, Any], message: dict[str, Any]) -> bool:
    details = (body.get("usage") or {}).get("completion_tokens_details") or {}
    shown = message.get("reasoning_content") or message.get("reasoning")
    return bool(shown or details.get("reasoning_tokens"))
