"""The tasks that are not CxrTasks, which lm-eval runs and scores whole in a process of their own.

Their results are stored as lm-eval's own JSON, with our kind and format added.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.signature import digest
from cxr_tasks.files import private
from cxr_tasks.files.hashes import hash_of
from cxr_tasks.sweeps.folder import OTHER_TASKS, ModelFolder
from cxr_tasks.sweeps.sweep import Model

HEADER = {"kind": "cxr-tasks host results", "format": 1}

Results = dict[str, Any]


class OtherTasks:
    """Those of one model. Their key knows their names and files, but not their data."""

    def __init__(self, model: Model, folder: ModelFolder) -> None:
        options, top = model.options, model.include_path
        files = {str(path.relative_to(top)): hash_of(path) for path in _below(top)} if top else {}
        # They may name metrics of ours.
        names = [name for name in model.metadata if name.startswith(("cxr_judge", "cxr_boxes"))]
        scoring = {name: model.metadata[name] for name in names}
        dialects = options.box_dialects and hash_of(options.box_dialects)
        self.key = digest([sorted(model.other_tasks), files, options.limit, scoring, dialects])
        self.result, self.inbox = folder.result(OTHER_TASKS, self.key), folder.inbox(self.key)
        self._stale = folder.stale(self.result)

    def is_done(self) -> bool:
        """Tell whether results are stored. Those of a group with a CxrTask are never final."""
        results = read(self.result) or read(self._stale)
        return results is not None and all("cxr" not in it for it in results["configs"].values())

    def collect(self) -> bool:
        """Store the results, and say if there were any: lm-eval may have died as it wrote."""
        written = max(self.inbox.glob("results_*.json"), default=None)
        if results := written and _parsed(written):
            with private.writing(self.result) as file:
                json.dump(results | HEADER, file, indent=2)
        shutil.rmtree(self.inbox, ignore_errors=True)
        return bool(results)


def read(path: Path) -> Results | None:
    """Read stored results. Return None if they are missing or damaged."""
    results = _parsed(path)
    return results if results and HEADER.items() <= results.items() else None


def first_score(results: Results) -> str:
    """Write the first task's first score, for a summary."""
    scores = (
        f"{task} {name.removesuffix(',none')} {value:.4f}"
        for task, its in results["results"].items()
        for name, value in its.items()
        if "," in name and isinstance(value, float)
    )
    return next(scores, "")


def _parsed(path: Path) -> Results | None:
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case {"configs": dict(), "results": dict()} as results:
                return dict(results)
    return None


def _below(folder: Path) -> Iterator[Path]:
    """Yield the files in a folder, but for hidden ones and the output of sweeps."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise SetupError(f"Cannot read {folder}: {error.strerror}.") from None
    for path in paths:
        if path.name.startswith((".", "__pycache__")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and not (path / ".work").is_dir():
            yield from _below(path)
