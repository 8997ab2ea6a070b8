"""CheXbert (Smit et al. 2020) as a labeller. It imports torch only for what is not cached."""

import functools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cxr_tasks.files.cache import cached_bytes, once
from cxr_tasks.metrics.core import Runtime, UnavailableError
from cxr_tasks.metrics.weights import HubFile, fingerprint
from cxr_tasks.text.labels import FINDINGS, Label, Labelled

logger = logging.getLogger(__name__)

CHECKPOINT = HubFile("StanfordAIMI/RRG_scorers", "chexbert.pth")
VOCABULARY = HubFile("google-bert/bert-base-uncased", "vocab.txt")

_PUBLISHED_CHECKPOINT = "6550703c92d6"
_PUBLISHED_VOCABULARY = "07eced375cec"
# What the cache holds for a text.
_READING = np.dtype([("classes", "u1", len(FINDINGS)), ("cut", "?"), ("vector", "<f4", 768)])


class CheXbert:
    needs = "CheXbert's weights"

    def prepare(self, runtime: Runtime) -> str:
        checkpoint, vocabulary = CHECKPOINT.locate(runtime), VOCABULARY.locate(runtime)
        if fingerprint(vocabulary) != _PUBLISHED_VOCABULARY:
            raise UnavailableError(
                f"{vocabulary} is not the vocabulary of bert-base-uncased. Put that one there."
            )
        weights = fingerprint(checkpoint)
        once(f"chexbert.1@{weights} fits", lambda: _check(checkpoint))
        if weights == _PUBLISHED_CHECKPOINT:
            return f"chexbert.1@{weights}"
        _warn_unpublished(checkpoint)
        return f"chexbert.1@unpublished-{weights}"

    def label(self, texts: Sequence[str], runtime: Runtime) -> list[Labelled]:
        readings = self._read(texts, runtime)
        columns = zip(readings["classes"].tolist(), readings["cut"].tolist(), strict=True)
        return [Labelled(tuple(map(Label, classes)), cut) for classes, cut in columns]

    def embed(self, texts: Sequence[str], runtime: Runtime) -> tuple[NDArray[np.float32], int]:
        """Give the last layer's [CLS] vector of each text, and count the texts that were cut."""
        readings = self._read(texts, runtime)
        return readings["vector"], int(readings["cut"].sum())

    def _read(self, texts: Sequence[str], runtime: Runtime) -> NDArray[np.void]:
        def compute(missing: list[str]) -> Iterator[tuple[str, bytes]]:
            from cxr_tasks.metrics import devices
            from cxr_tasks.metrics.labellers.chexbert_model import read_reports

            files = CHECKPOINT.locate(runtime), VOCABULARY.locate(runtime)
            for text, *reading in read_reports(missing, *files, devices.choose(runtime)):
                yield text, np.array(tuple(reading), _READING).tobytes()

        collapsed = [" ".join(text.split()) for text in texts]
        readings = cached_bytes(self.prepare(runtime), collapsed, compute)
        return np.frombuffer(b"".join(readings[text] for text in collapsed), _READING)


def _check(checkpoint: Path) -> None:
    from cxr_tasks.metrics.labellers.chexbert_model import read_checkpoint

    read_checkpoint(checkpoint)


@functools.cache
def _warn_unpublished(checkpoint: Path) -> None:
    logger.warning(
        "%s is not the published CheXbert checkpoint, so do not set its scores beside published "
        "ones. Their signature says so.",
        checkpoint,
    )
