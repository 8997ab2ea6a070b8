"""The results of the tasks that lm-eval scores: its own JSON, with our kind and format added."""

import json
from pathlib import Path
from typing import Any

from cxr_tasks.files import private

KIND = "cxr-tasks host results"
FORMAT = 1

Results = dict[str, Any]


def store(source: Path, target: Path) -> bool:
    """Copy a results file, and say if it was whole: lm-eval may have been killed as it wrote."""
    if results := _parsed(source):
        with private.writing(target) as file:
            json.dump({**results, "kind": KIND, "format": FORMAT}, file, indent=2)
    return bool(results)


def read(path: Path) -> Results | None:
    """Read stored results. Return None if they are missing or damaged."""
    results = _parsed(path) or {}
    return results if (results.get("kind"), results.get("format")) == (KIND, FORMAT) else None


def holds_our_tasks(results: Results) -> bool:
    return any("cxr" in config for config in results["configs"].values())


def first_score(results: Results) -> str:
    scores = (
        f"{task} {name.removesuffix(',none')} {value:.4f}"
        for task, its in results["results"].items()
        for name, value in its.items()
        if "," in name and isinstance(value, float)
    )
    return next(scores, "")


def _parsed(path: Path) -> Results | None:
    try:
        match json.loads(path.read_bytes()):
            case {"configs": dict(), "results": dict()} as results:
                return dict(results)
    except (OSError, ValueError):
        pass
    return None
