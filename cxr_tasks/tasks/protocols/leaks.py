"""Keep the current Findings and Impression out of the context that a model is shown."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from cxr_tasks.core.errors import some_of
from cxr_tasks.core.records import Given, Study
from cxr_tasks.text.sentences import NO_BREAK, split_sentences

logger = logging.getLogger(__name__)

_HEADING = re.compile(r"\b(?:(?i:findings?|impressions?|conclusions?) ?:|FINDINGS|IMPRESSION)")
_UNSPACED_STOP = re.compile(r"(?<=[.!?])(?=\S)")
_WORD = re.compile(r"\w+")
# Fewer words, such as "pulmonary edema", are as likely the question as the answer. To cut them
# would tell the model which studies have the finding.
_SHORTEST_LEAK_WORDS = 5


def safe_context(studies: Iterable[Study], sections: Sequence[Given]) -> list[Study]:
    """Cut each of a study's `sections` short where it starts to give the answer away.

    A report that was divided badly has its Findings under the heading before them.
    """
    safe, leaking = [], []
    for study in studies:
        texts = {part.value: getattr(study, part.value) for part in sections}
        cut: dict[str, Any] = {name: _before_leak(text, study) for name, text in texts.items()}
        if cut != texts:
            leaking.append(study.id)
        safe.append(replace(study, **cut) if cut != texts else study)
    _log("a section of the prompt is cut where it repeats the Findings or Impression", leaking)
    return safe


def safe_priors(studies: Iterable[Study]) -> list[Study]:
    """Leave out each prior report that holds the whole of the current Findings.

    Two studies of one visit may have been given one report between them.
    """
    safe, leaking = [], []
    for study in studies:
        prior, current = study.prior, _padded_words(study.findings)
        earlier = _padded_words(f"{prior.findings} {prior.impression}") if prior else ""
        if prior and current.strip() and current in earlier:
            leaking.append(study.id)
            study = replace(study, prior=replace(prior, findings="", impression=""))
        safe.append(study)
    _log("the prior report is left out, because it holds the whole of the Findings", leaking)
    return safe


def _log(what: str, ids: Sequence[str]) -> None:
    if ids:
        logger.info("In %d studies %s: %s.", len(ids), what, some_of(ids))


def _before_leak(text: str, study: Study) -> str:
    if heading := _HEADING.search(text):
        text = text[: heading.start()]
    words = _padded_words(text)
    if words.count(" ") < 3:
        return text
    answers = (study.findings, study.impression, *(each.text for each in study.grounded))
    wholes = {_padded_words(answer) for answer in answers if _WORD.search(answer)}
    pieces = _sentences(text)
    placed = zip(accumulate(map(len, pieces), initial=0), pieces, strict=False)
    starts = [start for start, piece in placed if _padded_words(piece) in wholes]
    passages = (_padded_words(part) for each in answers for part in (each, *_sentences(each)))
    long = (each for each in passages if each.count(" ") > _SHORTEST_LEAK_WORDS)
    if places := [place for each in long if (place := words.find(each)) >= 0]:
        starts.append(list(_WORD.finditer(text))[words.count(" ", 0, min(places))].start())
    return text[: min(starts, default=len(text))]


def _sentences(text: str) -> list[str]:
    """Split only where a space follows: apart, two may each be too short to count as a leak."""
    pieces = split_sentences(_UNSPACED_STOP.sub(NO_BREAK, text))
    return [piece.replace(NO_BREAK, "") for piece in pieces]


def _padded_words(text: str) -> str:
    """Return its words, each with a space on both sides."""
    return f" {' '.join(_WORD.findall(text)).casefold()} "
