"""A dataset, a protocol and a metric for cxr-tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import cxr_tasks as cxr


def read(request: cxr.Request) -> cxr.Release:
    """Read films.csv, which has a row for each PNG file beside it."""
    folder = cxr.dataset_folder("ward")
    if folder is None:
        raise cxr.SetupError("Put the ward's files in a folder named ward, in CXR_DATA.")
    table = cxr.read_table(folder / "films.csv", ("film", "patient", "impression"))
    studies = [
        cxr.Study(
            id=film,
            images=(cxr.Image(film, folder / f"{film}.png", cxr.View.FRONTAL),),
            patient=row.text("patient"),
            impression=row.text("impression"),
        )
        for row in table.rows
        for film in [row.text("film")]
    ]
    return cxr.Release("ward.1", table.path, studies)  # raise the 1 when the studies change


@dataclass(frozen=True)
class Handover(cxr.TaskProtocol):
    """Write one line for the next shift."""

    most_words: int = 20  # a task's YAML can set each field, under `settings`

    parser = "impression"
    templates: ClassVar = {"handover": "State the main finding in at most $most_words words."}

    @property
    def identity(self) -> str:
        return f"handover.1,words.{self.most_words}"

    def pose(self, release: cxr.Release, funnel: cxr.Funnel) -> list[cxr.Question]:
        studies = funnel.keep("with an Impression", release.studies, lambda it: it.impression)
        fields = {"most_words": str(self.most_words)}
        return [
            cxr.question_on(
                study, "handover", [study.first(cxr.View.FRONTAL)], study.impression, fields=fields
            )
            for study in funnel.with_frontal(studies)
        ]


@dataclass(frozen=True)
class WordCount:
    """Count each reply's words. The second column counts the replies."""

    def prepare(self, runtime: cxr.Runtime) -> str:
        return "words.1"  # stands in the signature

    def rows(self, pairs: Sequence[cxr.Pair], runtime: cxr.Runtime) -> cxr.Rows:
        return cxr.Rows(np.array([(len(pair.prediction.split()), 1.0) for pair in pairs]))


WARD = cxr.Dataset("ward", read, title="The ward's films")
HANDOVER = Handover()
WORDS = cxr.Metric("words", WordCount(), cxr.Mean(0), higher_is_better=None, bounds=(0, np.inf))
