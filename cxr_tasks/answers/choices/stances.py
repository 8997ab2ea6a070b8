"""What a reply says of the options that it names: that they are its answer, or are not."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from string import ascii_uppercase

from cxr_tasks.answers.choices import cues
from cxr_tasks.answers.choices.mentions import NO, Mention
from cxr_tasks.text.sentences import sentence_start

_WINDOW = 80  # characters on each side of a mention; it keeps the time linear
_WORDS = ("yes", "no", "是的", "是", "不是", "否")
_LABEL_STOP = re.compile(r"(?<=\b[A-Z])\.")
_cached = functools.lru_cache(maxsize=1024)  # a looping reply repeats its surroundings


class Stance(IntEnum):
    """How firmly a reply gives an option as its answer."""

    REJECTED = 0
    NAMED = 1
    CONCLUDED = 2  # "so it is B"
    ALONE = 3  # it opens the reply, or has a line to itself
    APPROVED = 4  # "B is correct"
    DECLARED = 5  # "the answer is B"
    FINAL = 6  # "final answer: B", or boxed


@dataclass
class Candidate:
    """A possible answer: mentions that are joined, as in "B. Edema" and "A, C or D"."""

    mentions: list[Mention]
    stance: Stance = Stance.NAMED
    has_or: bool = False
    opens_line: bool = False
    is_afterthought: bool = False  # "or maybe B"

    @functools.cached_property  # first read once its mentions are complete
    def letters(self) -> frozenset[str]:
        return frozenset(mention.letter for mention in self.mentions)

    @functools.cached_property
    def by_letter(self) -> bool:
        return any(mention.by_letter for mention in self.mentions)

    @property
    def start(self) -> int:
        return self.mentions[0].start

    @property
    def end(self) -> int:
        return self.mentions[-1].end


def find_candidates(
    text: str, mentions: Sequence[Mention], options: Sequence[str]
) -> list[Candidate]:
    """Join the mentions into candidates, and give each the stance that its own words show."""
    found = [
        candidate
        for candidate in _joined(text, _without_echoes(text, mentions, len(options)))
        if len(candidate.letters) == 1 or not _follows(cues.MENU, _before(text, candidate.start))
    ]
    for candidate in found:
        candidate.opens_line = _follows(cues.LINE_START, _before(text, candidate.start))
    is_review = sum(each.opens_line for each in found) > 1  # it has a line for each option
    negatives = {x for x, words in zip(ascii_uppercase, options, strict=False) if _is_no(words)}
    for candidate in found:
        before, after = (
            _before(text, candidate.start),
            text[candidate.end : candidate.end + _WINDOW],
        )
        is_word = text[candidate.start : candidate.end].lower() in _WORDS
        is_no = candidate.letters <= negatives
        stance = _stance(before, after, candidate.by_letter or is_word, is_review, is_no)
        if stance is not Stance.FINAL:
            stance = min(stance, _strongest_allowed(before, after))
        candidate.stance = stance
        candidate.is_afterthought = bool(
            _follows(cues.AFTERTHOUGHT, before)
            or cues.ALSO_RIGHT.match(after)
            or (candidate.by_letter and _follows(cues.RUNNER_UP, before))
        )
    return found


def lead_in(text: str, candidate: Candidate) -> str:
    """Return a candidate's sentence, up to the option."""
    return _sentence_so_far(_before(text, candidate.start).rstrip())


def _sentence_so_far(before: str) -> str:
    """The stop in "B. Edema" ends no sentence."""
    return sentence_start(_LABEL_STOP.sub(")", before), also_at=".;\n")


def _is_no(option: str) -> bool:
    return option in NO or option.startswith(("no ", "not ", "no,")) or option == "absent"


def _before(text: str, start: int) -> str:
    return text[:start] if start <= _WINDOW else f"\u2026{text[start - _WINDOW : start]}"


@_cached
def _follows(cue: re.Pattern[str], before: str) -> bool:
    return bool(cue.search(before))


def _is_denied(before: str) -> bool:
    return bool(cues.DENIAL.search(cues.CLAUSE_BREAK.split(before)[-1]))


@_cached
def _strongest_allowed(before: str, after: str) -> Stance:
    """What is only supposed is no firm answer, and what would be so is not so."""
    lead = cues.FRESH_START.split(_sentence_so_far(before))[-1]
    clause = f"{lead} {cues.CLAUSE_BREAK.split(after)[0]}"
    if cues.CONDITION.search(clause):
        return Stance.REJECTED if cues.UNREAL.search(clause) else Stance.NAMED
    return Stance.NAMED if cues.TENTATIVE.search(lead) else Stance.FINAL


@_cached
def _stance(before: str, after: str, is_terse: bool, is_review: bool, is_no: bool) -> Stance:
    """`is_terse`: it is a letter, yes or no, which a mere pause sets apart."""
    if cues.DENIED_AFTER.match(after) or cues.DISOWNED.search(cues.FRESH_START.split(before)[-1]):
        return Stance.REJECTED
    if cues.FINAL.search(before):
        return Stance.FINAL
    if cues.DECLARED.search(before):
        return Stance.DECLARED
    if _is_denied(before):
        return Stance.REJECTED
    opens_line = _follows(cues.LINE_START, before)
    if not is_no and (
        cues.MARKED_WRONG.match(after)
        or (is_review and opens_line and cues.ANSWERED_NO.match(after))
    ):
        return Stance.REJECTED
    if cues.APPROVED.match(after) or (before.endswith("<") and after.startswith(">")):
        return Stance.APPROVED
    is_first = opens_line and "\n" not in before and not before.startswith("\u2026")
    is_sentence = cues.SENTENCE_START.search(before) and cues.FULL_STOP.match(after)
    if (
        is_sentence
        or (opens_line and cues.LINE_END.match(after))
        or (is_first and (cues.PAUSE if is_terse else cues.FULL_STOP).match(after))
    ):
        return Stance.ALONE
    return Stance.CONCLUDED if cues.CONCLUDED.search(before) else Stance.NAMED


def _without_echoes(text: str, mentions: Sequence[Mention], count: int) -> list[Mention]:
    """Drops each copy of the whole list of options, with their letters and in their order."""
    echo = [(letter, by) for letter in ascii_uppercase[:count] for by in (True, False)]
    kept: list[Mention] = []
    for mention in mentions:
        kept.append(mention)
        last = kept[-len(echo) :] if count > 1 else []
        if last and [(each.letter, each.by_letter) for each in last] == echo:
            gaps = (text[one.end : other.start] for one, other in pairwise(last))
            if all(len(gap) < 12 and not re.search(r"[\w\u2700-\u27bf]", gap) for gap in gaps):
                del kept[-len(echo) :]
    return kept


def _joined(text: str, mentions: Sequence[Mention]) -> Iterator[Candidate]:
    units: list[list[Mention]] = []
    for mention in mentions:
        last = units[-1][-1] if units else None
        if last and (_is_its_text(text, last, mention) or _is_its_letter(text, last, mention)):
            units[-1].append(mention)
        else:
            units.append([mention])
    candidate: Candidate | None = None
    for unit in units:
        gap = text[candidate.end : unit[0].start] if candidate else ""
        if candidate and _continues(text, candidate, gap, unit[-1].end):
            candidate.has_or |= bool(cues.OR.search(gap))
            candidate.mentions += unit
        else:
            if candidate:
                yield candidate
            candidate = Candidate(unit)
    if candidate:
        yield candidate


def _is_its_text(text: str, letter: Mention, words: Mention) -> bool:
    """A letter with another option's text is joined too, and so names two."""
    if not letter.by_letter or words.by_letter or words.start - letter.end > 8:
        return False
    is_beside = cues.AFTER_ITS_LETTER.fullmatch(text, letter.end, words.start)
    return bool(is_beside and (letter.letter == words.letter or cues.PAUSE.match(text, words.end)))


def _is_its_letter(text: str, words: Mention, letter: Mention) -> bool:
    """As in "edema (option D)"."""
    is_same = letter.by_letter and not words.by_letter and letter.letter == words.letter
    return is_same and text[words.end : letter.start].lower().strip() in ("(", "(option")


def _continues(text: str, candidate: Candidate, gap: str, end: int) -> bool:
    if gap == ": " and end - candidate.start == len("A: B"):
        return True
    if len(gap) > 30 or not cues.JOINT.fullmatch(gap):
        return False
    if cues.OR.search(gap):
        return True
    if "\n" in gap:
        return bool(cues.LINE_END.match(text, end))
    if ";" in gap and _is_denied(_before(text, candidate.start)):  # "not A; B"
        return False
    return not (gap.strip() in (",", ";", "(") and cues.NEW_SUBJECT.match(text, end))
