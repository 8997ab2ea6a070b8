"""Join predictions to a task's questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cxr_tasks.core.records import Question, Study
from cxr_tasks.runs.exchange.predictions import Prediction
from cxr_tasks.runs.exchange.spellings import Index, Meaning

# How well a row fits its question. Only the best rows of a question count.
_EXACT, _SHOWN_IMAGE, _STUDY, _OTHER_IMAGE = range(4)


@dataclass
class Match:
    chosen: dict[str, Prediction] = field(default_factory=dict)  # by the question's id
    respelled: list[Prediction] = field(default_factory=list)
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
    """With `any_view`, a prediction for any of a study's images can stand for the study."""
    finder, found = _Finder(questions, studies, any_view), Match()
    rivals: dict[str, list[tuple[int, Prediction]]] = {}
    for prediction in predictions:
        fits = finder.fits(prediction.id)
        if fits is None or len(fits) > 1 or finder.shows_another_study(prediction, fits):
            found.ambiguous.append(prediction)
        elif not fits:
            found.extra.append(prediction)
        else:
            ((question, fit),) = fits.items()
            rivals.setdefault(question, []).append((fit, prediction))
    for question, ranked in rivals.items():
        best = min(fit for fit, _ in ranked)
        first, *others = (prediction for fit, prediction in ranked if fit == best)
        found.chosen[question] = first
        found.outranked += [prediction for fit, prediction in ranked if fit != best]
        found.respelled += [first] * (best != _EXACT)
        found.of_other_image += [first] * (best == _OTHER_IMAGE)
        if any(other.reply != first.reply for other in others):
            found.conflicts[question] = [first, *others]
        else:
            found.repeated += others
    return found


def study_of(question: Question, studies: Mapping[str, Study]) -> Study | None:
    """A question's id is that of its study, or that and a part after a slash."""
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
        """Each question that it may stand for. None: several studies, of which one is asked."""
        for exact in (name, name.removeprefix("'")):
            if exact in self._ids:
                return {exact: _EXACT}
        head, _, part = name.rpartition("/")
        for meaning in (heads := self._meanings(head) if head else set()):
            if (asked := f"{meaning.study}/{part}") in self._ids:
                return {asked: _STUDY} if len(heads) == 1 else None
        meanings = self._meanings(name)
        # A part that the task does not ask must not pass for another question on its study.
        if heads and not any(meaning.image for meaning in meanings):
            meanings = {each for each in meanings if each.study in self._ids}
        fits = {key: fit for meaning in meanings for key, fit in self._of(meaning).items()}
        return None if fits and len({meaning.study for meaning in meanings}) > 1 else fits

    def shows_another_study(self, prediction: Prediction, fits: Mapping[str, int]) -> bool:
        """Under `image_id`, 2 may be the study 2, or the file 2.png of another."""
        images = self._index.images(prediction.id) if prediction.names_image and fits else ()
        theirs = (question for each in images for question in self._on_study.get(each.study, []))
        return bool(images) and not any(question.id in fits for question in theirs)

    def _meanings(self, name: str) -> set[Meaning]:
        return {Meaning(name)} if name in self._studies else self._index.meanings(name)

    def _of(self, meaning: Meaning) -> dict[str, int]:
        questions = self._on_study.get(meaning.study, [])
        if meaning.image is None:
            return {question.id: _STUDY for question in questions}
        return {
            question.id: _SHOWN_IMAGE if is_first else _OTHER_IMAGE
            for question in questions
            for is_first in [meaning.image in (image.id for image in question.images[:1])]
            if is_first or (self._any_view and question.id == meaning.study)
        }
