"""One frontal image and the Indication in, one section of the report out."""

from dataclasses import dataclass
from typing import Literal

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.records import Given, Question, Study, View
from cxr_tasks.tasks.prompts import quoted
from cxr_tasks.tasks.protocols.base import Funnel, TaskProtocol, question_on
from cxr_tasks.tasks.protocols.leaks import safe_context
from cxr_tasks.text.characters import one_line


@dataclass(frozen=True)
class Section(TaskProtocol):
    section: Literal["findings", "impression"] = "findings"
    indication: bool = True
    # A published split is scored whole, with the first image where a study has no frontal.
    needs_frontal: bool = True

    @property
    def identity(self) -> str:
        return f"{self.section}{'' if self.needs_frontal else '-any-view'}.1"

    @property
    def parser(self) -> str:
        return "report" if self.section == "findings" else "impression"

    @property
    def condition(self) -> dict[str, str]:
        return {} if self.indication else {"without": Given.INDICATION.value}

    def questions(self, release: Release, funnel: Funnel) -> list[Question]:
        studies = funnel.keep(f"with {self.section.title()}", release.studies, self._reference)
        studies = funnel.keep("with an image", studies, lambda study: study.images)
        if self.needs_frontal:
            studies = funnel.with_frontal(studies)
        if self.indication:
            studies = safe_context(studies, (Given.INDICATION,))
        return list(map(self._ask, studies))

    def _reference(self, study: Study) -> str:
        return one_line(getattr(study, self.section))

    def _ask(self, study: Study) -> Question:
        image = study.first(View.FRONTAL) or study.images[0]
        indication = quoted(study.indication) if self.indication else ""
        view = Given.LATERAL if image.view is View.LATERAL else Given.FRONTAL
        return question_on(
            study,
            self.section,
            [image],
            self._reference(study),
            fields={"indication": indication},
            given=(view, Given.INDICATION) if indication else (view,),
        )


@dataclass(frozen=True)
class Summary(TaskProtocol):
    """The Findings in, the Impression out, with no image."""

    identity = "summary.1"
    parser = "impression"
    has_images = False

    def questions(self, release: Release, funnel: Funnel) -> list[Question]:
        studies = funnel.keep("with Findings", release.studies, lambda each: quoted(each.findings))
        studies = funnel.keep("with Impression", studies, lambda each: each.impression.strip())
        return list(map(self._ask, studies))

    def _ask(self, study: Study) -> Question:
        fields = {"findings": quoted(study.findings)}
        return question_on(
            study, "summary", (), one_line(study.impression), fields=fields, given=()
        )


PROTOCOLS = {
    "findings": Section(),
    "findings-any-view": Section(needs_frontal=False),
    "impression": Section("impression"),
    "summary": Summary(),
}
