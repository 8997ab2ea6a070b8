"""Read which of some lettered options a reply chooses, and which one a reference names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from string import ascii_uppercase

from cxr_tasks.answers import asides
from cxr_tasks.answers.choices.mentions import (
    YES,
    find_mentions,
    normalised,
    option_texts,
    question_kind,
)
from cxr_tasks.answers.choices.stances import Candidate, Stance, find_candidates, still_standing
from cxr_tasks.answers.choices.topic import chosen_set, on_topic, says_present, sets_of
from cxr_tasks.answers.parser import FAILURE_SHARES, Parser, Setting
from cxr_tasks.core.notes import Note
from cxr_tasks.core.records import Answer, Kind, Outcome
from cxr_tasks.text import finding_names
from cxr_tasks.text.characters import printable
from cxr_tasks.text.embedded_json import fields_in
from cxr_tasks.text.reasoning import final_text
from cxr_tasks.text.sentences import sentence_rest, sentence_start

VERSION = 2  # raise it whenever any reply would be read differently
VERSIONS = f"{VERSION},{finding_names.IDENTITY}"  # with those of the rules that it builds on

# A model that is not tuned to chat goes on to set itself more questions.
_NEXT_QUESTION = re.compile(r"\n(?:Question|Q|User|题目|问题) ?\d{0,2}:")
_LABEL = re.compile(r"(?<![A-Za-z])\(?[A-Za-z](?:[.):] ?|(?![\w' ]))")
_CHINESE_REFUSAL = re.compile(r"(?:无法|不能)(?:为[你您])?(?:提供|回答|给出|进行诊断)")
_ANSWER_KEY = re.compile(r"(?:final )?(?:answer|choice|option|答案)", re.IGNORECASE)

_WORDS = ("yes", "no")
_AS_WORD = {"yes": "yes", "no": "no", "true": "yes", "false": "no"}
_ONE_LETTER = re.compile(r"[(<\[]?([A-Za-z])[)>\].]?")
_SAYS_WHETHER = re.compile(r"\b(?:yes|no|not|true|false|there is|present|absent)\b|[是否]", re.I)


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
    refuses |= asides.has_disclaimer(text) and not asides.without_asides(text.replace("\n", " "))
    outcome = Outcome.REFUSED if refuses and not letters else Outcome.UNREADABLE
    return Answer("", outcome, cut_off, names=())


def _chosen(
    text: str, options: tuple[str, ...], several: bool, topic: str, refuses: bool
) -> frozenset[str]:
    quoted = ((key, value) for key, value, is_quoted in fields_in(text) if is_quoted and value)
    if answers := [value for key, value in quoted if _ANSWER_KEY.fullmatch(key)]:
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
    are_added = several and top is Stance.APPROVED  # "A is correct. C is correct."
    agree = are_added or len({candidate.letters for candidate in best}) == 1
    wavers = any(
        candidate.stance and candidate.is_afterthought and not candidate.letters <= letters
        for candidate in found
        if candidate.start > best[-1].start
    )
    # "A is correct. C fits too": an option that is neither approved nor rejected may be meant.
    is_partial = are_added and not text.startswith("<")
    is_partial &= any(each.stance and each.by_letter and each.letters - letters for each in found)
    return letters if agree and not wavers and not is_partial else frozenset()


def _named_by_findings(
    text: str, options: tuple[str, ...], topic: str, best: Sequence[Candidate]
) -> frozenset[str] | None:
    """Choose by the findings that a reply names. None where the labeller cannot help."""
    if question_kind(options) == "yes":
        is_firm = best and (best[0].stance > Stance.ALONE or not text[: best[0].start].strip(" -("))
        if best and (is_firm or not topic):
            return None
        is_present = says_present(asides.without_asides(text.replace("\n", "; ")), topic)
        places = [place for place, option in enumerate(options) if (option in YES) is is_present]
        said = frozenset(ascii_uppercase[place] for place in places)
        # A yes or no in passing may answer another question, so the findings must not gainsay it.
        return (said & best[-1].letters if said else None) if best else said
    if not (sets := sets_of(options)):
        return None
    if best and best[0].stance >= Stance.ALONE:
        if all(len(names) == 1 for names in sets) or len({each.letters for each in best}) > 1:
            return None
        # "Edema, mass" is not the option that "Edema, mass, fracture" begins with.
        before, after = text[: best[-1].start], text[best[-1].start :]
        text = sentence_start(before, also_at=":\n") + sentence_rest(after, also_at="\n")
    place = chosen_set(text, sets)
    return frozenset("" if place is None else ascii_uppercase[place])


def _choice(reply: str, setting: Setting) -> Answer:
    answer = read_choices(reply, setting.options, topic=setting.topic)
    if setting.options or not _SAYS_WHETHER.search(reply):
        return answer
    # With no options, the reference may be a letter or a word, so "B. No" is kept as both.
    said = read_choices(reply, _WORDS, topic=setting.topic, by_letter=False)
    if not said.text:
        return answer
    word = _WORDS[ascii_uppercase.index(said.text)]
    return replace(said, text=answer.text or word, names=(*(answer.names or ()), word))


def _right_choice(reference: str, setting: Setting) -> Answer:
    options = option_texts(setting.options)
    letters = ascii_uppercase[: len(options) or None]
    plain = normalised(reference).rstrip(". ").lower()
    # Such as "B. Edema", or "yes" for the option True, but never a whole sentence.
    is_exact = plain in _AS_WORD or re.match(r"\(?[A-Z][.):] ", reference.strip())
    if (letter := _ONE_LETTER.fullmatch(plain)) and letter[1].upper() in letters:
        text = letter[1].upper()
    elif options.count(plain) == 1 and options.index(plain) < len(letters):
        text = letters[options.index(plain)]
    elif not options and plain in _AS_WORD:
        text = _AS_WORD[plain]
    elif not (is_exact and (text := read_choices(reference, setting.options).text)):
        raise ValueError(
            f"a letter from A to {letters[-1]}, or the text of one of its options"
            if options
            else "a letter, yes or no; or the text of an option, if `options` lists them"
        )
    return Answer(text, names=(text,))


def _review(
    replies: Sequence[str], references: Sequence[str], settings: Sequence[Setting]
) -> Iterator[Note]:
    unlike = 0
    for reply, reference, setting in zip(replies, references, settings, strict=True):
        if not setting.options:
            said, right = _choice(reply, setting), _right_choice(reference, setting).text
            forms = {name in _WORDS for name in said.names or ()}
            unlike += not said.text or (right in _WORDS) not in forms
    if unlike:
        yield Note(
            f"{unlike} of {len(replies)} replies score 0 for want of a letter, or a yes or no, "
            "like their reference.",
            "Give each question's options, so that an option's text can be read too.",
        )


PARSER = Parser(
    f"choice.{VERSIONS}", (Kind.CHOICE,), _choice, _right_choice, FAILURE_SHARES, _review
)
