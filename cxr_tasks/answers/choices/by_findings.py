"""The option that a reply means when it names findings in its own words, and no letter."""

import re
from collections.abc import Sequence

from cxr_tasks.core.vocabulary import BROADER, broader_than
from cxr_tasks.text.finding_names import read_names, standardised
from cxr_tasks.text.observations import with_marks_in_words, without_generalities
from cxr_tasks.text.sentences import split_sentences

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
        is_normal = (
            names.says_normal and not read_names(text).named and "Support Devices" not in topics
        )
        return False if is_normal else None
    if is_present and is_absent and not _ONE_PART.search(text):
        return None
    return None if is_doubted and not is_present else is_present


def _on_offer(name: str, offered: frozenset[str]) -> str | None:
    return next((each for each in (name, *broader_than(name)) if each in offered), None)
