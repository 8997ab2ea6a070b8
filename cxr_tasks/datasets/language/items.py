"""What the readers of the language sets share: where a copy lies, ids and lettered options."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from string import ascii_uppercase

from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.signature import digest
from cxr_tasks.datasets.folders import Copy, Download

ORDER = "/order:"  # in an id, between a question and one order of its options

_LETTERED = re.compile(r"\s*[(（]?([A-Z])(?:\s?[.．:：、)）]|\s)\s*(.*)", re.DOTALL)


def copy_of(dataset: Download) -> Copy:
    """Its folder in CXR_DATA or, where there is none, one folder deeper."""
    copy = dataset.survey()
    data = None if copy.folders else paths.existing_folder("CXR_DATA")
    deeper = []
    with suppress(OSError):
        deeper = sorted(data.glob(f"[!.]*/{dataset.name}/")) if data else []
    if len(deeper) > 1:
        raise SetupError(
            f"{deeper[0]} and {deeper[1]} could both be {dataset.title}. Set "
            f"{dataset.variable} to one of them."
        )
    if deeper:
        inner = replace(dataset, name=f"{deeper[0].parent.name}/{dataset.name}")
        return replace(inner.survey(), dataset=dataset)
    return copy


def id_of(text: str) -> str:
    """For sets without ids. It puts the wording into the signature, but not its spacing."""
    return digest("".join(text.replace("\ufeff", "").split()))


def family_of(question: str) -> str:
    """The same for each order of a question's options."""
    lines = [line for line in question.split("\n") if line.strip()]
    bare = (match[2] if (match := _LETTERED.match(line)) else line for line in lines)
    return id_of("".join(sorted(line.strip() for line in bare)))


def distinct(ids: Iterable[str]) -> Iterator[str]:
    """Repeated rows are all scored, as their publishers score them."""
    seen: Counter[str] = Counter()
    for each in ids:
        seen[each] += 1
        yield each if seen[each] == 1 else f"{each}-{seen[each]}"


def without_letters(options: Sequence[str]) -> tuple[str, ...]:
    """The letters go only if each option has its own, so that "B 超" alone stays whole."""
    matches = [match for option in options if (match := _LETTERED.match(option))]
    if [match[1] for match in matches] == list(ascii_uppercase[: len(options)]):
        options = [match[2] for match in matches]
    return tuple(option.strip() for option in options)


def last_options(question: str) -> tuple[str, ...]:
    """The last lines lettered from A on. Earlier ones belong to a worked example."""
    options: list[str] = []
    for match in filter(None, map(_LETTERED.match, question.split("\n"))):
        if match[1] == "A":
            options = []
        if match[1] == ascii_uppercase[len(options) : len(options) + 1]:
            options.append(match[2].strip())
    return tuple(options)
