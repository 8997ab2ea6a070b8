"""Cuts a report into sentences of normalised words, which remember their place in the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Word(NamedTuple):
    text: str  # in lower case and American spelling; a punctuation mark is a word too
    start: int
    end: int


Sentence = list[Word]

_TOKEN = re.compile(
    r"""
      (?:[a-z]\.){2,3}                        # e.g., a.m.
    | [^\W\d_]+ (?:['\u2019][a-z]{1,2}\b)?    # a word, with its contraction
    | \d+ (?:\.\d+)?                          # a number, with its decimals
    | [.,;:!?/&]
    | \n\s*
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"[-*+#|\u2022\u2013]|\d{1,2}[.)]\s")
_HEADING = re.compile(r"[A-Za-z][A-Za-z /&*-]{0,40}:")
_CAPITALISED = re.compile(r"[A-Z][a-z]")
_ANSWERED = re.compile(r"\?\s++(?=(?:yes|no)(?:[.,;!]|\s*+\Z))", re.IGNORECASE)

_ABBREVIATIONS = {"approx", "bilat", "cf", "dr", "esp", "incl", "poss", "prob", "st", "vs"}
_UNFINISHED_AFTER = {",", ":", "a", "an", "and", "for", "no", "of", "or", "the", "with", "without"}
_LIST_OPENERS = {"causes", "differential", "following", "for", "include", "includes", "no", "of"}

_RESPELLINGS = {
    "&": "and",
    "can't": "can not",
    "cannot": "can not",
    "cant": "can not",
    "doesnt": "does not",
    "haemorrhage": "hemorrhage",
    "haemopneumothorax": "hemopneumothorax",
    "haemothorax": "hemothorax",
    "isnt": "is not",
    "oedema": "edema",
    "oedematous": "edematous",
    "oesophageal": "esophageal",
    "oesophagus": "esophagus",
    "there's": "there is",
    "theres": "there is",
    "tumour": "tumor",
    "tumours": "tumors",
    "visualised": "visualized",
    "won't": "will not",
}
_CONTRACTIONS = {"n't": "not", "'s": "", "'re": "are", "'ve": "have"}


def with_answers_joined(text: str) -> str:
    """Writes "Edema? No." as "Edema: No.", which leaves every word in its place."""
    return _ANSWERED.sub(lambda gap: ":".ljust(len(gap[0])), text)


def split_sentences(text: str) -> Iterator[Sentence]:
    sentence: Sentence = []
    in_opened_list = False  # the items under a line such as "No evidence of:"
    for match in _TOKEN.finditer(text):
        token, (start, end) = match[0].lower(), match.span()
        if token[0] == "\n":
            starts_item = _LIST_MARKER.match(text, end) is not None
            if in_opened_list and starts_item and token.count("\n") == 1:
                sentence.append(Word(",", start, end))
                continue
            in_opened_list = starts_item and _opens_list(sentence)
            finished = _line_ends_sentence(sentence, token, text, end)
        elif token == ".":
            finished = bool(sentence) and not _stop_is_inside(sentence, in_opened_list)
        elif token == "?":
            sentence.append(Word(token, start, end))
            finished = len(sentence) > 1 and not text[end : end + 1].isalpha()
        elif not (finished := token == "!"):
            sentence += _respell(token, start, end)
        if finished and sentence:
            yield sentence
            sentence, in_opened_list = [], False
    if sentence:
        yield sentence


def _respell(token: str, start: int, end: int) -> list[Word]:
    if token.isalpha() and token not in _RESPELLINGS:
        return [Word(token, start, end)]
    token = token.replace("\u2019", "'")
    token = _RESPELLINGS.get(token, token)
    for ending, full_word in _CONTRACTIONS.items():
        if token.endswith(ending):
            token = f"{token.removesuffix(ending)} {full_word}"
    return [Word(part, start, end) for part in token.split()]


def _opens_list(sentence: Sentence) -> bool:
    return len(sentence) > 1 and sentence[-1].text == ":" and sentence[-2].text in _LIST_OPENERS


def _stop_is_inside(sentence: Sentence, in_opened_list: bool) -> bool:
    last = sentence[-1].text
    return last in _ABBREVIATIONS or (in_opened_list and last.isdigit())


def _line_ends_sentence(sentence: Sentence, gap: str, text: str, next_line: int) -> bool:
    """Tells the end of an unpunctuated line from a hard wrap."""
    last = sentence[-1].text if sentence else ""
    if _HEADING.match(text, next_line):
        return True
    if last == ":":
        return False
    if gap.count("\n") > 1 or _LIST_MARKER.match(text, next_line):
        return True
    return last not in _UNFINISHED_AFTER and _CAPITALISED.match(text, next_line) is not None
