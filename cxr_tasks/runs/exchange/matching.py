"""Join predictions to a task's questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cxr_tasks.core.records import Question, Study
from cxr_tasks.runs.exchange.ids import Index, Target
from cxr_tasks.runs.exchange.predictions import Prediction

# How well a row fits its question. Only the best rows of a question count.
_EXACT, _SHOWN_IMAGE, _STUDY, _OTHER_IMAGE = range(4)


@dataclass
class Match:
    """What became of each row of a file of predictions."""

    chosen: dict[str, Prediction] = field(default_factory=dict)  # by the question's id
    in_another_spelling: list[Prediction] = field(default_factory=list)
    of_other_image: list[Prediction] = field(default_factory=list)  # chosen for want of a better
    extra: list[Prediction] = field(default_factory=list)
    ambiguous: list[Prediction] = field(default_factory=list)
    outranked: list[Prediction] = field(default_factory=list)
    repeated: list[Prediction] = field(default_factory=list)  # with the same reply
    conflicts: dict[str, list[Prediction]] = field(default_factory=dict)  # the first is chosen


def match(
    predictions: Sequence[Prediction],
    questions: Sequence[Question],
    studies: Sequence[Study],
    *,
    any_view: bool,
) -> Match:
    """Choose each question's row. With `any_view`, one for any of its study's images will do."""
    finder, found = _Finder(questions, studies, any_view), Match()
    candidates: dict[str, list[tuple[int, Prediction]]] = {}
    for prediction in predictions:
        fits = finder.fits(prediction.id)
        if fits is None or len(fits) > 1 or finder.shows_another_study(prediction, fits):
            found.ambiguous.append(prediction)
        elif not fits:
            found.extra.append(prediction)
        else:
            ((question, fit),) = fits.items()
            candidates.setdefault(question, []).append((fit, prediction))
    for question, ranked in candidates.items():
        best = min(fit for fit, _ in ranked)
        first, *others = (prediction for fit, prediction in ranked if fit == best)
        found.chosen[question] = first
        found.outranked += [prediction for fit, prediction in ranked if fit != best]
        if best != _EXACT:
            found.in_another_spelling.append(first)
        if best == _OTHER_IMAGE:
            found.of_other_image.append(first)
        if any(other.reply != first.reply for other in others):
            found.conflicts[question] = [first, *others]
        else:
            found.repeated += others
    return found


def study_of(question: Question, studies: Mapping[str, Study]) -> Study | None:
    """Find a question's study, whose id is the question's or stands before a slash in it."""
    name = question.id
    while name and name not in studies:
        name = name.rpartition("/")[0]
    return studies.get(name)


class _Finder:
    def __init__(
        self, questions: Sequence[Question], studies: Sequence[Study], any_view: bool
    ) -> None:
        self._ids = {question.id for question in questions}
        self._studies = {study.id: study for study in studies}
        self._any_view = any_view
        self._on_study: dict[str, list[Question]] = {}
        for question in questions:
            if study := study_of(question, self._studies):
                self._on_study.setdefault(study.id, []).append(question)

    @cached_property
    def _index(self) -> Index:
        return Index(self._studies.values())

    def fits(self, name: str) -> dict[str, int] | None:
        """Rate each question that it may stand for. None: several studies, one of them asked."""
        for exact in (name, name.removeprefix("'")):
            if exact in self._ids:
                return {exact: _EXACT}
        head, _, part = name.rpartition("/")
        for target in (heads := self._targets(head) if head else set()):
            if (asked := f"{target.study}/{part}") in self._ids:
                return {asked: _STUDY} if len(heads) == 1 else None
        targets = self._targets(name)
        # A part that the task does not ask must not pass for another question on its study.
        if heads and not any(target.image for target in targets):
            targets = {each for each in targets if each.study in self._ids}
        fits = {key: fit for target in targets for key, fit in self._of(target).items()}
        return None if fits and len({target.study for target in targets}) > 1 else fits

    def shows_another_study(self, prediction: Prediction, fits: Mapping[str, int]) -> bool:
        """Tell whether an `image_id` such as 2 names the study 2, but also another's 2.png."""
        images = self._index.images(prediction.id) if prediction.names_image and fits else ()
        theirs = (question for each in images for question in self._on_study.get(each.study, []))
        return bool(images) and not any(question.id in fits for question in theirs)

    def _targets(self, name: str) -> set[Target]:
        return {Target(name)} if name in self._studies else self._index.targets(name)

    def _of(self, target: Target) -> dict[str, int]:
        fits = {}
        for question in self._on_study.get(target.study, []):
            if target.image is None:
                fits[question.id] = _STUDY
            elif question.images and question.images[0].id == target.image:
                fits[question.id] = _SHOWN_IMAGE
            elif self._any_view and question.id == target.study:
                fits[question.id] = _OTHER_IMAGE
        return fits
