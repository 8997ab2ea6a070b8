"""What stands beside the scores: the shares of distinct, empty, refused and unreadable replies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cxr_tasks.core.records import Outcome
from cxr_tasks.metrics.core import ALL_COLUMNS, Mean, Metric, Pair, Rows, Runtime

_NON_ANSWERS = (Outcome.EMPTY, Outcome.REFUSED, Outcome.UNREADABLE)


@dataclass(frozen=True)
class _Replies:
    def prepare(self, runtime: Runtime) -> str:
        return "replies.1"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        seen: set[str] = set()
        rows = []
        for pair in pairs:
            text = " ".join(pair.prediction.casefold().split())
            rows.append([text not in seen, *(pair.outcome is kind for kind in _NON_ANSWERS), True])
            seen.add(text)
        return Rows(np.array(rows, dtype=np.float64), kept=ALL_COLUMNS)


def metrics() -> Iterator[Metric]:
    # Whether a reply is new depends on the others, so its rows cannot be resampled.
    yield Metric("replies_distinct", _Replies(), Mean(0), None, has_interval=False, reads=None)
    for column, outcome in enumerate(_NON_ANSWERS, start=1):
        yield Metric(f"replies_{outcome}", _Replies(), Mean(column), False, reads=None)
