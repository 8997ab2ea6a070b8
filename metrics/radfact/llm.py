"""Splitting and entailment by a language model: `Runtime.judge`."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from cxr_tasks.core.signature import digest
from cxr_tasks.judges.asking import Read, ask
from cxr_tasks.judges.base import Query
from cxr_tasks.metrics.core import Runtime
from cxr_tasks.metrics.radfact import prompts
from cxr_tasks.metrics.radfact.checker import Claim, Verdict
from cxr_tasks.text.phrases import passages

VERSION = 2

_WITHOUT_JUDGE = "The radfact_nli_* metrics"
_PASSAGE_CHARACTERS = 1200  # the phrases of a longer one may not fit in a reply
_TRIAL = prompts.judging_query(Claim("No rib lesion.", ("The ribs are normal.", "Aortic stent.")))
_PROMPTS = digest([astuple(prompts.splitting_query("")), astuple(_TRIAL)])


@dataclass(frozen=True)
class LlmChecker:
    def prepare(self, runtime: Runtime) -> str:
        judge = runtime.required_judge(_WITHOUT_JUDGE)
        return f"radfact.{VERSION}@{judge.prepare(_TRIAL)},prompt.{_PROMPTS}"

    def split(self, reports: Sequence[str], runtime: Runtime) -> list[list[str] | None]:
        parts = [passages(report, _PASSAGE_CHARACTERS) for report in reports]
        texts = [text for its_parts in parts for text in its_parts]
        queries = list(map(prompts.splitting_query, texts))
        found = self._ask(queries, _phrases, "Splitting reports", runtime)
        phrases = dict(zip(texts, found, strict=True))
        return [
            None
            if any(phrases[text] is None for text in its_parts)
            else [phrase for text in its_parts for phrase in phrases[text]]
            for its_parts in parts
        ]

    def verify(self, claims: Sequence[Claim], runtime: Runtime) -> list[Verdict | None]:
        queries = list(map(prompts.judging_query, claims))
        found = self._ask(queries, _verdict, "Judging phrases", runtime)
        return [Verdict(each[0], tuple(each[1])) if each else None for each in found]

    def _ask(self, queries: Sequence[Query], read: Read, title: str, runtime: Runtime) -> list[Any]:
        judge, identity = runtime.required_judge(_WITHOUT_JUDGE), self.prepare(runtime)
        return ask(judge, identity, queries, read, title, runtime.accept_failures)


def _phrases(query: Query, reply: dict[str, Any]) -> list[str] | None:
    phrases = reply.get("phrases")
    is_texts = isinstance(phrases, list) and all(isinstance(each, str) for each in phrases)
    return phrases if is_texts else None


def _verdict(query: Query, reply: dict[str, Any]) -> tuple[bool, list[int]] | None:
    """Read a reply. Entailment counts only with evidence, all of which exists."""
    entailed = {"true": True, "false": False}.get(str(reply.get("entailed")).lower())
    evidence = reply.get("evidence") or []
    cited = {str(number) for number in (evidence if isinstance(evidence, list) else [evidence])}
    real = cited & json.loads(query.question)["report"].keys()
    if entailed is None or (entailed and (not real or real != cited)):
        return None
    return entailed, sorted(int(number) - 1 for number in real)
