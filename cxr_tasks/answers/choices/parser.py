"""The parser of questions that have one right option."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from string import ascii_uppercase

from cxr_tasks.answers.choices.mentions import normalised, option_texts
from cxr_tasks.answers.choices.reading import VERSIONS, read_choices
from cxr_tasks.answers.parser import FAILURE_SHARES, Parser, Setting
from cxr_tasks.core.notes import Note
from cxr_tasks.core.records import Answer, Kind

_WORDS = ("yes", "no")
_ONE_LETTER = re.compile(r"[(<\[]?([A-Za-z])[)>\].]?")
_SAYS_WHETHER = re.compile(r"\b(?:yes|no|not|true|false|there is|present|absent)\b|[是否]", re.I)


def _choice(reply: str, setting: Setting) -> Answer:
    topic = setting.topic
    answer = read_choices(reply, setting.options, topic=topic)
    if setting.options or not _SAYS_WHETHER.search(reply):
        return answer
    # With no options, the reference may be a letter or a word, so "B. No" is kept as both.
    said = read_choices(reply, _WORDS, topic=topic, by_letter=False)
    if not said.text:
        return answer
    word = _WORDS[ascii_uppercase.index(said.text)]
    return replace(said, text=answer.text or word, names=(*(answer.names or ()), word))


def _right_choice(reference: str, setting: Setting) -> Answer:
    options = option_texts(setting.options)
    letters = ascii_uppercase[: len(options) or None]
    plain = normalised(reference).rstrip(". ").lower()
    if (letter := _ONE_LETTER.fullmatch(plain)) and letter[1].upper() in letters:
        text = letter[1].upper()
    elif options.count(plain) == 1 and options.index(plain) < len(letters):
        text = letters[options.index(plain)]
    elif not options and plain in (*_WORDS, "true", "false"):
        text = {"true": "yes", "false": "no"}.get(plain, plain)
    elif not (text := _named_in_full(plain, reference, setting)):
        raise ValueError(
            f"a letter from A to {letters[-1]}, or the text of one of its options"
            if options
            else "a letter, yes or no; or the text of an option, if `options` lists them"
        )
    return Answer(text, names=(text,))


def _named_in_full(plain: str, reference: str, setting: Setting) -> str:
    """A reference such as "B. Edema", or "yes" for the option True, but never a loose sentence."""
    is_labelled = re.match(r"\(?[A-Z][.):] ", reference.strip())
    is_word = plain in (*_WORDS, "true", "false")
    return read_choices(reference, setting.options).text if is_labelled or is_word else ""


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
