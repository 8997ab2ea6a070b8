"""A scored run as a table for people, or as JSON for programs."""

import json
from collections.abc import Iterator

from cxr_tasks.core.alignment import aligned
from cxr_tasks.metrics.compute import Score
from cxr_tasks.runs.pairs import with_references
from cxr_tasks.runs.run import Run
from cxr_tasks.runs.scoring import outcomes

JSON_FORMAT = 1


def as_json(run: Run, *, per_label: bool) -> str:
    scores = {
        name: _fields(score)
        | ({"per_label": score.per_label} if per_label and score.per_label else {})
        | ({"answered": _fields(score.answered)} if score.answered else {})
        for name, score in run.scores.items()
    }
    n = len(with_references(run))
    whole = {"format": JSON_FORMAT, "n": n, "scores": scores, "outcomes": outcomes(run)}
    return json.dumps(
        whole | ({"no_reference": len(run.samples) - n} if n < len(run.samples) else {})
    )


def _fields(score: Score) -> dict[str, object]:
    return {name: getattr(score, name) for name in ("value", "low", "high", "signature")}


def as_table(run: Run, *, per_label: bool) -> str:
    title = " on ".join(filter(None, (run.model.get("name"), run.task)))
    tally = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes(run).items())
    n = len(with_references(run))
    scored = f", of which {n:,} have a reference" if n < len(run.samples) else ""
    header = ["metric", "value", "stderr", "95% interval"]
    rows = [[name, *_numbers(score)] for name, score in run.scores.items()]
    if any(score.answered for score in run.scores.values()):
        header += ["answered only", "95% interval"]
        for row, score in zip(rows, run.scores.values(), strict=True):
            row += _numbers(score.answered)[::2] if score.answered else ("", "")
    blocks = [
        f"{title}{': ' if title else ''}{len(run.samples):,} replies ({tally}){scored}",
        aligned([header, *rows]),
        *(_label_tables(run) if per_label else ()),
    ]
    return "\n\n".join(blocks)


def _numbers(score: Score) -> tuple[str, str, str]:
    if score.value is None:
        return "undefined", "", ""
    if score.stderr is None:
        return f"{score.value:.4f}", "", ""
    return f"{score.value:.4f}", f"{score.stderr:.4f}", f"{score.low:.4f} to {score.high:.4f}"


def _label_tables(run: Run) -> Iterator[str]:
    shown: list[object] = []
    for name, score in run.scores.items():
        if score.per_label and score.per_label not in shown:
            shown.append(score.per_label)
            labels = score.per_label.items()
            keys = dict.fromkeys(key for _, its in labels for key in its)
            rows = [(label, *(_cell(its.get(key)) for key in keys)) for label, its in labels]
            yield aligned([(name, *keys), *rows])


def _cell(number: float | None) -> str:
    if number is None:
        return "undefined"
    return f"{number:.4f}" if isinstance(number, float) else str(number)
