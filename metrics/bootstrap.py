"""Seeded resampling of rows, by patient where patients are known."""

from collections.abc import Iterator, Sequence

import numpy as np

from cxr_tasks.metrics.core import Array, Pair

RESAMPLES = 1000
_SEED = 0
_DRAWS_PER_BLOCK = 2_000_000  # bounds memory whatever the size of the corpus


class Patients:
    """Resamples pairs by patient. The same pairs always get the same draws, which pairs runs."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        numbers: dict[tuple[str, str], int] = {}
        keys = (("patient", pair.patient) if pair.patient else ("study", pair.id) for pair in pairs)
        self._owners = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
        self.count = len(numbers)

    def totals(self, rows: Array) -> Array:
        """Sum each patient's rows."""
        totals = np.zeros((self.count, rows.shape[1]))
        np.add.at(totals, self._owners, rows)
        return totals

    def resampled(self, blocks: Sequence[Array], times: int = RESAMPLES) -> list[Array]:
        """Sum each block of rows in each resample. One patient gives no resample."""
        if self.count < 2 or not (blocks and times):
            return [block[:0] for block in blocks]
        totals = self.totals(np.hstack(blocks))
        sums = np.vstack([counts @ totals for counts in self._draws(times)])
        return np.hsplit(sums, np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=int))

    def _draws(self, times: int) -> Iterator[Array]:
        """How often each resample holds each patient, some resamples at a time."""
        # Unlike Generator, RandomState promises the same stream in every NumPy release.
        generator = np.random.RandomState(_SEED)
        step = max(1, _DRAWS_PER_BLOCK // self.count)
        for done in range(0, times, step):
            shape = min(step, times - done), self.count
            draws = generator.randint(self.count, size=shape, dtype=np.int64)
            yield np.array([np.bincount(draw, minlength=self.count) for draw in draws], float)
