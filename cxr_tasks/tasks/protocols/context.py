"""MAIRA-2's inputs: up to three images, the prior report, and the sections before Findings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cxr_tasks.core import references
from cxr_tasks.core.dataset import Release
from cxr_tasks.core.records import Finding, Given, Image, Question, Study, View
from cxr_tasks.tasks.prompts import quoted
from cxr_tasks.tasks.protocols.base import Funnel, TaskProtocol, frontal, question_on
from cxr_tasks.tasks.protocols.leaks import safe_context, safe_priors
from cxr_tasks.text import negation
from cxr_tasks.text.characters import one_line

_SECTIONS = (Given.INDICATION, Given.TECHNIQUE, Given.COMPARISON)
# An ablation takes an image away together with the text that speaks of it.
_ABLATIONS = {
    "prior": (Given.PRIOR, Given.PRIOR_REPORT, Given.COMPARISON),
    "lateral": (Given.LATERAL, Given.TECHNIQUE),
    "indication": (Given.INDICATION,),
}
_HAD = {"prior": "a prior image", "lateral": "a lateral image", "indication": "an Indication"}
_IMAGE_NAMES = {
    Given.FRONTAL: "the frontal view of the current chest X-ray",
    Given.LATERAL: "its lateral view",
    Given.PRIOR: "the frontal view of an earlier study",
}
_NONE = negation.any_of(*negation.NONE, "no", "not", "n/a", "na", "unavailable")
_NO_COMPARISON = re.compile(rf"\W*(?:$|{_NONE}|there (?:is|are|were) no\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Context(TaskProtocol):
    """Ask for the Findings, or a grounded report, given all that MAIRA-2 is given."""

    grounded: bool = False
    without: str | None = None  # an ablation
    frontal_only: bool = False
    each_frontal: bool = False  # one question for each frontal image, and not for each study

    def __post_init__(self) -> None:
        if self.without and self.without not in _ABLATIONS:
            raise ValueError(f"without must be one of {', '.join(_ABLATIONS)}")

    @property
    def identity(self) -> str:
        frontal_only = "-frontal" if self.frontal_only else ""
        each_frontal = "-each" if self.each_frontal else ""
        return f"{self._template}{frontal_only}{each_frontal}.1"

    @property
    def parser(self) -> str:
        return "grounded" if self.grounded else "report"

    @property
    def condition(self) -> dict[str, str]:
        return {"without": self.without} if self.without else {}

    @property
    def _template(self) -> str:
        return "grounded" if self.grounded else "context"

    def questions(self, release: Release, funnel: Funnel) -> list[Question]:
        if self.grounded:
            studies = funnel.keep("with grounded findings", release.studies, _sentences)
        else:
            studies = funnel.keep("with Findings", release.studies, lambda s: s.findings.strip())
        studies = safe_priors(safe_context(funnel.with_frontal(studies), _SECTIONS))
        if self.without:
            taken = _ABLATIONS[self.without][0]
            what = f"with {_HAD[self.without]}"
            studies = funnel.keep(what, studies, lambda study: taken in _inputs(study))
        if self.each_frontal:
            studies = [each for study in studies for each in _by_frontal(study)]
            funnel.counts["frontal images in them"] = len(studies)
        return list(map(self._ask, studies))

    def _ask(self, study: Study) -> Question:
        hidden = _ABLATIONS.get(self.without or "", ())
        if self.frontal_only:
            hidden += _ABLATIONS["prior"] + _ABLATIONS["lateral"]
        inputs = {part: each for part, each in _inputs(study).items() if part not in hidden}
        images = {part: each for part, each in inputs.items() if isinstance(each, Image)}
        texts = {part.value: str(inputs.get(part, "")) for part in (Given.PRIOR_REPORT, *_SECTIONS)}
        return question_on(
            study,
            self._template,
            list(images.values()),
            references.of_findings(_sentences(study))
            if self.grounded
            else one_line(study.findings),
            fields={"images": _by_position(list(images)), **texts},
            given=[part for part, each in inputs.items() if not _says_none(part, each)],
        )


def _by_frontal(study: Study) -> list[Study]:
    frontals = [image for image in study.images if image.view is View.FRONTAL]
    others = [image for image in study.images if image not in frontals]
    patient = study.patient or study.id
    return [
        replace(study, id=f"{study.id}/{image.id}", images=(image, *others), patient=patient)
        for image in frontals
    ]


def _inputs(study: Study) -> dict[Given, Image | str]:
    """What the study has. As in MAIRA-2, a prior report goes only with its image."""
    prior = study.prior
    prior_image = prior.first(View.FRONTAL) if prior else None
    inputs: dict[Given, Image | str | None] = {
        Given.FRONTAL: frontal(study),
        Given.LATERAL: study.first(View.LATERAL),
        Given.PRIOR: prior_image,
        Given.PRIOR_REPORT: _report(prior) if prior and prior_image else "",
        **{part: quoted(getattr(study, part.value)) for part in _SECTIONS},
    }
    return {part: each for part, each in inputs.items() if each}


def _says_none(part: Given, content: Image | str) -> bool:
    """A Comparison of "None." stands in the prompt, but shows the model no earlier study."""
    return part is Given.COMPARISON and bool(_NO_COMPARISON.match(str(content)))


def _report(study: Study) -> str:
    impression = one_line(study.impression)
    return quoted(f"{study.findings} {impression and f'Impression: {impression}'}")


def _sentences(study: Study) -> list[Finding]:
    return [replace(each, text=one_line(each.text)) for each in study.grounded if each.text.strip()]


def _by_position(parts: Sequence[Given]) -> str:
    """Servers are sent all images before the text, so the prompt can name them only so."""
    if len(parts) == 1:
        return f"The image is {_IMAGE_NAMES[parts[0]]}."
    places = zip(("first", "second", "third"), parts, strict=False)
    return " ".join(f"The {place} image is {_IMAGE_NAMES[part]}." for place, part in places)


PROTOCOLS = {"context": Context(), "grounded": Context(grounded=True)}
