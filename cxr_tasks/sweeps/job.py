"""One model's part of a sweep: what is left to do, and where its results go."""

import functools
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.files.private import make_folder
from cxr_tasks.runs import merge, pairs, record
from cxr_tasks.runs.run import Run
from cxr_tasks.sweeps import commands, host_results, processes
from cxr_tasks.sweeps.commands import Batch
from cxr_tasks.sweeps.folder import HOST, ModelFolder
from cxr_tasks.sweeps.scores import Scorers
from cxr_tasks.sweeps.sweep import Model, Shard
from cxr_tasks.sweeps.units import Unit

logger = logging.getLogger(__name__)


@dataclass
class Job:
    model: Model
    folder: ModelFolder
    units: Sequence[Unit]
    host_key: str | None  # None: it has no tasks of other people's
    scorers: Scorers
    shard: Shard | None
    generated: set[str] = field(default_factory=set)  # the names of the units that this job ran
    failures: list[str] = field(default_factory=list)

    @property
    def log(self) -> Path:
        return self.folder.log(self.shard)

    @property
    def host_result(self) -> Path | None:
        return self.folder.result(HOST, self.host_key) if self.host_key else None

    def result(self, unit: Unit) -> Path:
        return self.folder.result(unit.name, unit.key)

    def shards_of(self, unit: Unit) -> dict[Shard, Path]:
        """Where each would lie. A task with few questions has fewer."""
        count = self.shard.of if self.shard else 0
        shards = (Shard(number, count) for number in range(min(count, len(unit.posed.questions))))
        return {shard: self.folder.shard(self.result(unit), shard) for shard in shards}

    def pending(self) -> list[Batch]:
        units = [unit for unit in self.units if unit.asked(self.shard) and not self._is_done(unit)]
        found = commands.batches(self.model, self.folder, units, self.shard)
        if self.host_key and not (self.shard and self.shard.number) and not self._host_is_done():
            found.append(commands.host_batch(self.model, self.folder, self.host_key))
        return found

    def tidy(self) -> None:
        keys = {unit.name: unit.key for unit in self.units}
        if hidden := self.folder.tidy(keys | ({HOST: self.host_key} if self.host_key else {})):
            logger.info(
                "%s: results of other settings, moved to %s: %d.",
                *(self.model.name, hidden[0].parent, len(hidden)),
            )

    def generate(self) -> None:
        """It stops at the first process that fails, which the next would mostly repeat."""
        for batch in self.pending():
            if any(batch.inbox.glob("*/*.jsonl")):  # from a killed job, or a command run by hand
                self._collect(batch)
        for batch in self.pending():
            names = [unit.name for unit in batch.units] or list(self.model.host_tasks)
            logger.info("%s: running %s. Log: %s", self.model.name, ", ".join(names), self.log)
            failure = processes.run(batch.command, self.log)
            absent = self._collect(batch) if batch.units else self._collect_host(batch)
            if absent and failure:
                raise SetupError(failure)
            if absent:
                self.failures.append(absent)
                logger.error("%s failed. %s", self.model.name, absent)
            elif failure:
                logger.warning("%s gave all its replies. %s", self.model.name, failure)

    def score(self) -> None:
        """Whoever finishes the last shard merges."""
        for unit in self.units:
            shards = list(self.shards_of(unit).values())
            if shards and not _is_whole(self.result(unit)) and all(map(Path.exists, shards)):
                runs = [record.read(path) for path in shards]
                # Their key says that the model is the same, even if each node has its own copy.
                alike = [replace(run, model=runs[0].model) for run in runs]
                self._publish(unit, merge.merged(list(zip(shards, alike, strict=True))))
                shutil.rmtree(shards[0].parent, ignore_errors=True)
        whole = [unit for unit in self.units if _is_whole(self.result(unit))]
        if failure := self.scorers.complete({self.result(u): u.metrics for u in whole}, self.log):
            logger.warning("%s: a scoring process failed. %s", self.model.name, failure)

    def _is_done(self, unit: Unit) -> bool:
        result = self.result(unit)
        # The shard comes first, because a merge writes the result and then removes the shards.
        mine = [self.folder.shard(result, self.shard)] if self.shard else []
        return any(map(_is_whole, [*mine, result, self.folder.stale(result)]))

    def _host_is_done(self) -> bool:
        """Never, if a group holds tasks of ours: the key knows nothing of their data."""
        assert self.host_result
        paths = self.host_result, self.folder.stale(self.host_result)
        results = next(filter(None, map(host_results.read, paths)), None)
        return results is not None and not host_results.holds_our_tasks(results)

    def _collect(self, batch: Batch) -> str | None:
        """Why a unit has no record, if one has none."""
        absences = [self._take(unit, batch.inbox / unit.task.name) for unit in batch.units]
        if not any(absences):
            shutil.rmtree(batch.inbox, ignore_errors=True)
        return next(filter(None, absences), None)

    def _take(self, unit: Unit, inbox: Path) -> str | None:
        absence = None
        for path in filter(_is_whole, sorted(inbox.glob("*.jsonl"), reverse=True)):
            run = record.read(path)
            if fault := self._fault(unit, run, path):
                absence = absence or fault
                continue
            run = replace(run, model={**run.model, "label": self.model.name}, metrics=unit.metrics)
            with self.folder.results_lock():
                if self.shard:
                    target = self.folder.shard(self.result(unit), self.shard)
                    make_folder(target.parent)
                    record.write(run, target)
                elif not _is_whole(self.result(unit)):
                    self._publish(unit, run)
            self.generated.add(unit.name)
            return None
        return absence or f"It left no record of {unit.name}."

    def _fault(self, unit: Unit, run: Run, path: Path) -> str | None:
        if misfit := unit.misfit(run, self.shard):
            return (
                f"{path} differs from the sweep's plan in its {misfit}. If a file was edited "
                "meanwhile, run the sweep again."
            )
        if failed := run.failed(self.model.args.get("accept_failures")):
            return (
                f"{len(failed):,} of the {len(run.samples):,} requests of {unit.name} failed "
                f"({some_of(failed)}). Run the sweep again to ask for them, or add "
                "`accept_failures: all` to args to score them as empty replies."
            )
        return None

    def _collect_host(self, batch: Batch) -> str | None:
        assert self.host_result
        for path in sorted(batch.inbox.glob("results_*.json"))[-1:]:
            if host_results.store(path, self.host_result):
                self.generated.add(HOST)
        shutil.rmtree(batch.inbox, ignore_errors=True)
        return None if HOST in self.generated else "lm-eval wrote no results."

    def _publish(self, unit: Unit, run: Run) -> None:
        if submit := unit.posed.release.submit:
            answers = {pair.id: answer for answer, pair in pairs.answered(run)}
            submit(answers, self.result(unit).with_suffix(""))
        record.write(run, self.result(unit))


def _is_whole(path: Path) -> bool:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return _opens(path, status.st_ino, status.st_size, status.st_mtime_ns)


@functools.cache
def _opens(path: Path, *stamp: int) -> bool:
    try:
        record.read(path)
    except SetupError as error:
        logger.warning("%s The sweep makes it again.", error)
        return False
    return True
