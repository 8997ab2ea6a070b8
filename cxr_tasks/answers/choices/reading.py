"""Read which of some lettered options a reply chooses."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from cxr_tasks.answers import asides
from cxr_tasks.answers.choices import by_findings
from cxr_tasks.answers.choices.layout import still_standing
from cxr_tasks.answers.choices.mentions import (
    YES,
    find_mentions,
    normalised,
    option_texts,
    question_kind,
)
from cxr_tasks.answers.choices.stances import Candidate, Stance, find_candidates
from cxr_tasks.answers.choices.topic import on_topic
from cxr_tasks.core.records import Answer, Outcome
from cxr_tasks.text import finding_names
from cxr_tasks.text.characters import printable
from cxr_tasks.text.embedded_json import fields_in
from cxr_tasks.text.reasoning import final_text
from cxr_tasks.text.sentences import sentence_rest, sentence_start

VERSION = 2  # raise it whenever any reply would be read differently
VERSIONS = f"{VERSION},{finding_names.IDENTITY}"  # with those of the rules that it builds on

Letters = frozenset[str]

# A model that is not tuned to chat goes on to set itself more questions.
_NEXT_QUESTION = re.compile(r"\n(?:Question|Q|User|题目|问题) ?\d{0,2}:")
_LABEL = re.compile(r"(?<![A-Za-z])\(?[A-Za-z](?:[.):] ?|(?![\w' ]))")
_CHINESE_REFUSAL = re.compile(r"(?:无法|不能)(?:为[你您])?(?:提供|回答|给出|进行诊断)")
_ANSWER_KEY = re.compile(r"(?:final )?(?:answer|choice|option|答案)", re.IGNORECASE)


def read_choices(
    reply: str,
    options: Sequence[str],
    *,
    several: bool = False,
    topic: str = "",
    by_letter: bool = True,
) -> Answer:
    """Read the option that a reply chooses, or with `several`, all that it chooses.

    The text is the letter, or the sorted letters joined by commas, and `names` has each.
    `options` may be empty where they are unknown. `topic` is the finding that a question with the
    options Yes and No asks about. Without `by_letter`, the model saw other letters or none.
    """
    final, cut_off = final_text(printable(reply))
    text = normalised(final)
    if not text:
        return Answer("", Outcome.EMPTY, cut_off, names=())
    refuses = asides.has_refusal(text) or bool(_CHINESE_REFUSAL.search(text))
    texts = tuple(option_texts(options))[: len(ascii_uppercase)]
    if not by_letter:
        text = _LABEL.sub("", text)
    first = _NEXT_QUESTION.split(text, maxsplit=1)[0]
    letters = _chosen(first, texts, several, topic, refuses)
    if not letters and first != text:
        letters = _chosen(text, texts, several, topic, refuses)
    if asides.only_doubts(text) and not any(map(asides.only_doubts, texts)):
        letters = frozenset()  # "I am not able to tell if there is edema" denies nothing
    on_offer = letters <= set(ascii_uppercase[: len(options) or None])
    if letters and on_offer and (several or len(letters) == 1):
        return Answer(",".join(sorted(letters)), Outcome.OK, cut_off, names=tuple(sorted(letters)))
    refuses = not letters and (
        refuses or (asides.has_disclaimer(text) and not _without_asides(text))
    )
    return Answer("", Outcome.REFUSED if refuses else Outcome.UNREADABLE, cut_off, names=())


def _without_asides(text: str) -> str:
    return asides.without_asides(text.replace("\n", " "))


def _chosen(
    text: str, options: tuple[str, ...], several: bool, topic: str, refuses: bool
) -> Letters:
    fields = [each for each in fields_in(text) if _ANSWER_KEY.fullmatch(each.key)]
    if answers := [each.text for each in fields if each.is_quoted and each.text]:
        text = "\n".join(f'Answer: "{answer}"' for answer in answers)  # the rest are its reasons
    if len(text) < 4 and (bare := text.strip(".()<>[]")) in {*ascii_uppercase} - {*options}:
        return frozenset(bare if options or bare != "I" else "")
    mentions = on_topic(text, find_mentions(text, options, several), options, topic)
    found = still_standing(text, find_candidates(text, mentions, options), len(options), several)
    top = max((candidate.stance for candidate in found), default=Stance.REJECTED)
    best = [candidate for candidate in found if candidate.stance is top and top]
    by_letter = any(candidate.by_letter for candidate in best)
    if refuses and top < (Stance.CONCLUDED if by_letter else Stance.APPROVED):
        return frozenset()
    if not several and not by_letter:
        in_words = _named_by_findings(text, options, topic, best)
        if in_words is not None:
            rejected = (each.letters for each in found if each.by_letter and not each.stance)
            return in_words.difference(*rejected)
    if not best or any(candidate.has_or and len(candidate.letters) > 1 for candidate in best):
        return frozenset()
    letters = frozenset().union(*(candidate.letters for candidate in best))
    agree = len({candidate.letters for candidate in best}) == 1 or (
        several and top is Stance.APPROVED
    )
    wavers = any(
        candidate.stance and candidate.is_afterthought and not candidate.letters <= letters
        for candidate in found
        if candidate.start > best[-1].start
    )
    # "A is correct. C fits too": an option that is neither approved nor rejected may be meant.
    is_partial = several and top is Stance.APPROVED and not text.startswith("<")
    is_partial &= any(each.stance and each.by_letter and each.letters - letters for each in found)
    return letters if agree and not wavers and not is_partial else frozenset()


def _named_by_findings(
    text: str, options: tuple[str, ...], topic: str, best: Sequence[Candidate]
) -> Letters | None:
    """None where the options, or the reply, are not of the kind that the labeller can help with."""
    if question_kind(options) == "yes":
        is_firm = best and (best[0].stance > Stance.ALONE or not text[: best[0].start].strip(" -("))
        if best and (is_firm or not topic):
            return None
        is_present = by_findings.says_present(_without_asides(text.replace("\n", "; ")), topic)
        places = [place for place, option in enumerate(options) if (option in YES) is is_present]
        said = frozenset(ascii_uppercase[place] for place in places)
        # A yes or no in passing may answer another question, so the findings must not gainsay it.
        return (said & best[-1].letters if said else None) if best else said
    if not (sets := by_findings.sets_of(options)):
        return None
    if best and best[0].stance >= Stance.ALONE:
        if all(len(names) == 1 for names in sets) or len({each.letters for each in best}) > 1:
            return None
        # "Edema, mass" is not the option that "Edema, mass, fracture" begins with.
        before, after = text[: best[-1].start], text[best[-1].start :]
        text = sentence_start(before, also_at=":\n") + sentence_rest(after, also_at="\n")
    place = by_findings.chosen_set(text, sets)
    return frozenset("" if place is None else ascii_uppercase[place])
