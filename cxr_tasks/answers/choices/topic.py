"""Read a reply by the findings that it names, and set them against what the question asks.

"No" in "Pneumothorax: No" and "stable" in "the heart is stable" answer no question on edema, while
"there is mild edema" does.
"""

import functools
import re
from collections.abc import Sequence

from cxr_tasks.answers.choices import cues
from cxr_tasks.answers.choices.mentions import AMOUNTS, NO, YES, Mention, question_kind
from cxr_tasks.core.vocabulary import BROADER, broader_than
from cxr_tasks.text.finding_names import read_names, standardised
from cxr_tasks.text.observations import (
    clauses,
    describes_chest,
    with_marks_in_words,
    without_generalities,
)
from cxr_tasks.text.sentences import sentence_rest, sentence_start, split_sentences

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

_VERDICT = re.compile(
    r"(?:it is |it's |probably )?(?:present|(?P<denial>absent|not(?: present| seen)?))\.?",
    re.IGNORECASE,
)
_OBSERVES = re.compile(
    r"\b(?:there|here|shows?|showing|demonstrat\w+|reveal\w*|see|seen|presen\w+|noted|visible"
    r"|evident|identified|observed|detected|found|appears?|has|have|consistent|compatible|suggest\w*"
    r"|indicat\w+|represent\w*|due to|signs?|evidence|likely|left|right|bilateral\w*|mild\w*|small"
    r"|moderate\w*|large|severe\w*|enlarged|widened|in place|yes|positive|diagnosis"
    r"|in keeping|reflect\w*|confirm\w*|probabl\w+|blunt(?:ed|ing)|finding is)\b",
    re.IGNORECASE,
)
# With one of these, a finding can be both affirmed and denied.
_ONE_PART = re.compile(r"\b(?:left|right|small|trace)\b", re.IGNORECASE)
_NAME_WORDS = 3  # so short a sentence is a finding's bare name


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
    """Tell whether words name the topic, or with none any finding. None if they name no finding."""
    if topic and topic.lower() in words:
        return True
    names = read_names(words)
    named = names.affirmed | names.doubted | names.denied
    if not named:
        return None
    topics = set(standardised([topic])) if topic else named
    wider = {each for name in topics for each in broader_than(name)}
    return any(name in wider or topics & {name, *broader_than(name)} for name in named)


def sets_of(options: Sequence[str]) -> list[frozenset[str]] | None:
    """List the findings of each option, if every option is made of standard names."""
    sets = [frozenset(standardised(re.split(",|;| and ", option))) for option in options]
    is_known = all(names and names <= BROADER.keys() for names in sets)
    return sets if is_known and len(set(sets)) == len(sets) > 1 else None


def chosen_set(text: str, sets: Sequence[frozenset[str]]) -> int | None:
    """Return the place of the option whose findings, and no others on offer, the text affirms."""
    names = read_names(without_generalities(text))
    offered = frozenset().union(*sets)
    affirmed = {_on_offer(name, offered) for name in names.affirmed} - {None}
    doubted = {_on_offer(name, offered) for name in names.doubted} - {None}
    if names.is_undecided or (doubted - affirmed and len(affirmed | doubted) > 1):
        return None
    said = affirmed | doubted
    return next((place for place, its in enumerate(sets) if its == said), None)


def says_present(text: str, topic: str) -> bool | None:
    """Tell whether a text says that the finding `topic` is present. None if it does not say.

    Without a topic, all that the text says of findings must point one way.
    """
    if verdict := _VERDICT.fullmatch(text):
        return not verdict["denial"]
    told = (each for each in split_sentences(text, also_at=";") if not each.endswith("?"))
    text = without_generalities(with_marks_in_words("".join(told)))
    names = read_names(text)
    if names.is_undecided:
        return None
    # To name a finding is not yet to say that the image has it.
    sentences = split_sentences(text, also_at=";")
    seen = [
        each for each in sentences if _OBSERVES.search(each) or len(each.split()) <= _NAME_WORDS
    ]
    if len(seen) < len(sentences):
        names.affirmed &= read_names("".join(seen)).affirmed
    if not (topics := frozenset(standardised([topic])) & BROADER.keys()):
        is_present, is_absent = bool(names.affirmed), bool(names.denied)
        return is_present if is_present != is_absent and not names.doubted else None
    is_present = any(_on_offer(name, topics) for name in names.affirmed)
    is_doubted = any(_on_offer(name, topics) for name in names.doubted)
    is_absent = bool(topics & names.denied)
    if not (is_present or is_doubted or is_absent):
        is_normal = names.says_normal and not read_names(text).named
        return False if is_normal and "Support Devices" not in topics else None
    if is_present and is_absent and not _ONE_PART.search(text):
        return None
    return None if is_doubted and not is_present else is_present


def _on_offer(name: str, offered: frozenset[str]) -> str | None:
    return next((each for each in (name, *broader_than(name)) if each in offered), None)
