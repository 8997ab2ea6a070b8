"""A dataset, a protocol and a metric for cxr-tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import cxr_tasks as cxr


def read(request: cxr.Request) -> cxr.Release:
    """Read films.csv, which has a row for each PNG file, from the folder `ward` in CXR_DATA."""
    copy = cxr.find_copy("ward", "the ward's archive")
    table = cxr.read_table(copy.require("films.csv"), ("film", "patient", "impression"))
    files = copy.require_images([f"{row.text('film')}.png" for row in table.rows])
    studies = []
    for row in table.rows:
        film = row.text("film")
        image = cxr.Image(film, files[f"{film}.png"], cxr.View.FRONTAL)
        studies.append(
            cxr.Study(film, (image,), row.text("patient"), impression=row.text("impression"))
        )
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

    def questions(self, release: cxr.Release, funnel: cxr.Funnel) -> list[cxr.Question]:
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
