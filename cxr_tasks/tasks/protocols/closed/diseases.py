"""Open identification: which findings does this image show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cxr_tasks.core import references
from cxr_tasks.core.dataset import Release
from cxr_tasks.core.records import Question, Study
from cxr_tasks.core.vocabulary import HARDWARE, NO_FINDING, implied_by
from cxr_tasks.tasks.protocols.base import Funnel, frontal, question_on, shuffled
from cxr_tasks.tasks.protocols.closed.base import Sized
from cxr_tasks.tasks.protocols.closed.label_logic import in_order, shown, spoken

_ABNORMAL_PER_NORMAL = 4  # or else "no finding" would score well on a set that is mostly normal


@dataclass(frozen=True)
class Diseases(Sized):
    parser = "diseases"
    template = "diseases"
    _needs = "a study with one finding labelled present and another labelled absent"

    def questions(self, release: Release, funnel: Funnel) -> list[Question]:
        studies = shuffled(funnel.with_frontal(release.studies), lambda study: study.id)
        names = in_order(name for study in studies for name in study.labels)
        studies = funnel.keep(
            "with a finding, or labelled normal",
            studies,
            lambda study: shown(study.labels) or study.labels.get(NO_FINDING),
        )
        if len(names) > 1:  # where nothing is known to be absent, naming everything would be right
            studies = funnel.keep(
                "with one known to be absent",
                studies,
                lambda study: set(_known(study, names)) - shown(study.labels),
            )
        mixed = _mixed(studies, min(_ABNORMAL_PER_NORMAL, len(names)))
        return self._drawn((self._ask(study, names) for study in mixed), release, funnel)

    def _ask(self, study: Study, names: Sequence[str]) -> Question:
        return question_on(
            study,
            self.template,
            [frontal(study)],
            references.of_names(in_order(shown(study.labels)) or [NO_FINDING]),
            fields={"names": ", ".join(map(spoken, names))},
            options=_known(study, names),
        )


def _known(study: Study, names: Sequence[str]) -> list[str]:
    """A study with no finding has none of the set's diseases, even where their labels are blank."""
    known = set(study.labels)
    if study.labels.get(NO_FINDING):
        known |= set(names) - HARDWARE
    there = shown(study.labels)
    return in_order(known - (implied_by(there) - there))  # such a label contradicts the others


def _mixed(studies: Sequence[Study], abnormal_per_normal: int) -> Iterator[Study]:
    normal = (study for study in studies if not shown(study.labels))
    abnormal = (study for study in studies if shown(study.labels))
    for count, study in enumerate(abnormal, start=1):
        yield study
        if count % abnormal_per_normal == 0 and (next_normal := next(normal, None)):
            yield next_normal
