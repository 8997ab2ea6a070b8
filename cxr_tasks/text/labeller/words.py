"""Cut a report into normalised words, which remember their place in the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cxr_tasks.text.sentences import LIST_MARKER, split_sentences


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
    | [,;:?/&]
    | \n\s*
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ANSWERED = re.compile(r"\?\s++(?=(?:yes|no)(?:[.,;!]|\s*+\Z))", re.IGNORECASE)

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
    """Write "Edema? No." as "Edema: No.", which leaves every word in its place."""
    return _ANSWERED.sub(lambda gap: ":".ljust(len(gap[0])), text)


def words_by_sentence(text: str) -> Iterator[Sentence]:
    """Yield the words of each sentence. The items of a list inside one are parted by commas."""
    start = 0
    for piece in split_sentences(text, also_at="."):  # a cue must not pass a stop
        words: Sentence = []
        for token in _TOKEN.finditer(text, start, start + len(piece)):
            if token[0][0] != "\n":
                words += _respell(token[0].lower(), *token.span())
            elif words and words[-1].text != ":" and LIST_MARKER.match(text, token.end()):
                words.append(Word(",", *token.span()))
        start += len(piece)
        if words:
            yield words


def _respell(token: str, start: int, end: int) -> list[Word]:
    if token.isalpha() and token not in _RESPELLINGS:
        return [Word(token, start, end)]
    token = token.replace("\u2019", "'")
    token = _RESPELLINGS.get(token, token)
    for ending, full_word in _CONTRACTIONS.items():
        if token.endswith(ending):
            token = f"{token.removesuffix(ending)} {full_word}"
    return [Word(part, start, end) for part in token.split()]
