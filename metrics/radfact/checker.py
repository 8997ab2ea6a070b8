"""RadFact's two kinds of judge. Each splits reports into phrases, and judges claims.

In their results, None is a failure that the user has accepted.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import chain
from typing import Any, NamedTuple

from cxr_tasks.core.signature import digest
from cxr_tasks.files.cache import cached
from cxr_tasks.judges.asking import Read, ask
from cxr_tasks.judges.base import Query
from cxr_tasks.metrics.core import Runtime
from cxr_tasks.metrics.networks import Network
from cxr_tasks.metrics.radfact import prompts
from cxr_tasks.text.phrases import passages, phrases
from cxr_tasks.text.preparation import encodable

_LLM_NAME, _NLI_NAME = "radfact.2", "radfact_nli.2"  # raise a version if a verdict may change
_WITHOUT_JUDGE = "The radfact_nli_* metrics"
_PASSAGE_CHARACTERS = 1200  # the phrases of a longer one may not fit in a reply
_TRIAL = prompts.judging_query("No rib lesion.", ("The ribs are normal.", "Aortic stent."))
_PROMPTS = digest([astuple(prompts.splitting_query("")), astuple(_TRIAL)])

MODEL = Network(
    "facebook/bart-large-mnli",
    "BartForSequenceClassification",
    "RadFact's NLI model",
    ("entailment",),
)
_MAX_TOKENS = 256  # of the two phrases together


class Claim(NamedTuple):
    phrase: str
    premises: tuple[str, ...]  # the distinct phrases of the other report; at least one


class Verdict(NamedTuple):
    entailed: bool
    evidence: tuple[int, ...] = ()  # places among the premises
    cut: bool = False  # the judge saw only a part of the text


@dataclass(frozen=True)
class LlmChecker:
    """Splits and judges by a language model: `Runtime.judge`."""

    def prepare(self, runtime: Runtime) -> str:
        judge = runtime.required_judge(_WITHOUT_JUDGE)
        return f"{_LLM_NAME}@{judge.prepare(_TRIAL)},prompt.{_PROMPTS}"

    def split(self, reports: Sequence[str], runtime: Runtime) -> list[list[str] | None]:
        parts = [passages(report, _PASSAGE_CHARACTERS) for report in reports]
        texts = [text for its_parts in parts for text in its_parts]
        queries = list(map(prompts.splitting_query, texts))
        found = self._ask(queries, _phrases, "Splitting reports", runtime)
        by_text = dict(zip(texts, found, strict=True))
        by_report = ([by_text[text] for text in its_parts] for its_parts in parts)
        return [None if None in each else list(chain(*each)) for each in by_report]

    def verify(self, claims: Sequence[Claim], runtime: Runtime) -> list[Verdict | None]:
        queries = [prompts.judging_query(*claim) for claim in claims]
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


@dataclass(frozen=True)
class NliChecker:
    """Splits by rule, and judges by an NLI model that reads two phrases at a time."""

    def prepare(self, runtime: Runtime) -> str:
        return f"{_NLI_NAME}@{MODEL.prepare(runtime)}"

    def split(self, reports: Sequence[str], runtime: Runtime) -> list[list[str] | None]:
        return [phrases(report) for report in reports]

    def verify(self, claims: Sequence[Claim], runtime: Runtime) -> list[Verdict | None]:
        keys = [[json.dumps([it, claim.phrase]) for it in claim.premises] for claim in claims]
        every_key = (key for its_keys in keys for key in its_keys)
        identity = f"{_NLI_NAME}@{MODEL.identity(runtime)}"
        results = cached(identity, every_key, lambda new: _judge(new, runtime))
        verdicts: list[Verdict | None] = []
        for its_keys in keys:
            entails, cut = zip(*(results[key] for key in its_keys), strict=True)
            evidence = tuple(place for place, does in enumerate(entails) if does)
            verdicts.append(Verdict(bool(evidence), evidence, any(cut)))
        return verdicts


Checker = LlmChecker | NliChecker


def _judge(keys: list[str], runtime: Runtime) -> Iterator[tuple[str, tuple[bool, bool]]]:
    """Tell of each JSON pair whether the first text entails the second, and whether it was cut."""
    tokeniser = MODEL.tokeniser(runtime)
    tokeniser.enable_truncation(_MAX_TOKENS)
    # So that a "</s>" in a report is text, and not the token at which BART reads its verdict.
    tokeniser.encode_special_tokens = True
    ids, is_cut = {}, {}
    for key in keys:
        premise, phrase = map(encodable, json.loads(key))
        encoded = tokeniser.encode(premise, phrase)
        ids[key], is_cut[key] = encoded.ids, bool(encoded.overflowing)
    for key, entails in MODEL.run(ids, _entails, runtime):
        yield key, (entails, is_cut[key])


def _entails(output: Any, names: Mapping[int, str]) -> list[bool]:
    return [names[it].lower() == "entailment" for it in output.logits.argmax(dim=-1).tolist()]
