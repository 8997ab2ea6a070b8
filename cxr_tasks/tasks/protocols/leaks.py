"""Keep the current Findings and Impression out of the context that a model is shown."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from cxr_tasks.core.errors import some_of
from cxr_tasks.core.records import Given, Study

logger = logging.getLogger(__name__)

_HEADING = re.compile(r"\b(?:(?i:findings?|impressions?|conclusions?) ?:|FINDINGS|IMPRESSION)")
_SENTENCE = re.compile(r"(?:[^.!?]|[.!?](?!\s|$))+")
_WORD = re.compile(r"\w+")
# Fewer words, such as "pulmonary edema", are as likely the question as the answer. To cut them
# would tell the model which studies have the finding.
_SHORTEST_LEAK_WORDS = 5


def safe_context(studies: Iterable[Study], sections: Sequence[Given]) -> list[Study]:
    """The studies, with each of `sections` cut short where it starts to give the answer away.

    A report that was divided badly has its Findings under the heading before them.
    """
    safe, leaking = [], []
    for study in studies:
        texts = {part.value: getattr(study, part.value) for part in sections}
        cut: dict[str, Any] = {name: _before_leak(text, study) for name, text in texts.items()}
        if cut != texts:
            leaking.append(study.id)
        safe.append(replace(study, **cut) if cut != texts else study)
    _tell("a section of the prompt is cut where it repeats the Findings or Impression", leaking)
    return safe


def safe_priors(studies: Iterable[Study]) -> list[Study]:
    """Two studies of one visit may have been given one report between them."""
    safe, leaking = [], []
    for study in studies:
        prior = study.prior
        if prior and _holds(f"{prior.findings} {prior.impression}", study.findings):
            leaking.append(study.id)
            study = replace(study, prior=replace(prior, findings="", impression=""))
        safe.append(study)
    _tell("the prior report is left out, because it holds the whole of the Findings", leaking)
    return safe


def _tell(what: str, ids: Sequence[str]) -> None:
    if ids:
        logger.info("In %d studies %s: %s.", len(ids), what, some_of(ids))


def _before_leak(text: str, study: Study) -> str:
    if heading := _HEADING.search(text):
        text = text[: heading.start()]
    spoken = _spoken(text)
    if spoken.count(" ") < 3:
        return text
    answers = (study.findings, study.impression, *(each.text for each in study.grounded))
    wholes = {_spoken(answer) for answer in answers if _WORD.search(answer)}
    starts = [each.start() for each in _SENTENCE.finditer(text) if _spoken(each[0]) in wholes]
    if places := [place for each in _telling(answers) if (place := spoken.find(each)) >= 0]:
        starts.append(list(_WORD.finditer(text))[spoken.count(" ", 0, min(places))].start())
    return text[: min(starts, default=len(text))]


def _telling(answers: Iterable[str]) -> Iterator[str]:
    for answer in answers:
        passages = map(_spoken, (answer, *_SENTENCE.findall(answer)))
        yield from (each for each in passages if each.count(" ") > _SHORTEST_LEAK_WORDS)


def _holds(text: str, passage: str) -> bool:
    return bool(_WORD.search(passage)) and _spoken(passage) in _spoken(text)


def _spoken(text: str) -> str:
    """Its words, each with a space on both sides."""
    return f" {' '.join(_WORD.findall(text)).casefold()} "
