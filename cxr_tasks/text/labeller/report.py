"""From a report to its mentions of findings, and from those to its 14 labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from cxr_tasks.text.labeller.cues import CUES
from cxr_tasks.text.labeller.scope import assign_labels
from cxr_tasks.text.labeller.sections import describing_sentences
from cxr_tasks.text.labeller.sizes import resolve_sizes
from cxr_tasks.text.labeller.terms import Lexicon, Role
from cxr_tasks.text.labeller.vocabulary import VOCABULARY
from cxr_tasks.text.labeller.words import with_answers_joined, words_by_sentence
from cxr_tasks.text.labels import FINDINGS, Label, Labels

_WEAKEST_FIRST = (Label.UNMENTIONED, Label.NEGATIVE, Label.UNCERTAIN, Label.POSITIVE)


@dataclass(frozen=True)
class Mention:
    """One naming of a finding, at text[start:end]."""

    finding: str
    label: Label
    start: int
    end: int


@cache
def _lexicon() -> Lexicon:
    return Lexicon(VOCABULARY | CUES)


def find_mentions(text: str, lexicon: Lexicon | None = None) -> Iterator[Mention]:
    """Find the positive, negative and uncertain mentions in a report or a single sentence."""
    for sentence in describing_sentences(words_by_sentence(with_answers_joined(text))):
        terms = resolve_sizes((lexicon or _lexicon()).find_terms(sentence))
        findings = [term for term in terms if term.role is Role.FINDING]
        if findings:
            assign_labels(terms, len(sentence))
        for term in findings:
            if term.finding and term.label:
                start, end = sentence[term.first].start, sentence[term.stop - 1].end
                yield Mention(term.finding, term.label, start, end)


def label_report(text: str) -> Labels:
    """Label each of FINDINGS. Of its mentions, positive beats uncertain beats negative.

    No Finding is positive unless a finding other than Support Devices is positive or uncertain,
    so it is positive for an empty report.
    """
    labels = dict.fromkeys(FINDINGS, Label.UNMENTIONED)
    is_abnormal = False
    for mention in find_mentions(text):
        finding = mention.finding
        labels[finding] = max(labels[finding], mention.label, key=_WEAKEST_FIRST.index)
        is_abnormal |= mention.label is not Label.NEGATIVE and finding != "Support Devices"
    if not is_abnormal:
        labels["No Finding"] = Label.POSITIVE
    return tuple(labels.values())
