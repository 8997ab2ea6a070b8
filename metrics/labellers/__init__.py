"""Labellers read the 14 CheXpert findings from a report."""

from collections.abc import Sequence
from typing import Protocol

from cxr_tasks.metrics.core import Runtime
from cxr_tasks.metrics.labellers.chexbert import CheXbert
from cxr_tasks.text import labeller
from cxr_tasks.text.labels import Labelled

__all__ = ["LABELLERS", "Labeller", "label_all"]


class Labeller(Protocol):
    needs: str

    def prepare(self, runtime: Runtime) -> str:
        """Check that labelling can work, and name the rules or weights for the signature."""

    def label(self, texts: Sequence[str], runtime: Runtime) -> list[Labelled]: ...


class _Rules:
    needs = ""

    def prepare(self, runtime: Runtime) -> str:
        return f"rules.{labeller.VERSION}"

    def label(self, texts: Sequence[str], runtime: Runtime) -> list[Labelled]:
        return [Labelled(labeller.label_report(text)) for text in texts]


LABELLERS: dict[str, Labeller] = {"chexbert": CheXbert(), "rules": _Rules()}


def label_all(labeller: Labeller, texts: Sequence[str], runtime: Runtime) -> list[Labelled]:
    """Label each distinct text once: reports repeat a great deal."""
    distinct = sorted(set(texts))
    labelled = dict(zip(distinct, labeller.label(distinct, runtime), strict=True))
    return [labelled[text] for text in texts]
