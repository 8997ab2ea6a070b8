"""Splitting by rule, and entailment by an NLI model that reads two phrases at a time."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cxr_tasks.files.cache import cached
from cxr_tasks.metrics.core import Runtime
from cxr_tasks.metrics.networks import Network
from cxr_tasks.metrics.radfact.checker import Claim, Verdict
from cxr_tasks.text.phrases import phrases
from cxr_tasks.text.preparation import encodable

MODEL = Network(
    "facebook/bart-large-mnli",
    "BartForSequenceClassification",
    "RadFact's NLI model",
    ("entailment",),
)

_NAME = "radfact_nli.2"  # raise the version whenever a verdict may change
_MAX_TOKENS = 256  # of the two phrases together


@dataclass(frozen=True)
class NliChecker:
    def prepare(self, runtime: Runtime) -> str:
        return f"{_NAME}@{MODEL.prepare(runtime)}"

    def split(self, reports: Sequence[str], runtime: Runtime) -> list[list[str] | None]:
        return [phrases(report) for report in reports]

    def verify(self, claims: Sequence[Claim], runtime: Runtime) -> list[Verdict | None]:
        keys = [[json.dumps([it, claim.phrase]) for it in claim.premises] for claim in claims]
        every_key = (key for its_keys in keys for key in its_keys)
        identity = f"{_NAME}@{MODEL.identity(runtime)}"
        results = cached(identity, every_key, lambda new: _judge(new, runtime))
        verdicts: list[Verdict | None] = []
        for its_keys in keys:
            entails, cut = zip(*(results[key] for key in its_keys), strict=True)
            evidence = tuple(place for place, does in enumerate(entails) if does)
            verdicts.append(Verdict(bool(evidence), evidence, any(cut)))
        return verdicts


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
