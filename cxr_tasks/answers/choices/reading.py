"""Read which of some lettered options a reply chooses."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from cxr_tasks.answers import asides
from cxr_tasks.answers.choices import findings
from cxr_tasks.answers.choices.layout import weighed
from cxr_tasks.answers.choices.mentions import YES, find_mentions, kind_of, normalised, option_texts
from cxr_tasks.answers.choices.stances import Naming, Stance, namings
from cxr_tasks.answers.choices.subjects import on_topic
from cxr_tasks.answers.report import legible
from cxr_tasks.core.records import Answer, Outcome
from cxr_tasks.text.reasoning import final_text

VERSION = 2  # raise it whenever any reply would be read differently

Letters = frozenset[str]

# A model that is not tuned to chat goes on to set itself more questions.
_NEXT_QUESTION = re.compile(r"\n(?:Question|Q|User|题目|问题) ?\d{0,2}:")
_LABEL = re.compile(r"(?<![A-Za-z])\(?[A-Za-z](?:[.):] ?|(?![\w' ]))")
_CHINESE_REFUSAL = re.compile(r"(?:无法|不能)(?:为[你您])?(?:提供|回答|给出|进行诊断)")
_JSON_ANSWER = re.compile(r'"(?:final )?(?:answer|choice|option|答案)" ?: ?("[^"\n]{1,300}")', re.I)


def read_choices(
    reply: str,
    options: Sequence[str],
    *,
    several: bool = False,
    topic: str = "",
    by_letter: bool = True,
) -> Answer:
    """The text is the letter, or the sorted letters joined by commas, and `names` has each.

    `options` may be empty where they are unknown. `topic` is the finding that a question with the
    options Yes and No asks about. Without `by_letter`, the model saw other letters or none.
    """
    final, cut_off = final_text(legible(reply))
    text = normalised(final)
    if not text:
        return Answer("", Outcome.EMPTY, cut_off, names=())
    declines = asides.refuses(text) or bool(_CHINESE_REFUSAL.search(text))
    texts = tuple(option_texts(options))[: len(ascii_uppercase)]
    if not by_letter:
        text = _LABEL.sub("", text)
    first = _NEXT_QUESTION.split(text, maxsplit=1)[0]
    letters = _chosen(first, texts, several, topic, declines)
    if not letters and first != text:
        letters = _chosen(text, texts, several, topic, declines)
    if asides.only_doubts(text) and not any(map(asides.only_doubts, texts)):
        letters = frozenset()  # "I am not able to tell if there is edema" denies nothing
    on_offer = letters <= set(ascii_uppercase[: len(options) or None])
    if letters and on_offer and (several or len(letters) == 1):
        return Answer(",".join(sorted(letters)), Outcome.OK, cut_off, names=tuple(sorted(letters)))
    declines = not letters and (declines or (asides.disclaims(text) and not _rest_of(text)))
    return Answer("", Outcome.REFUSED if declines else Outcome.UNREADABLE, cut_off, names=())


def _rest_of(text: str) -> str:
    return asides.without_asides(text.replace("\n", " "))


def _chosen(
    text: str, options: tuple[str, ...], several: bool, topic: str, declines: bool
) -> Letters:
    if fields := _JSON_ANSWER.findall(text):  # the other fields hold its reasons
        text = "\n".join(f"Answer: {field}" for field in fields)
    if len(text) < 4 and (bare := text.strip(".()<>[]")) in {*ascii_uppercase} - {*options}:
        return frozenset(bare if options or bare != "I" else "")
    mentions = on_topic(text, find_mentions(text, options, several), options, topic)
    found = weighed(text, namings(text, mentions, options), len(options), several)
    top = max((naming.stance for naming in found), default=Stance.REJECTED)
    best = [naming for naming in found if naming.stance is top and top]
    by_letter = any(naming.by_letter for naming in best)
    if declines and top < (Stance.CONCLUDED if by_letter else Stance.APPROVED):
        return frozenset()
    if not several and not by_letter:
        in_words = _by_findings(text, options, topic, best)
        if in_words is not None:
            rejected = (each.letters for each in found if each.by_letter and not each.stance)
            return in_words.difference(*rejected)
    if not best or any(naming.has_or and len(naming.letters) > 1 for naming in best):
        return frozenset()
    letters = frozenset().union(*(naming.letters for naming in best))
    agree = len({naming.letters for naming in best}) == 1 or (several and top is Stance.APPROVED)
    wavers = any(
        naming.stance and naming.is_afterthought and not naming.letters <= letters
        for naming in found
        if naming.start > best[-1].start
    )
    # "A is correct. C fits too": an option that is neither approved nor rejected may be meant.
    is_partial = several and top is Stance.APPROVED and not text.startswith("<")
    is_partial &= any(each.stance and each.by_letter and each.letters - letters for each in found)
    return letters if agree and not wavers and not is_partial else frozenset()


def _by_findings(
    text: str, options: tuple[str, ...], topic: str, best: Sequence[Naming]
) -> Letters | None:
    """None where the options, or the reply, are not of the kind that the labeller can help with."""
    if kind_of(options) == "yes":
        is_firm = best and (best[0].stance > Stance.ALONE or not text[: best[0].start].strip(" -("))
        if best and (is_firm or not topic):
            return None
        is_present = findings.says_present(_rest_of(text.replace("\n", "; ")), topic)
        places = [place for place, option in enumerate(options) if (option in YES) is is_present]
        said = frozenset(ascii_uppercase[place] for place in places)
        # A yes or no in passing may answer another question, so the findings must not gainsay it.
        return (said & best[-1].letters if said else None) if best else said
    if not (sets := findings.sets_of(options)):
        return None
    if best and best[0].stance >= Stance.ALONE:
        if all(len(names) == 1 for names in sets) or len({each.letters for each in best}) > 1:
            return None
        # "Edema, mass" is not the option that "Edema, mass, fracture" begins with.
        start = max(text.rfind(mark, 0, best[-1].start) for mark in ".:\n") + 1
        text = re.split(r"[.\n]", text[start:], maxsplit=1)[0]
    place = findings.chosen_set(text, sets)
    return frozenset("" if place is None else ascii_uppercase[place])
