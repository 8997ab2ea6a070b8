"""What the order and layout of a reply add: lists of options, corrections and the opening."""

import re
from collections.abc import Sequence
from itertools import pairwise

from cxr_tasks.answers.choices import cues
from cxr_tasks.answers.choices.stances import Candidate, Stance, lead_in

_CORRECTION = re.compile(
    r"\b(?:wait|actually|correction|on second thoughts?|on reflection|reconsider\w*|i mean)\b"
    r"|\b(?:on|upon) (?:a )?(?:closer|further|second) (?:look|inspection|review)\b"
    r"|等等|更正|重新考虑",
    re.IGNORECASE,
)
_ANSWERED = re.compile(r"[ \"')\]>}]*(?:[.!,\n]|$| (?:because|since)\b)")


def still_standing(text: str, found: list[Candidate], count: int, several: bool) -> list[Candidate]:
    """Revise the stances, and drop the candidates withdrawn. There are `count` options."""
    items = [each for each in found if each.by_letter and _is_item(text, each)]
    is_list = len(items) > 1 and items[0] is found[0] and _goes_on(text, *items[:2])
    _demote_lists(text, items)
    if several and (explained := _explained_together(text, found, count)):
        found, is_list = explained, True
    standing = _after_correction(text, found)
    if standing and standing[0] is found[0] and not is_list and _opens(text, found[0]):
        _favour_opening(text, found, several)
    return standing


def _is_item(text: str, candidate: Candidate) -> bool:
    return candidate.opens_line or bool(cues.ITEM.match(text, candidate.start))


def _goes_on(text: str, first: Candidate, second: Candidate) -> bool:
    is_next = ord(min(second.letters)) - ord(max(first.letters)) == 1
    is_next &= not text.startswith(" is ", second.end)
    return is_next and not cues.HEADING.search(text, first.end, second.start)


def _demote_lists(text: str, items: Sequence[Candidate]) -> None:
    """An option that stands alone as one item of a list is not thereby the answer."""
    for first, second in pairwise(items):
        if first.stance and second.stance and _goes_on(text, first, second):
            for item in (first, second):
                if item.stance is Stance.ALONE:
                    item.stance = Stance.NAMED


def _explained_together(text: str, found: list[Candidate], count: int) -> list[Candidate] | None:
    """Options that are listed, each with its reason, are one answer."""
    declared = [each for each in found if each.stance >= Stance.DECLARED]
    first = declared[-1] if declared else next((each for each in found if each.by_letter), None)
    if not first or first.stance in (Stance.REJECTED, Stance.APPROVED):
        return None
    heading = cues.HEADING.search(text, first.end)
    stop = heading.start() if heading else len(text)
    listed, last = [first], first
    for each in found:
        if last.end <= each.start < stop and each.by_letter and _is_item(text, each):
            if min(each.letters) <= max(last.letters) or each.stance is Stance.APPROVED:
                break
            last = each
            if each.stance:
                listed.append(each)
    is_bare = first.end - first.start == 1 and cues.LINE_END.match(text, first.end)
    if len(listed) == 1 or is_bare or not _is_item(text, first):
        return None
    whole = Candidate([mention for each in listed for mention in each.mentions])
    end = text.find("\n", whole.end)
    ends = [*(each.start for each in listed[1:]), len(text) if end < 0 else end]
    reasons = zip(listed, ends, strict=True)
    # Reasons against, or a word on every option, make it a review whose verdicts we cannot tell.
    whole.has_or = any(cues.NEGATION.search(text, each.end, to) for each, to in reasons) or (
        not declared and len(whole.letters) == count
    )
    whole.stance = first.stance if declared else Stance.NAMED if whole.has_or else Stance.CONCLUDED
    others = [each for each in found if not whole.start <= each.start < whole.end]
    return sorted([whole, *others], key=lambda each: each.start)


def _after_correction(text: str, found: list[Candidate]) -> list[Candidate]:
    """A model that says "wait" and then concludes anew has withdrawn what came before."""
    firm = [candidate for candidate in found if candidate.stance >= Stance.CONCLUDED]
    turns = list(_CORRECTION.finditer(text, 0, firm[-1].start)) if firm else []
    return [candidate for candidate in found if not turns or candidate.start >= turns[-1].end()]


def _opens(text: str, candidate: Candidate) -> bool:
    """Whether the reply begins by giving this as its answer."""
    is_first = candidate.stance >= Stance.DECLARED or (
        candidate.opens_line and "\n" not in text[: candidate.start]
    )
    return (
        is_first and candidate.stance >= Stance.ALONE and bool(_ANSWERED.match(text, candidate.end))
    )


def _favour_opening(text: str, found: Sequence[Candidate], several: bool) -> None:
    """What follows an answer explains it, unless it states the answer anew."""
    opening, *later = found
    is_declared = opening.stance >= Stance.DECLARED
    for each in later:
        if each.stance not in (Stance.APPROVED, Stance.DECLARED) or each.letters == opening.letters:
            continue
        lead = lead_in(text, each)
        if each.stance is Stance.DECLARED:
            is_rival = bool(cues.OF_THE_ANSWER.search(lead))
        else:
            is_rival = several and not each.letters <= opening.letters
            is_rival |= "answer" in cues.CLAUSE_BREAK.split(text[each.end : each.end + 30])[0]
        if not is_rival:
            each.stance = Stance.NAMED
        elif not is_declared and not cues.THEREFORE.search(lead):
            opening.stance = max(opening.stance, each.stance)  # a tie, and so unreadable
