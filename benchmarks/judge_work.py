"""Count the work that RadFact gives an LLM judge, against a loopback server.

    python benchmarks/judge_work.py PAIRS.csv [--models 8] [--limit N]

PAIRS.csv has id, prediction and reference. The first model's predictions are the table's. Each
other model answers with the references of other studies, drawn with a seed, so that its reports
are real and varied. The server splits by rule, as a stand-in for an LLM.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from cxr_tasks.files.tables import read_table
from cxr_tasks.judges.server import ServerJudge
from cxr_tasks.metrics.core import Pair, Runtime
from cxr_tasks.metrics.radfact import LlmChecker, assess

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.judge_server import MODEL, Request, judge_server

REFERENCE_CHARACTERS = 22_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--models", type=int, default=8)
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    rows = read_table(arguments.pairs, ("id", "prediction", "reference")).rows[: arguments.limit]
    pairs = [Pair(row.text("id"), row.text("prediction"), row.text("reference")) for row in rows]
    models = list(_models(pairs, arguments.models))
    rounds = {f"model {number}": [model] for number, model in enumerate(models, start=1)}
    with tempfile.TemporaryDirectory() as home, judge_server() as server:
        os.environ["CXR_HOME"] = home
        lengths: dict[str, list[tuple[int, int]]] = {}
        questions: list[str] = []
        print(f"{len(pairs):,} pairs\n{'':<10}{'reference':>10}{'ours':>8}{'probes':>8}")
        for title, some in (rounds | {"rerun all": models}).items():
            server.requests.clear()
            theirs = sum(_score(model, server.address) for model in some)
            asked = server.questions
            print(f"{title:<10}{theirs:>10,}{len(asked):>8,}{len(server.requests) - len(asked):>8}")
            questions += asked
            for kind, length in _lengths(server.requests):
                lengths.setdefault(kind, []).append(length)
    print(f"{len(questions):,} questions, {len(questions) - len(set(questions))} asked twice")
    for kind, its in lengths.items():
        wholes = [whole for whole, _ in its]
        shares = [shared / whole for whole, shared in its]
        print(
            f"{kind}: {statistics.mean(wholes):,.0f} characters on average and at most "
            f"{max(wholes):,} ({max(wholes) / REFERENCE_CHARACTERS:.0%} of the reference's); "
            f"shared prefix {statistics.mean(shares):.1%} on average and at least {min(shares):.1%}"
        )


def _models(pairs: Sequence[Pair], count: int) -> Iterator[Sequence[Pair]]:
    yield pairs
    generator = random.Random(0)
    for _ in range(count - 1):
        yield [Pair(pair.id, generator.choice(pairs).reference, pair.reference) for pair in pairs]


def _score(pairs: Sequence[Pair], address: str) -> int:
    """How many calls the reference implementation would make: one a phrase, and two splits."""
    judge = ServerJudge(address, MODEL, lazy=True)
    assessed = assess(pairs, LlmChecker(), Runtime(judge=judge))
    return sum(len(each.prediction) + len(each.reference) + 2 for each in assessed)


def _lengths(requests: Sequence[Request]) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each prompt's kind, its characters, and those that all prompts of its kind begin with."""
    prompts: dict[str, list[str]] = {}
    for request in requests:
        if not request.is_probe:
            kind = "judging" if '"phrase": ' in request.question else "splitting"
            text = "".join(message["content"] for message in request.body["messages"])
            prompts.setdefault(kind, []).append(text)
    for kind, texts in prompts.items():
        shared = len(os.path.commonprefix(texts))  # noqa: RUF071  (these are not paths)
        yield from ((kind, (len(text), shared)) for text in texts)


if __name__ == "__main__":
    main()
