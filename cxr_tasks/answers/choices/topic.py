"""Whether an option's word is said of what the question asks, or of something else.

"No" in "Pneumothorax: No" and "stable" in "the heart is stable" answer no question on edema.
"""

import functools
import re
from collections.abc import Sequence

from cxr_tasks.answers.choices import cues
from cxr_tasks.answers.choices.mentions import AMOUNTS, NO, YES, Mention, question_kind
from cxr_tasks.core.vocabulary import broader_than
from cxr_tasks.text.clinical_words import describes_chest
from cxr_tasks.text.finding_names import read_names, standardised
from cxr_tasks.text.observations import clauses
from cxr_tasks.text.sentences import sentence_rest, sentence_start

_WINDOW = 120
_AFTER_A_LETTER = re.compile(r"(?<![A-Za-z])[A-Z][.:)]? \(?$")
_LABEL = re.compile(r"(?:^|[.?,;\n])([^.?,;\n]+)(?:[:?|]| -)[\s-]*$")
_WITH = re.compile(r"(?<!compared)(?<!comparison) with ")
_STRUCTURE = re.compile(
    r"\b(?:heart|cardi\w+|mediastin\w+|hil(?:a|um|ar)|lines?|tubes?|catheters?|devices?|hardware"
    r"|bones?|bony|osseous|ribs?|spine|\w*diaphragms?|aort\w+|trachea|volumes?|position\w*"
    r"|other|otherwise|else|rest|remainder)\b"
)
_NO_SUBJECT = re.compile(r"(?:\W|\b(?:it|s|this|has|is|the|finding|in|size|extent|\w+ly)\b)*")
_IN_THE_EARLIER = re.compile(r"(?<!than )(?:\bin |^\W*)the (?:first|earlier|prior|previous)\b")
_WITH_THE_OTHER = re.compile(
    r" with (?:[\w-]+ ){0,4}?(?:text|report|description|image|x-ray|radiograph|film|each other)"
)
_DIFFERS = re.compile(r"^(?:in|mis|un|no|fail|poor)|n't")
_RESERVATION = re.compile(r"\b(?:but|however|except|although|whereas)\b")


def on_topic(
    text: str, mentions: Sequence[Mention], options: tuple[str, ...], topic: str
) -> list[Mention]:
    """Drop the mentions by an everyday word that is said of something other than the topic."""
    if not (kind := question_kind(options)):
        return list(mentions)
    kept = []
    for each in mentions:
        before = text[max(0, each.start - _WINDOW) : each.start]
        word, after = text[each.start : each.end], text[each.end : each.end + _WINDOW]
        if each.by_letter or _is_on_topic(before, word.lower(), after.lower(), kind, topic):
            kept.append(each)
    return kept


@functools.lru_cache(maxsize=1024)
def _is_on_topic(before: str, word: str, after: str, kind: str, topic: str) -> bool:
    if _AFTER_A_LETTER.search(before):
        return True
    before = before.lower()
    is_declared = bool(cues.DECLARED.search(before))
    if word in (*YES, *NO):
        if is_declared or not before.strip():
            return True
        if not (label := _LABEL.search(before)):
            return not (kind == "matched" and word == "yes" and _RESERVATION.search(after))
        is_topic = _names_topic(label[1], topic)
        return is_topic is None or (is_topic and kind == "yes")
    *earlier, subject = _phrases(sentence_start(before, also_at=".;\n") + " ")
    rest = _phrases(sentence_rest(after, also_at=".;\n"))
    if kind == "change":
        nearest_first = ["" if is_declared else subject, rest[0], *reversed(earlier)]
        return (is_declared and word not in AMOUNTS) or _is_its_change(nearest_first, word, topic)
    if kind != "matched" or is_declared:
        return True
    is_of_findings = word.endswith("consistent") and after.startswith(" with ")
    if is_of_findings and not _WITH_THE_OTHER.match(after):
        return False
    # One thing that differs makes a mismatch, but one that agrees makes no match.
    is_partial = describes_chest(subject) or any(map(_RESERVATION.search, rest))
    return bool(_DIFFERS.search(word)) or not is_partial


def _phrases(sentence: str) -> list[str]:
    return [phrase for clause in clauses(sentence) for phrase in _WITH.split(clause)]


def _is_its_change(nearest_first: Sequence[str], word: str, topic: str) -> bool:
    subject, after = nearest_first[:2]
    opening = "".join(each for each in nearest_first[2:3] if each.lstrip().startswith("in "))
    said = f"{opening}{subject}{word}{after}"
    if _IN_THE_EARLIER.search(said) and "in the second" not in said:  # it means its opposite
        return False
    if word in ("new", "more", "less"):
        return bool(_names_topic(" ".join(after.split()[:2]), topic))
    if word in AMOUNTS and not _NO_SUBJECT.fullmatch(subject + after):
        # More fluid is worse and more air is better, so it must be said of the finding.
        named = (_names_topic(each, topic) for each in (subject, after))
        return next((each for each in named if each is not None), False)
    for clause in nearest_first if topic else ():
        if (is_topic := _names_topic(clause, topic)) is not None:
            return is_topic
        if _STRUCTURE.search(clause):
            return False
    return True


@functools.lru_cache(maxsize=1024)
def _names_topic(words: str, topic: str) -> bool | None:
    """False if they name only other findings, and None if they name none. With no topic, any is."""
    if topic and topic.lower() in words:
        return True
    names = read_names(words)
    named = names.affirmed | names.doubted | names.denied
    if not named:
        return None
    topics = set(standardised([topic])) if topic else named
    wider = {each for name in topics for each in broader_than(name)}
    return any(name in wider or topics & {name, *broader_than(name)} for name in named)
