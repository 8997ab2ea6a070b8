"""Find the known phrases of a sentence, longest first.

A phrase is a row of slots with spaces between them. `a|b` fills a slot with either word, `[a|b]`
may be left out, `a_b` is two words in one slot, and `word(s)` has an optional ending.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from cxr_tasks.text.labeller.words import Sentence
from cxr_tasks.text.labels import Label


class Role(Enum):
    """The part that a phrase plays in its sentence."""

    # What a sentence is about.
    FINDING = auto()
    OTHER_CONDITION = auto()
    OUTLINE = auto()  # the heart or mediastinum: a finding only once its size is given
    OTHER_ANATOMY = auto()
    # What it says of a size.
    LARGE = auto()
    BORDERLINE = auto()
    NORMAL = auto()
    STABLE = auto()
    # Cues. One with no direction acts on the findings before it, or failing those, after it.
    DENIES_NEXT = auto()
    DENIES_PREVIOUS = auto()
    DENIES = auto()
    NOT = auto()
    REMOVES = auto()
    DOUBTS_NEXT = auto()
    DOUBTS = auto()
    SUPPOSES_NEXT = auto()
    SUPPOSES_PREVIOUS = auto()
    PSEUDO_NEGATION = auto()
    CHANGE = auto()
    # Grammar.
    ASSERTS = auto()
    ARTICLE = auto()
    VERB = auto()
    LINK = auto()
    COMMA = auto()
    AND = auto()
    OR = auto()
    VERSUS = auto()
    COLON = auto()
    NEW_CLAUSE = auto()


@dataclass(frozen=True)
class Meaning:
    """What a phrase of the lexicon stands for."""

    role: Role
    finding: str | None = None
    label: Label | None = None  # set where the phrase settles the label, whatever the cues
    uncued_label: Label = Label.POSITIVE


@dataclass(slots=True)
class Term:
    """A phrase found at words[first:stop]. The rules fill in its label."""

    role: Role
    finding: str | None
    label: Label | None
    uncued_label: Label
    first: int
    stop: int
    is_statement: bool = False  # "heart is enlarged", as against "enlarged heart"


@dataclass(slots=True)
class _Node:
    meaning: Meaning | None = None
    layer: int = 0
    following: dict[str, "_Node"] = field(default_factory=dict)


class Lexicon:
    """The known phrases. Each layer has a meaning's phrases, one a line, and overrides the last."""

    def __init__(self, *layers: Mapping[Meaning, str]) -> None:
        self._root = _Node()
        for layer, phrases in enumerate(layers):
            for meaning, lines in phrases.items():
                for phrase in filter(str.strip, lines.splitlines()):
                    self._add(phrase, meaning, layer)

    def _add(self, phrase: str, meaning: Meaning, layer: int) -> None:
        ends = [self._root]
        for written in phrase.split():
            skipping = ends if written.startswith("[") else []
            choices = list(_choices(written.strip("[]")))
            ends = skipping + [_descend(node, words) for node in ends for words in choices]
        for node in ends:
            if node.layer == layer and node.meaning not in (None, meaning):
                raise ValueError(f"{phrase.strip()!r} means both {node.meaning} and {meaning}")
            node.meaning, node.layer = meaning, layer

    def find_terms(self, sentence: Sentence) -> list[Term]:
        words = [word.text for word in sentence]
        terms = []
        first = 0
        while first < len(words):
            node, meaning, stop = self._root, None, first + 1
            for index in range(first, len(words)):
                if (child := node.following.get(words[index])) is None:
                    break
                node = child
                if node.meaning:
                    meaning, stop = node.meaning, index + 1
            if meaning:
                terms.append(Term(**vars(meaning), first=first, stop=stop))
            first = stop
        return terms


def slot(*phrases: str) -> str:
    """Write plain phrases as the choices of one slot."""
    return "|".join(phrases).replace(" ", "_")


def _choices(written: str) -> Iterator[list[str]]:
    for choice in written.split("|"):
        stem, _, ending = choice.removesuffix(")").partition("(")
        yield stem.split("_")
        if ending:
            yield (stem + ending).split("_")


def _descend(node: _Node, words: list[str]) -> _Node:
    for word in words:
        if word not in node.following:
            node.following[word] = _Node()
        node = node.following[word]
    return node
