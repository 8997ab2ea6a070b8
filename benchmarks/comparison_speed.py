"""`compare`, against recomputing each resample with scikit-learn and sacrebleu.

python benchmarks/comparison_speed.py [--models 8] [--studies 3000] [--resamples 10000]

Ours is timed whole: reading, labelling, intervals, tests and subgroups. The peers get their labels
free and make only the intervals. They are timed on a few resamples, and scaled.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sacrebleu import BLEU
from sklearn.metrics import f1_score

from cxr_tasks.analysis.comparison import Settings, compare
from cxr_tasks.analysis.results import Row
from cxr_tasks.text.labeller import label_report
from cxr_tasks.text.labels import Label

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.comparisons import answered, invented, write

METRICS = ("bleu4", "rules_f1_macro14", "rules_f1_micro14")
TIMED = 5


def peers_seconds(row: Row) -> float:
    """For one resample of one model."""
    texts = np.array([(pair.prediction, pair.reference) for pair in row.measured.pairs]).T
    labels = {text: label_report(text) for text in set(texts.flat)}
    present = (Label.POSITIVE, Label.UNCERTAIN)
    said, true = (np.isin([labels[text] for text in side], present) for side in texts)
    whole = f1_score(true, said, average="macro", zero_division=0)
    assert abs(whole - row.scores["rules_f1_macro14"].value) < 1e-9
    bleu, chance, start = BLEU(force=True), np.random.RandomState(0), time.process_time()
    for _ in range(TIMED):
        drawn = chance.randint(len(said), size=len(said))
        bleu.corpus_score(texts[0, drawn].tolist(), [texts[1, drawn].tolist()])
        for average in ("macro", "micro"):
            f1_score(true[drawn], said[drawn], average=average, zero_division=0)
    return (time.process_time() - start) / TIMED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("models", 8), ("studies", 3000), ("resamples", 10_000)):
        parser.add_argument(f"--{name}", type=int, default=default)
    sizes = parser.parse_args()
    run = replace(invented(sizes.studies), metrics=METRICS)
    with tempfile.TemporaryDirectory() as folder:
        runs = (answered(run, f"m{each}", each / sizes.models) for each in range(sizes.models))
        paths = write(Path(folder), *runs)
        start = time.process_time()
        (board,) = compare(paths, Settings(resamples=sizes.resamples)).boards
        ours = time.process_time() - start
    theirs = peers_seconds(board.rows[0]) * sizes.models * sizes.resamples
    print(f"compare: {ours:.1f} CPU s, with {len(board.tests)} tests")
    print(f"scikit-learn and sacrebleu: {theirs:,.0f} CPU s, scaled from {TIMED} resamples")
    print(f"{theirs / ours:,.0f} times as fast")


if __name__ == "__main__":
    main()
