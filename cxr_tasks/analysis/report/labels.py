"""Mark the sentences of English reports by the findings that the rule labeller reads in them."""

import functools
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cxr_tasks.analysis.report.lines import Line, Mark, Reading
from cxr_tasks.core.records import Finding
from cxr_tasks.metrics.core import Pair
from cxr_tasks.text.labeller import find_mentions
from cxr_tasks.text.labels import Label
from cxr_tasks.text.sentences import sentences


class _Sentence(NamedTuple):
    part: Finding
    affirmed: dict[str, str]  # each finding's tag
    denied: dict[str, None]


def reader() -> Callable[[Pair], Reading]:
    """It labels each distinct text once, as every run has the same references."""
    return functools.partial(_by_labels, functools.cache(_labelled))


def _by_labels(labelled: Callable[..., Sequence[_Sentence]], pair: Pair) -> Reading:
    reply = labelled(pair.prediction, pair.predicted_findings)
    reference = labelled(pair.reference, pair.reference_findings)
    said, true = ({name for each in side for name in each.affirmed} for side in (reply, reference))
    return Reading(
        [_marked(each, said, true, Mark.INVENTED, Mark.WRONG) for each in reply],
        [_marked(each, true, said, Mark.MISSED, Mark.NONE) for each in reference],
        sorted(true - said),
        sorted(said - true),
    )


def _marked(
    sentence: _Sentence, own: set[str], others: set[str], fault: Mark, denial: Mark
) -> Line:
    """A denial is named only where the other report disputes it, as most sentences deny."""
    part, affirmed, denied = sentence
    disputed = [name for name in denied if name in others and name not in own]
    tags = (*affirmed.values(), *(f"denies {name.lower()}" for name in disputed))
    if affirmed.keys() - others:
        mark = fault
    else:
        mark = denial if disputed else Mark.AGREES if affirmed else Mark.NONE
    return Line(part.text, mark, tags, part.boxes)


def _labelled(text: str, findings: tuple[Finding, ...] | None) -> Sequence[_Sentence]:
    """The whole text is labelled at once, as for the scores, because context changes labels."""
    parts = findings or tuple(map(Finding, sentences(text)))
    ends, end = [], 0
    for part in parts:
        for word in part.text.split():
            if (start := text.find(word, end)) >= 0:
                end = start + len(word)
        ends.append(end)
    labelled = [_Sentence(part, {}, {}) for part in parts]
    for mention in find_mentions(text):
        sentence = labelled[min(bisect_right(ends, mention.start), len(parts) - 1)]
        if mention.label is Label.NEGATIVE:
            sentence.denied[mention.finding] = None
        else:
            doubt = "?" * (mention.label is Label.UNCERTAIN)
            sentence.affirmed[mention.finding] = mention.finding.lower() + doubt
    return labelled
