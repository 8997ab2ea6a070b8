"""Take reasoning blocks, answer tags and control tokens off a reply."""

import re
from itertools import islice
from typing import NamedTuple

_THINKING = r"(?:think|thinking|thought|reasoning)"
_TAG = re.compile(
    rf"(?P<think><{_THINKING}>|\[think\]|◁think▷|<unused94>|<\|channel\|>analysis)"
    rf"|(?P<end_think></{_THINKING}>|\[/think\]|◁/think▷|<unused95>|<\|channel\|>final)"
    r"|(?P<answer><(?:final_)?answer>)"
    r"|(?P<end_answer></(?:final_)?answer>)",
    re.IGNORECASE,
)
# vllm-vlm leaves these in where hf-multimodal strips them, and that must not move a score.
_CONTROL_TOKEN = re.compile(
    r"<[|\uff5c][\w\u2581/]{1,40}[|\uff5c]>|</?s>|<(?:bos|eos|pad|end_of_turn|end_of_utterance)>"
)
_BOXED = re.compile(r"\$*\s*\\boxed\{(?!.*\\boxed)(.*)\}\s*\$*\.?", re.DOTALL)
_BOXED_TEXT = re.compile(r"\s*\\text\{([^{}]*)\}\s*")


class Final(NamedTuple):
    """A reply without its reasoning."""

    text: str
    cut_off: bool | None  # true if the reply ends inside a block, and otherwise unknown


def text_of(content: object) -> str:
    """Return a message's text. Of a list of chunks, those that are not text are reasoning."""
    if isinstance(content, list):
        chunks = (chunk.get("text") if isinstance(chunk, dict) else chunk for chunk in content)
        return "".join(map(text_of, chunks))
    return "" if content is None else str(content)


def final_text(reply: str) -> Final:
    """Return the last answer block that holds anything, or else all that is not reasoning."""
    outside: list[str] = []
    answers: list[list[str]] = []
    thinking = answering = False
    position = 0

    def keep(text: str) -> None:
        if not thinking:
            (answers[-1] if answering else outside).append(text)

    for tag in _TAG.finditer(reply):
        keep(reply[position : tag.start()])
        position = tag.end()
        if tag.lastgroup == "think":
            thinking = True
        elif tag.lastgroup == "end_think":
            if not thinking:  # the chat template opened the block, so all so far was reasoning
                outside, answers, answering = [], [], False
            thinking = False
        elif tag.lastgroup == "answer":
            if thinking:  # a whole answer ends the reasoning, unless that then ends by its own tag
                following = [each.lastgroup for each in islice(_TAG.finditer(reply, position), 2)]
                thinking = following[:1] != ["end_answer"] or following[1:] == ["end_think"]
            answering = not thinking
            if answering:
                answers.append([])
        else:
            answering = False
    keep(reply[position:])
    blocks = [_CONTROL_TOKEN.sub(" ", "".join(block)).strip() for block in (outside, *answers)]
    text = next(filter(None, reversed(blocks)), "")
    for wrapper in (_BOXED, _BOXED_TEXT):
        if match := wrapper.fullmatch(text):
            text = match[1]
    return Final(text, thinking or answering or None)


def closes_unopened_block(reply: str) -> bool:
    """Tell whether a reply's first tag ends reasoning, which its chat template then began."""
    first = _TAG.search(reply)
    return first is not None and first.lastgroup == "end_think"


def opening_in(prompt: object) -> str:
    """Return the tag with which a chat template has begun the reply's reasoning, or ""."""
    ending = prompt.rstrip()[-20:] if isinstance(prompt, str) else ""
    tags = [tag for tag in _TAG.finditer(ending) if tag.end() == len(ending)]
    return tags[0][0] if tags and tags[0].lastgroup == "think" else ""
