"""What a scorer needs of a judge: chat questions in, text out."""

import json
import re
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from cxr_tasks.text.preparation import encodable

MAX_TOKENS = 1024  # of a reply, unless the user says otherwise

Schema = Mapping[str, Any]
Replies = Generator[tuple[int, str | None], None, None]

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_CONTROL_TOKEN_START = re.compile(r"<(?![\s\d=])|\[(?=[A-Za-z/])|\u25c1")


@dataclass(frozen=True)
class Prompt:
    """What all questions of one kind begin with, so that a server can cache it."""

    instructions: str
    examples: tuple[tuple[str, str], ...] = ()  # each a question and its reply


@dataclass(frozen=True, slots=True)
class Query:
    prompt: Prompt
    question: str
    schema: Schema | None = None  # of the reply, for a judge that can enforce it

    def messages(self) -> list[dict[str, str]]:
        """Write it as a chat. There is no system turn, as some templates refuse or drop it."""
        turns = [*(turn for example in self.prompt.examples for turn in example), self.question]
        turns[0] = f"{self.prompt.instructions}\n\n{turns[0]}"
        return [
            {"role": "assistant" if place % 2 else "user", "content": turn}
            for place, turn in enumerate(turns)
        ]


class Judge(Protocol):
    def prepare(self, trial: Query) -> str:
        """Check that the judge can answer a query like `trial`, and name it for the signature.

        The name stands for all that moves a reply, and holds no address or key.
        """

    def answer(self, queries: Sequence[Query]) -> Replies:
        """Yield each query's place and reply, in any order. None: it got no whole reply."""

    def release(self) -> None:
        """Give back any memory. The judge can still be asked afterwards."""


def quoted(data: object) -> str:
    """Write `data` as one line of JSON in which a tokeniser finds no chat control token."""

    def defused(string: re.Match[str]) -> str:
        return _CONTROL_TOKEN_START.sub(lambda mark: f"\\u{ord(mark[0]):04x}", string[0])

    return _STRING.sub(defused, encodable(json.dumps(data, ensure_ascii=False)))


def object_schema(**properties: Schema) -> Schema:
    """Make an object's JSON schema, in the strict form that OpenAI and Azure demand."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
