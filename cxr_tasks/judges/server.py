"""A judge behind an OpenAI-compatible server, such as vLLM, llama.cpp or Azure."""

import json
import logging
import queue
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cxr_tasks.core import secrets
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.signature import digest
from cxr_tasks.files import cache
from cxr_tasks.judges.base import MAX_TOKENS, Prompt, Query, Replies, object_schema
from cxr_tasks.judges.replies import check_trial, objects_in
from cxr_tasks.judges.transport import Connection, NoAnswerError, RefusedError, is_azure
from cxr_tasks.text.reasoning import text_of

logger = logging.getLogger(__name__)

_ATTEMPTS = 6
_ATTEMPTS_AT_A_PROBE = 2
# Two each of OpenAI's and vLLM's, then Mistral's and OpenRouter's. Such a reply may be a draft.
_UNFINISHED = ("length", "content_filter", "abort", "repetition", "model_length", "error")
_OTHER_FIELDS = (
    "cxr_judge_args changes a request's fields: OpenAI's reasoning models need "
    "max_completion_tokens=8192,temperature=none."
)
_PING = Query(Prompt("Answer in one word."), "Are you there?")
# The question does not hint at the answer, so only a server that enforces the schema gives it.
_CANARY_WORD = "quokka"
_CANARY = Query(
    Prompt("Reply with a JSON object."),
    "Give one word.",
    object_schema(
        word={"type": "string", "enum": [_CANARY_WORD]},
        numbers={"type": "array", "items": {"type": "integer", "enum": [1]}, "maxItems": 1},
    ),
)


class _Probed(NamedTuple):
    identity: str
    name: str  # as the server gives it in its replies
    listed: str  # a digest of what the server lists about the model
    takes_schema: bool


@dataclass
class ServerJudge:
    address: str
    model: str
    arguments: Mapping[str, Any] = field(default_factory=dict)  # for each request; None removes
    concurrency: int = 8
    timeout_s: float = 120
    lazy: bool = False  # trust the last probe until a question must be asked
    _probed: _Probed | None = field(default=None, init=False)
    _recalled: _Probed | None = field(default=None, init=False)

    def prepare(self, trial: Query) -> str:
        if self.lazy and not self._probed:
            self._recalled = self._recalled or self._recall()
        return (self._recalled or self._probe(trial)).identity

    def answer(self, queries: Sequence[Query]) -> Replies:
        if not queries:
            return
        probed = self._probe(None)
        if self._recalled and self._recalled != probed:
            raise SetupError("The judge's server has changed since its last use. Score again.")
        places = iter(range(len(queries)))  # shared: each place goes to one thread
        done: queue.SimpleQueue[tuple[int, str | None] | Exception] = queue.SimpleQueue()
        stop = threading.Event()

        def work() -> None:
            try:
                with closing(Connection(self.address, self.timeout_s, stop)) as connection:
                    while not stop.is_set() and (place := next(places, None)) is not None:
                        done.put((place, self._reply(connection, queries[place], probed)))
            except Exception as error:
                done.put(error)

        for _ in range(min(self.concurrency, len(queries))):
            threading.Thread(target=work, daemon=True).start()  # so that Ctrl-C need not wait
        try:
            for _ in queries:
                if isinstance(result := done.get(), Exception):
                    raise result
                yield result
        finally:
            stop.set()

    def release(self) -> None:
        pass

    def _reply(self, connection: Connection, query: Query, probed: _Probed) -> str | None:
        try:
            completion = connection.complete(self._body(query, probed.takes_schema), _ATTEMPTS)
            if self._name_in(completion) != probed.name:  # as after a restart between two attempts
                raise SetupError("The judge's server has begun to answer with another model.")
            return _text(completion)
        except RefusedError:  # too long, or caught by a content filter
            return None
        except NoAnswerError:
            pass
        try:  # is it this question, or the server?
            connection.complete(self._body(_PING, False), attempts=1)
        except SetupError as error:
            raise SetupError(f"{error} Its replies so far are kept: score again.") from None
        return None

    def _body(self, query: Query, with_schema: bool) -> dict[str, Any]:
        body: dict[str, Any] = {"temperature": 0}
        if "max_completion_tokens" not in self.arguments:
            body["max_tokens"] = MAX_TOKENS
        if with_schema and query.schema:
            schema = _unbounded(query.schema) if is_azure(self.address) else query.schema
            described = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        body |= {**self.arguments, "model": self.model, "messages": query.messages()}
        return {name: value for name, value in body.items() if value is not None}

    def _probe(self, trial: Query | None) -> _Probed:
        if self._probed:
            return self._probed
        with closing(Connection(self.address, self.timeout_s)) as connection:

            def complete(query: Query, with_schema: bool) -> dict[str, Any]:
                return connection.complete(self._body(query, with_schema), _ATTEMPTS_AT_A_PROBE)

            listed = self._listed(connection)
            try:
                name = self._name_in(complete(_PING, False))
            except RefusedError as error:
                raise SetupError(f"{error} {_OTHER_FIELDS}") from None
            try:
                found = objects_in(_text(complete(_CANARY, True)) or "")
                enforced = [each.get("word") for each in found] == [_CANARY_WORD]
                takes_schema = True
            except (RefusedError, NoAnswerError):
                enforced = takes_schema = False
            if trial:
                check_trial(trial, _text(complete(trial, takes_schema)))
        if not enforced:
            logger.warning(
                "The judge's server does not enforce JSON schemas, so its replies are read as "
                "free text and more may fail. The signature says +free."
            )
        settings = digest([name, listed, self.arguments])
        identity = f"{name}#{settings}+{'json' if enforced else 'free'}"
        self._probed = _Probed(identity, name, listed, takes_schema)
        with suppress(OSError):  # it only saves a later probe
            self._note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._note.write_text(json.dumps(self._probed))
        return self._probed

    def _name_in(self, completion: Mapping[str, Any]) -> str:
        return _short(secrets.without_judge_key(str(completion.get("model") or self.model)))

    def _listed(self, connection: Connection) -> str:
        """What tells apart weights that are served under one name, where the server shows it."""
        models = connection.models()
        ours = [each for each in models if _stem(each["id"]) == _stem(self.model)]
        if len(models) == 1 and not ours:  # llama.cpp would answer under any name
            served = secrets.safe_excerpt(models[0]["id"])
            raise SetupError(f"The judge serves {served}, not {self.model}. Set cxr_judge_model.")
        facts = []
        for each in ours:
            meta = each["meta"] if isinstance(each.get("meta"), dict) else {}
            facts.append([_short(each.get("root") or ""), meta.get("n_params"), meta.get("size")])
        return digest(facts)

    @property
    def _note(self) -> Path:
        settings = digest([self.address, self.model, self.arguments])
        return cache.path().with_name(f"judge-{settings}.json")

    def _recall(self) -> _Probed | None:
        """The last probe's result, unless the server is up and lists other weights."""
        try:
            last = _Probed(*json.loads(self._note.read_text()))
        except (OSError, ValueError, TypeError):
            return None
        with closing(Connection(self.address, self.timeout_s)) as connection:
            try:
                return last if self._listed(connection) == last.listed else None
            except NoAnswerError as error:
                logger.warning("%s Using the cached replies of %s.", error, last.identity)
                return last


def _text(completion: Mapping[str, Any]) -> str | None:
    choice = completion["choices"][0]
    content = text_of(choice["message"].get("content"))
    whole = choice.get("finish_reason") not in _UNFINISHED
    return secrets.without_judge_key(content) if whole and content else None


def _unbounded(schema: Any) -> Any:
    """Azure's strict mode refuses a bound on the length of a list."""
    if not isinstance(schema, Mapping):
        return schema
    return {name: _unbounded(part) for name, part in schema.items() if name != "maxItems"}


def _short(model: object) -> str:
    """Without the folders, which differ between machines, and fit for a signature."""
    return re.sub(r"[^\w.-]", "_", re.split(r"[/\\]", str(model).rstrip("/"))[-1])


def _stem(model: str) -> str:
    return _short(model.removesuffix(":latest").removesuffix(".gguf")).lower()
