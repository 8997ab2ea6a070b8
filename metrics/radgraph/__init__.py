"""RadGraph F1: how far the entities and relations of two reports agree.

On 0..1, higher is better; the mean over pairs. A pair with an empty text or no entities on either
side scores 0. Importing this package imports neither torch nor the publisher's `radgraph`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows, Runtime
from cxr_tasks.metrics.radgraph import extraction
from cxr_tasks.metrics.radgraph.files import ORIGINAL, XL
from cxr_tasks.metrics.radgraph.graphs import FORMS, MAX_CHARACTERS, MAX_WORDS
from cxr_tasks.metrics.rows import mean_rows

__all__ = ["FORMS", "ORIGINAL", "XL", "RadGraph", "metrics"]


@dataclass(frozen=True)
class RadGraph:
    """Scores each pair in each of `FORMS`."""

    model: str

    def prepare(self, runtime: Runtime) -> str:
        return extraction.prepare(self.model, runtime)

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        texts = [text for pair in pairs for text in (pair.prediction, pair.reference)]
        graphs = extraction.extract(self.model, texts, runtime)
        values = [
            [form(predicted, true) for form in FORMS.values()]
            for predicted, true in zip(graphs[::2], graphs[1::2], strict=True)
        ]
        limit = f"{MAX_WORDS:,} words or {MAX_CHARACTERS:,} characters"
        notes = {
            "empty texts, whose pairs have a RadGraph F1 of 0": sum(each.empty for each in graphs),
            "texts that RadGraph read in several windows": sum(each.windowed for each in graphs),
            f"texts cut at {limit} for RadGraph": sum(each.cut for each in graphs),
        }
        return mean_rows(np.reshape(values, (len(pairs), len(FORMS))), notes)


def metrics() -> Iterator[Metric]:
    for column, form in enumerate(FORMS):
        models = {"_original": ORIGINAL} if form == "mean" else {"": XL, "_original": ORIGINAL}
        for suffix, model in models.items():
            needs = f"the extra radgraph; {model} weights"
            yield Metric(f"radgraph_{form}{suffix}", RadGraph(model), Mean(column), needs=needs)
