"""The shape of a protocol: which studies, which prompt, which images, which reference."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self, TypeVar

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.options import Options
from cxr_tasks.core.plugins import Registry
from cxr_tasks.core.records import Facts, Given, Image, Question, Study, View
from cxr_tasks.core.signature import digest
from cxr_tasks.core.vocabulary import HARDWARE, NO_FINDING, present

Kept = TypeVar("Kept")


@dataclass
class Funnel:
    """How many are left after each filter, in order, for the user to see."""

    counts: dict[str, int] = field(default_factory=dict)

    def keep(self, what: str, items: Iterable[Kept], test: Callable[[Kept], object]) -> list[Kept]:
        """`what` follows a number, as in "with Findings"."""
        kept = list(filter(test, items))
        self.counts[what] = len(kept)
        return kept

    def with_frontal(self, studies: Iterable[Study]) -> list[Study]:
        return self.keep("with a frontal image", studies, lambda study: study.first(View.FRONTAL))


class TaskProtocol(ABC):
    """A kind of question.

    Each is a frozen dataclass, whose fields a task's YAML can set under `settings`.
    """

    has_images = True
    # Its own prompts by name, for `Question.template`. `$name` stands for one of the fields.
    templates: ClassVar[Mapping[str, str]] = {}

    @property
    @abstractmethod
    def identity(self) -> str:
        """Names the protocol, its version and its settings in the signature."""

    @property
    @abstractmethod
    def parser(self) -> str:
        """The key in `answers.PARSERS` of what reads the replies."""

    @property
    def condition(self) -> Mapping[str, str]:
        """The settings that make this an experiment to pair with another run."""
        return {}

    @property
    def image_ids(self) -> frozenset[str] | None:
        """The only images that it asks about, if it knows them before the data is read."""
        return None

    def with_options(self, options: Options) -> Self:
        return self

    @abstractmethod
    def pose(self, release: Release, funnel: Funnel) -> list[Question]:
        """Make the questions from a release's studies, and count each filter in `funnel`."""


PROTOCOLS: Registry[TaskProtocol] = Registry("protocol", TaskProtocol)


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items())


def check_size(size: object) -> None:
    if size is not None and (type(size) is not int or size < 1):
        raise ValueError("the size must be a whole number, 1 or more")


def shuffled(items: Iterable[Kept], key: Callable[[Kept], object]) -> list[Kept]:
    """In an order that hangs on nothing but each key, so that the first are a fair sample."""
    return sorted(items, key=lambda item: digest(key(item)))


def frontal(study: Study) -> Image:
    image = study.first(View.FRONTAL)
    assert image, "a filter keeps only such studies"
    return image


def question_on(
    study: Study,
    template: str,
    images: Sequence[Image],
    reference: str,
    *,
    part: str = "",
    fields: Mapping[str, str] | None = None,
    options: Sequence[str] = (),
    topic: str = "",
    given: Sequence[Given] = (Given.FRONTAL,),
) -> Question:
    """`part` tells apart the questions on one study."""
    facts = Facts(
        options=tuple(options),
        topic=topic,
        given=tuple(each.value for each in given),
        sex=study.sex,
        age_years=study.age_years,
        projection=next((image.projection for image in images if image in study.images), ""),
        has_prior=study.prior is not None,
        is_normal=_is_normal(study),
    )
    # Questions on one study are resampled together, even where its patient is unknown.
    patient = study.patient or (study.id if part else None)
    name = f"{study.id}/{part}" if part else study.id
    return Question(name, template, fields or {}, tuple(images), reference, patient, facts)


def _is_normal(study: Study) -> bool | None:
    if NO_FINDING in study.labels:
        return study.labels[NO_FINDING]
    return False if set(present(study.labels)) - HARDWARE else None
