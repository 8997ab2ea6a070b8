"""What a model that sees no image can score on a dataset's questions.

python benchmarks/blind_answers.py nih --size 1000
"""

import argparse
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

from cxr_tasks.core import references
from cxr_tasks.core.dataset import DATASETS, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Question
from cxr_tasks.metrics.jaccard import overlap
from cxr_tasks.tasks.protocols.base import Funnel
from cxr_tasks.tasks.protocols.closed.protocols import PROTOCOLS
from cxr_tasks.text.finding_names import standardised


def best_letters(questions: Sequence[Question]) -> str:
    """It knows the answers, but must give the same letter to the same prompt."""
    by_prompt: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for question in questions:
        by_prompt[str(question.fields)][question.reference] += 1
    best = sum(max(letters.values()) for letters in by_prompt.values()) / len(questions)
    return f"blind {best:.3f}, chance {mean(1 / len(each.facts.options) for each in questions):.3f}"


def best_list(questions: Sequence[Question]) -> str:
    """It always names the commonest findings, as many of them as score best."""
    truths = [standardised(references.names_in(each.reference)) for each in questions]
    common = [name for name, _ in Counter(name for true in truths for name in true).most_common()]

    def jaccard(count: int) -> float:
        sizes = (
            overlap(common[:count], true, question.facts.options)
            for true, question in zip(truths, questions, strict=True)
        )
        return mean(shared / either if either else 1 for shared, either in sizes)

    return f"blind {max(map(jaccard, range(len(common) + 1))):.3f}, always normal {jaccard(0):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=DATASETS)
    parser.add_argument("--size", type=int)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    release = DATASETS[arguments.dataset].read(Request(download=False))
    print(f"{len(release.studies):,} studies")
    for name, protocol in PROTOCOLS.items():
        try:
            questions = replace(protocol, size=arguments.size).questions(release, Funnel())
        except SetupError:
            continue
        best = best_list if name == "diseases" else best_letters
        print(f"{name:<13}{len(questions):>6,} questions: {best(questions)}")


if __name__ == "__main__":
    main()
