"""Which view an image is, and how a finding has changed between two."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.errors import some_of
from cxr_tasks.core.records import Change, Given, Image, Study, View
from cxr_tasks.core.validation import Switch
from cxr_tasks.tasks.protocols.base import Funnel, frontal, shuffled
from cxr_tasks.tasks.protocols.closed.base import Block, Case, Closed, in_turn, one_of_each
from cxr_tasks.tasks.protocols.closed.label_logic import spoken

logger = logging.getLogger(__name__)

_PROJECTIONS = {"PA": "Posteroanterior (PA)", "AP": "Anteroposterior (AP)"}
_CHANGES = tuple(change.capitalize() for change in Change)


@dataclass(frozen=True)
class WhichView(Closed):
    """Choose the view."""

    template = "view"
    _needs = "both frontal and lateral images, or both PA and AP ones"

    def _blocks(self, release: Release, funnel: Funnel) -> list[Block]:
        images = [(study, image) for study in release.studies for image in study.images]
        funnel.counts["images"] = len(images)
        frontals = {image.projection for _, image in images if image.view is View.FRONTAL}
        by_projection = _PROJECTIONS.keys() <= frontals
        known = funnel.keep("of a known view", images, lambda its: _view(its[1], by_projection))
        cases = [
            Case(study, view, image.id, view, images=(image,), given=(Given(image.view.value),))
            for study, image in known
            for view in [_view(image, by_projection)]
        ]
        views = sorted({case.answer for case in cases})
        return one_of_each(cases, views) if len(views) > 1 else []


def _view(image: Image, by_projection: bool) -> str:
    if image.view is View.FRONTAL and by_projection:
        return _PROJECTIONS.get(image.projection, "")
    return "" if image.view is View.UNKNOWN else image.view.capitalize()


@dataclass(frozen=True)
class Progression(Closed):
    """Say how a finding has changed."""

    balanced: Switch = True  # False asks about every pair, as papers on MS-CXR-T do

    template = "progression"
    _needs = "studies with a prior frontal image, and findings that have changed in different ways"

    @property
    def identity(self) -> str:
        return super().identity + ("" if self.balanced else ",all")

    def _blocks(self, release: Release, funnel: Funnel) -> Iterator[Block]:
        studies = funnel.with_frontal(release.studies)
        what = "with a prior one"
        studies = funnel.keep(what, studies, lambda it: it.prior and it.prior.first(View.FRONTAL))
        studies = funnel.keep("with a labelled change", studies, lambda study: study.progression)
        cases = [case for study in studies for case in _changes(study)]
        funnel.counts["changes in them"] = len(cases)
        if not self.balanced:
            return _singly(shuffled(cases, lambda case: (case.study.id, case.part)))
        blocks = {
            name: one_of_each((case for case in cases if case.topic == name), _CHANGES)
            for name in shuffled({case.topic for case in cases}, str)
        }
        if not any(blocks.values()):
            return _across_findings(cases, release, funnel)
        if unasked := sorted(name for name in blocks if not blocks[name]):
            logger.warning(
                f"progression: {release.source} is too small to balance the answers for "
                f"{some_of(unasked)}, which it leaves out."
            )
        return in_turn(blocks.values())


def _changes(study: Study) -> Iterator[Case]:
    assert study.prior
    images, given = (frontal(study.prior), frontal(study)), (Given.PRIOR, Given.FRONTAL)
    for name, change in study.progression.items():
        fields = {"finding": spoken(name).lower()}
        yield Case(study, change.capitalize(), name.lower(), name, fields, images, given)


def _across_findings(cases: list[Case], release: Release, funnel: Funnel) -> Iterator[Block]:
    counts = Counter(case.answer for case in cases)
    if len(counts) < 2:
        return iter(())
    funnel.counts["findings with all three answers"] = 0
    logger.warning(
        "progression: %s is too small to balance the answers for any one finding (%s in all), so "
        "a model that sees no image can score above chance.",
        release.source,
        ", ".join(f"{counts[answer]} {answer.lower()}" for answer in _CHANGES),
    )
    return _singly([case for block in one_of_each(cases, sorted(counts)) for case in block.cases])


def _singly(cases: list[Case]) -> Iterator[Block]:
    return (Block([case], _CHANGES) for case in cases)
