"""Which scores a record lacks, and their computation in a process of its own."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cxr_tasks.answers import PARSERS
from cxr_tasks.core.errors import SetupError
from cxr_tasks.metrics import compute
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.runs import record
from cxr_tasks.runs.run import Run
from cxr_tasks.sweeps import processes
from cxr_tasks.sweeps.processes import Command

_WORDS = (sys.executable, "-P", "-m", "cxr_tasks.sweeps.scorer")


@dataclass(frozen=True)
class Scorers:
    metadata: Mapping[str, Any]
    variants: Mapping[str, str]  # for each metric that can run, its scorer's name for itself
    left_out: Mapping[str, str]  # the others, with the reason
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def checked(
        cls, metadata: Mapping[str, Any], metrics: Sequence[str], dataset: str, *, download: bool
    ) -> "Scorers":
        """In a child, because trying a judge or a device would leave this process on the GPU."""
        job = json.dumps(["check", metadata, metrics, dataset, download])
        try:
            output = processes.output_of(Command(_WORDS), job, quiet=False)
        except SetupError as error:
            raise SetupError(f"The check of the scorers failed. {error}") from None
        answer = json.loads(output.splitlines()[-1])
        if "problem" in answer:
            raise SetupError(answer["problem"])
        return cls(metadata, **answer)

    def missing(self, run: Run, metrics: Sequence[str]) -> list[str]:
        """Those that can be computed, and that today's parser, scorer and rules have not."""

        def is_current(name: str) -> bool:
            signature = run.scores[name].signature if name in run.scores else ""
            parts = f"|parser:{PARSERS[run.parser].identity}|", f"|scorer:{self.variants[name]}|"
            return all(part in signature for part in parts) and compute.is_current(signature)

        return [name for name in metrics if name in self.variants and not is_current(name)]

    def complete(self, wanted: Mapping[Path, Sequence[str]], log: Path) -> str | None:
        """What ended a scoring process, if anything did. All that can be scored still is."""
        failure = self._add(wanted, log)
        if not failure:
            return None
        by_needs: dict[str, list[str]] = {}
        for name in dict.fromkeys(name for names in wanted.values() for name in names):
            by_needs.setdefault(METRICS[name].needs, []).append(name)
        for names in by_needs.values():  # each apart, so that the one that crashed costs no other
            some = {path: [name for name in its if name in names] for path, its in wanted.items()}
            failure = self._add(some, log) or failure
        return failure

    def _add(self, wanted: Mapping[Path, Sequence[str]], log: Path) -> str | None:
        lacking = {str(path): self.missing(record.read(path), its) for path, its in wanted.items()}
        if not (job := {path: metrics for path, metrics in lacking.items() if metrics}):
            return None
        return processes.run(
            Command(_WORDS, self.env), log, json.dumps(["score", self.metadata, job])
        )
