"""Which scores a record lacks, and their computation in a process of its own."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from cxr_tasks.answers import PARSERS
from cxr_tasks.core.errors import SetupError
from cxr_tasks.metrics import compute
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.runs import record
from cxr_tasks.runs.run import Run
from cxr_tasks.sweeps import processes
from cxr_tasks.sweeps.processes import Command

_COMMAND = (sys.executable, "-P", "-m", "cxr_tasks.sweeps.scoring_process")


@dataclass(frozen=True)
class Scorers:
    """The scorers of one model. They run in a child, which leaves the GPU when it ends."""

    metadata: Mapping[str, Any]
    include_paths: Sequence[str]  # whose tasks may bring metrics and datasets
    variants: Mapping[str, str] = field(default_factory=dict)  # by metric, its scorer's identity
    left_out: Mapping[str, str] = field(default_factory=dict)  # the other metrics, with the reason
    env: Mapping[str, str] = field(default_factory=dict)

    def checked(self, metrics: Sequence[str], dataset: str, *, download: bool) -> Self:
        """Find out which of the metrics can run."""
        request = self._request(metrics=metrics, dataset=dataset, download=download)
        try:
            output = processes.output_of(Command(_COMMAND), request, quiet=False)
        except SetupError as error:
            raise SetupError(f"The check of the scorers failed. {error}") from None
        answer = json.loads(output.splitlines()[-1])
        if "problem" in answer:
            raise SetupError(answer["problem"])
        return replace(self, **answer)

    def missing(self, run: Run, metrics: Sequence[str]) -> list[str]:
        """List the metrics that can run, and have no score by today's parser and scorer."""

        def is_current(name: str) -> bool:
            signature = run.scores[name].signature if name in run.scores else ""
            parts = f"|parser:{PARSERS[run.parser].identity}|", f"|scorer:{self.variants[name]}|"
            return all(part in signature for part in parts) and compute.is_current(signature)

        return [name for name in metrics if name in self.variants and not is_current(name)]

    def complete(self, wanted: Mapping[Path, Sequence[str]], log: Path) -> str | None:
        """Add the missing scores to records. Return what ended a process, if anything did."""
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
        if not (records := {path: metrics for path, metrics in lacking.items() if metrics}):
            return None
        return processes.run(Command(_COMMAND, self.env), log, self._request(records=records))

    def _request(self, **work: object) -> str:
        return json.dumps({"metadata": self.metadata, "include_paths": self.include_paths, **work})
