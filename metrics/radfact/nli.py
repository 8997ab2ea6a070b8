"""Splitting by rule, and entailment by an NLI model that reads two phrases at a time."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cxr_tasks.files.cache import cached, once
from cxr_tasks.metrics.core import Runtime
from cxr_tasks.metrics.radfact.checker import Claim, Verdict
from cxr_tasks.metrics.weights import HubModel
from cxr_tasks.text import sentences

MODEL = HubModel("facebook/bart-large-mnli")
VERSION = 1


@dataclass(frozen=True)
class NliChecker:
    def prepare(self, runtime: Runtime) -> str:
        def check() -> None:
            from cxr_tasks.metrics.radfact import nli_model

            nli_model.load(MODEL.locate(runtime))

        identity = self._identity(runtime)
        once(f"{identity} fits", check)
        return identity

    def split(self, reports: Sequence[str], runtime: Runtime) -> list[list[str] | None]:
        return [sentences.phrases(report) for report in reports]

    def verify(self, claims: Sequence[Claim], runtime: Runtime) -> list[Verdict | None]:
        def keys(claim: Claim) -> list[str]:
            return [json.dumps([premise, claim.phrase]) for premise in claim.premises]

        def compute(missing: list[str]) -> Iterator[tuple[str, object]]:
            from cxr_tasks.metrics import devices
            from cxr_tasks.metrics.radfact import nli_model

            texts = [json.loads(key) for key in missing]
            judged = nli_model.judge(texts, MODEL.locate(runtime), devices.choose(runtime))
            return ((missing[place], result) for place, result in judged)

        every_key = (key for claim in claims for key in keys(claim))
        results = cached(self._identity(runtime), every_key, compute)

        def verdict(claim: Claim) -> Verdict:
            entails, cut = zip(*(results[key] for key in keys(claim)), strict=True)
            evidence = tuple(place for place, does in enumerate(entails) if does)
            return Verdict(bool(evidence), evidence, any(cut))

        return [verdict(claim) for claim in claims]

    def _identity(self, runtime: Runtime) -> str:
        return f"radfact_nli.{VERSION}@{MODEL.identity(runtime)}"
