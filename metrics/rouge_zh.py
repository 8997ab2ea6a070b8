"""ROUGE-1, 2 and L for Chinese, as F1 on 0..1. Higher is better, and an empty text gives 0.

A pair's `reference_names`, where it has them, are its several references, and its score is the
mean over them. The corpus value is the mean over pairs.

`_zh` is Lin's ROUGE on BERT's basic tokens: each Han character and punctuation mark, and whole
Latin words and numbers. `_cblue` is IMCS-21's evaluation script, which gives single characters to
the `rouge` package. That counts each distinct n-gram once, and ends a sentence at an ASCII stop.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise

import numpy as np

from cxr_tasks.metrics.core import Array, Mean, Metric, Pair, Rows, quotient
from cxr_tasks.metrics.rouge import on_tokens, overlap, subsequence_rows
from cxr_tasks.metrics.rows import PlainScorer, mean_rows
from cxr_tasks.text.preparation import encodable


def _rows(scores: Callable[[str, str], list[float]], pairs: Sequence[Pair]) -> Rows:
    rows = []
    for pair in pairs:
        references = pair.reference_names or (pair.reference,)
        rows.append(np.mean([scores(pair.prediction, each) for each in references], axis=0))
    return mean_rows(rows, Counter(fault for pair in pairs for fault in pair.faults))


def basic_tokens(text: str) -> list[str]:
    from tokenizers import normalizers, pre_tokenizers

    plain = normalizers.BertNormalizer().normalize_str(encodable(text))
    return [token for token, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(plain)]


def _on_basic_tokens(prediction: str, reference: str) -> list[float]:
    return on_tokens(basic_tokens(prediction), basic_tokens(reference))[2::3]


def _on_distinct_characters(prediction: str, reference: str) -> list[float]:
    our_sentences, their_sentences = _sentences(prediction), _sentences(reference)
    ours, theirs = list(chain(*our_sentences)), list(chain(*their_sentences))
    our_units, their_units = set(ours), set(theirs)
    our_pairs, their_pairs = set(pairwise(ours)), set(pairwise(theirs))
    in_order = {
        character
        for their_sentence in set(their_sentences)
        for our_sentence in set(our_sentences)
        for character in _common_subsequence(their_sentence, our_sentence)
    }
    return [
        overlap(len(our_units & their_units), len(our_units), len(their_units))[2],
        overlap(len(our_pairs & their_pairs), len(our_pairs), len(their_pairs))[2],
        overlap(len(in_order), len(our_units), len(their_units))[2],
    ]


def _sentences(text: str) -> list[tuple[str, ...]]:
    """As in `rouge`, the gap between two stops is a sentence of one empty token."""
    spaced = " ".join("".join(text.split()))
    return [tuple(part.split()) or ("",) for part in spaced.split(".") if part]


def _common_subsequence(reference: Sequence[str], prediction: Sequence[str]) -> Iterator[str]:
    """One of the longest, backwards. Which one moves the score, so ties go as in `rouge`."""
    rows = list(subsequence_rows(reference, prediction))

    def length(theirs: int, ours: int) -> int:
        return theirs - (rows[ours] & ((1 << theirs) - 1)).bit_count()

    theirs, ours = len(reference), len(prediction)
    while theirs and ours:
        if reference[theirs - 1] == prediction[ours - 1]:
            yield reference[theirs - 1]
            theirs, ours = theirs - 1, ours - 1
        elif length(theirs - 1, ours) > length(theirs, ours - 1):
            theirs -= 1
        else:
            ours -= 1


def _mean_of_three(sums: Array) -> Array:
    return quotient(sums[..., :3].mean(axis=-1), sums[..., -1])


def metrics() -> Iterator[Metric]:
    zh = PlainScorer("rouge-zh.1", partial(_rows, _on_basic_tokens))
    cblue = PlainScorer("rouge-cblue.1", partial(_rows, _on_distinct_characters))
    for variant, scorer in (("zh", zh), ("cblue", cblue)):
        for column, kind in enumerate("12L"):
            yield Metric(f"rouge{kind}_{variant}", scorer, Mean(column), languages=None)
    yield Metric("rouge_mean_cblue", cblue, _mean_of_three, languages=None)
