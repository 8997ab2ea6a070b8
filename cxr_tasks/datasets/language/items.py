"""What the readers of the language sets share: ids and lettered options."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_uppercase

from cxr_tasks.core.signature import digest

ORDER = "/order:"  # in an id, between a question and one order of its options

_LETTERED = re.compile(r"\s*[(（]?([A-Z])(?:\s?[.．:：、)）]|\s)\s*(.*)", re.DOTALL)


def id_of(text: str) -> str:
    """Make an id from a text. It puts the wording into the signature, but not the spacing."""
    return digest("".join(text.replace("\ufeff", "").split()))


def family_of(question: str) -> str:
    """Make an id that is the same for each order of a question's options."""
    lines = [line for line in question.split("\n") if line.strip()]
    bare = (match[2] if (match := _LETTERED.match(line)) else line for line in lines)
    return id_of("".join(sorted(line.strip() for line in bare)))


def distinct(ids: Iterable[str]) -> Iterator[str]:
    """Number the repeats of an id: repeated rows are all scored, as their publishers do."""
    seen: Counter[str] = Counter()
    for each in ids:
        seen[each] += 1
        yield each if seen[each] == 1 else f"{each}-{seen[each]}"


def without_letters(options: Sequence[str]) -> tuple[str, ...]:
    """Drop the letters of options, if each has its own, so that "B 超" alone stays whole."""
    matches = [match for option in options if (match := _LETTERED.match(option))]
    if [match[1] for match in matches] == list(ascii_uppercase[: len(options)]):
        options = [match[2] for match in matches]
    return tuple(option.strip() for option in options)


def last_options(question: str) -> tuple[str, ...]:
    """Return the last lines lettered from A on. Earlier ones belong to a worked example."""
    options: list[str] = []
    for match in filter(None, map(_LETTERED.match, question.split("\n"))):
        if match[1] == "A":
            options = []
        if match[1] == ascii_uppercase[len(options) : len(options) + 1]:
            options.append(match[2].strip())
    return tuple(options)
