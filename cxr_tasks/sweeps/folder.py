"""A sweep's output folder. Outside its hidden folders lie only whole runs of today's settings.

MODEL/TASK[.CONDITION].KEY.jsonl   a run record. KEY is the model's key and the task's
MODEL/host.KEY.json                the results of the tasks that lm-eval scores
MODEL/run.log
.work/_format.json                 the format of this layout
.work/MODEL/                       journals, unmerged shards and locks
.stale/MODEL/                      results of earlier settings
"""

import json
import logging
import os
import re
import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import filelock

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.private import make_folder, writing
from cxr_tasks.sweeps.sweep import Shard

logger = logging.getLogger(__name__)

KIND = "cxr-tasks sweep folder"
FORMAT = 1
OTHER_TASKS = "host"
_WORK, _STALE = ".work", ".stale"
_MARK = Path(_WORK, "_format.json")  # no model's name begins so
_RESULT = re.compile(r"(?P<name>.+)\.(?P<model>[0-9a-f]{12})-(?P<task>[0-9a-f]{12})(\.jsonl?)?")


def prepare(output: Path) -> None:
    """Make the output folder, and make it private unless it holds other things too."""
    check_usable(output)
    try:
        output.mkdir(0o700, parents=True, exist_ok=True)
        (output / _WORK).mkdir(0o700, exist_ok=True)
        (output / _WORK).chmod(0o700)
        with writing(output / _MARK) as file:
            print(json.dumps({"kind": KIND, "format": FORMAT}), file=file)
        ours = {_WORK, _STALE, *models_in(output)}
        if all(path.name in ours for path in output.iterdir()):
            output.chmod(0o700)
        elif output.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            logger.warning(
                "%s holds other files too, so only its models' folders are private.", output
            )
    except OSError as error:
        raise SetupError(f"Cannot write to {output}: {error.strerror}. Change output.") from None


def check_usable(output: Path) -> None:
    """Refuse a folder that cannot be written, or is from a later release. Make nothing."""
    nearest = next(path for path in (output, *output.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise SetupError(f"Cannot write to {output}, because of {nearest}. Change output.")
    try:
        is_later = json.loads((output / _MARK).read_bytes())["format"] != FORMAT
    except (OSError, ValueError, LookupError, TypeError):
        return  # a new folder, or a damaged mark: each file still states its own format
    if is_later:
        raise SetupError(f"{output} is from a later release of cxr-tasks. Upgrade.")


def models_in(output: Path) -> list[str]:
    """List the models that have results in an output folder."""
    return sorted(path.name for path in (output / _WORK).glob("*") if (output / path.name).is_dir())


@dataclass(frozen=True)
class ModelFolder:
    """The places of one model's files. `key` stands for all that moves its replies."""

    output: Path
    name: str
    key: str

    @property
    def path(self) -> Path:
        return self.output / self.name

    @property
    def journal(self) -> Path:
        """The journal for this key, so that other weights or versions never replay a reply."""
        return self._work / "journal" / self.key

    @property
    def suites(self) -> Path:
        """The folder for the records of our tasks in a group that lm-eval runs whole."""
        return self._work / "suites"

    @property
    def _work(self) -> Path:
        return self.output / _WORK / self.name

    def make(self) -> None:
        for folder in (self._work, self.path):
            make_folder(folder)
            folder.chmod(0o700)

    def result(self, name: str, key: str) -> Path:
        suffix = ".json" if name == OTHER_TASKS else ".jsonl"
        return self.path / f"{name}.{self.key}-{key}{suffix}"

    def stale(self, result: Path) -> Path:
        return self.output / _STALE / self.name / result.name

    def shard(self, result: Path, shard: Shard) -> Path:
        return self._work / "shards" / result.stem / f"{shard.file_name}.jsonl"

    def inbox(self, key: str, shard: Shard | None) -> Path:
        return self._work / "inbox" / _for_shard(f"{self.key}-{key}", shard)

    def log(self, shard: Shard | None) -> Path:
        return self.path / f"{_for_shard('run', shard)}.log"

    def generation_lock(self, shard: Shard | None) -> filelock.BaseFileLock:
        return self._lock(_for_shard("generation", shard))

    def results_lock(self) -> filelock.BaseFileLock:
        return self._lock("results")

    def _lock(self, name: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self._work / f"{name}.lock", mode=0o600)

    def tidy(self, keys: Mapping[str, str]) -> list[Path]:
        """Hide what other settings made, and bring back what these made before.

        `keys` are today's, by name. A task that is no longer listed stays while its model does.
        """
        hidden = []
        for path in sorted(self.path.iterdir()):
            parts = _RESULT.fullmatch(path.name)
            if parts and (
                parts["model"] != self.key
                or keys.get(parts["name"], parts["task"]) != parts["task"]
            ):
                make_folder(self.stale(path).parent)
                if self.stale(path).is_dir():
                    shutil.rmtree(self.stale(path))
                hidden.append(path.replace(self.stale(path)))
        for name, key in keys.items():
            result = self.result(name, key)
            for path in (result, result.with_suffix("")):  # the second holds a file to submit
                if not path.exists() and self.stale(path).exists():
                    self.stale(path).replace(path)
        return hidden


def _for_shard(name: str, shard: Shard | None) -> str:
    return f"{name}.{shard.file_name}" if shard else name
