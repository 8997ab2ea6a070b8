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
from cxr_tasks.sweeps import commands, lm_eval_results, processes
from cxr_tasks.sweeps.commands import Batch
from cxr_tasks.sweeps.folder import OTHER_TASKS, ModelFolder
from cxr_tasks.sweeps.scorers import Scorers
from cxr_tasks.sweeps.sweep import Model, Shard
from cxr_tasks.sweeps.units import PlannedRun

logger = logging.getLogger(__name__)


@dataclass
class Job:
    """Generates, collects and scores the runs of one model, or one shard of them."""

    model: Model
    folder: ModelFolder
    runs: Sequence[PlannedRun]
    other_tasks_key: str | None  # None: it has no tasks that lm-eval scores
    scorers: Scorers
    shard: Shard | None
    generated: set[str] = field(default_factory=set)  # the names of the runs that this job made
    failures: list[str] = field(default_factory=list)

    @property
    def log(self) -> Path:
        return self.folder.log(self.shard)

    @property
    def other_tasks_result(self) -> Path | None:
        return (
            self.folder.result(OTHER_TASKS, self.other_tasks_key) if self.other_tasks_key else None
        )

    def result(self, planned: PlannedRun) -> Path:
        return self.folder.result(planned.name, planned.key)

    def shards_of(self, planned: PlannedRun) -> dict[Shard, Path]:
        """Say where each shard's record would lie. A task with few questions has fewer."""
        count = self.shard.of if self.shard else 0
        shards = (
            Shard(number, count)
            for number in range(min(count, len(planned.question_set.questions)))
        )
        return {shard: self.folder.shard(self.result(planned), shard) for shard in shards}

    def pending(self) -> list[Batch]:
        """List the processes that are still to run."""
        runs = [
            planned
            for planned in self.runs
            if planned.asked(self.shard) and not self._is_done(planned)
        ]
        found = commands.batches(self.model, self.folder, runs, self.shard)
        is_first = not (self.shard and self.shard.number)
        if self.other_tasks_key and is_first and not self._other_tasks_are_done():
            found.append(commands.other_tasks_batch(self.model, self.folder, self.other_tasks_key))
        return found

    def tidy(self) -> None:
        """Hide the results of other settings."""
        keys = {planned.name: planned.key for planned in self.runs}
        if self.other_tasks_key:
            keys[OTHER_TASKS] = self.other_tasks_key
        if hidden := self.folder.tidy(keys):
            logger.info(
                "%s: results of other settings, moved to %s: %d.",
                self.model.name,
                hidden[0].parent,
                len(hidden),
            )

    def generate(self) -> None:
        """Run what is pending. Stop at the first process that fails, as the next would too."""
        for batch in self.pending():
            if any(batch.inbox.glob("*/*.jsonl")):  # from a killed job, or a command run by hand
                self._collect(batch)
        for batch in self.pending():
            names = [planned.name for planned in batch.runs] or list(self.model.host_tasks)
            logger.info("%s: running %s. Log: %s", self.model.name, ", ".join(names), self.log)
            failure = processes.run(batch.command, self.log)
            absent = self._collect(batch) if batch.runs else self._collect_other_tasks(batch)
            if absent and failure:
                raise SetupError(failure)
            if absent:
                self.failures.append(absent)
                logger.error("%s failed. %s", self.model.name, absent)
            elif failure:
                logger.warning("%s gave all its replies. %s", self.model.name, failure)

    def score(self) -> None:
        """Merge the runs whose shards are all there, and add the scores that records lack."""
        for planned in self.runs:
            shards = list(self.shards_of(planned).values())
            if shards and not _is_whole(self.result(planned)) and all(map(Path.exists, shards)):
                parts = [record.read(path) for path in shards]
                # Their key says that the model is the same, even if each node has its own copy.
                alike = [replace(run, model=parts[0].model) for run in parts]
                self._publish(planned, merge.merged(list(zip(shards, alike, strict=True))))
                shutil.rmtree(shards[0].parent, ignore_errors=True)
        whole = [planned for planned in self.runs if _is_whole(self.result(planned))]
        if failure := self.scorers.complete(
            {self.result(each): each.metrics for each in whole}, self.log
        ):
            logger.warning("%s: a scoring process failed. %s", self.model.name, failure)

    def _is_done(self, planned: PlannedRun) -> bool:
        result = self.result(planned)
        # The shard comes first, because a merge writes the result and then removes the shards.
        mine = [self.folder.shard(result, self.shard)] if self.shard else []
        return any(map(_is_whole, [*mine, result, self.folder.stale(result)]))

    def _other_tasks_are_done(self) -> bool:
        """Say no if a group holds tasks of ours, because the key knows nothing of their data."""
        assert self.other_tasks_result
        paths = self.other_tasks_result, self.folder.stale(self.other_tasks_result)
        results = next(filter(None, map(lm_eval_results.read, paths)), None)
        return results is not None and not lm_eval_results.holds_our_tasks(results)

    def _collect(self, batch: Batch) -> str | None:
        """Take a process's records from its inbox. Return why one is missing, if any is."""
        absences = [self._take(planned, batch.inbox / planned.task.name) for planned in batch.runs]
        if not any(absences):
            shutil.rmtree(batch.inbox, ignore_errors=True)
        return next(filter(None, absences), None)

    def _take(self, planned: PlannedRun, inbox: Path) -> str | None:
        absence = None
        for path in filter(_is_whole, sorted(inbox.glob("*.jsonl"), reverse=True)):
            run = record.read(path)
            if fault := self._fault(planned, run, path):
                absence = absence or fault
                continue
            run = replace(
                run, model={**run.model, "label": self.model.name}, metrics=planned.metrics
            )
            with self.folder.results_lock():
                if self.shard:
                    target = self.folder.shard(self.result(planned), self.shard)
                    make_folder(target.parent)
                    record.write(run, target)
                elif not _is_whole(self.result(planned)):
                    self._publish(planned, run)
            self.generated.add(planned.name)
            return None
        return absence or f"It left no record of {planned.name}."

    def _fault(self, planned: PlannedRun, run: Run, path: Path) -> str | None:
        if difference := planned.difference(run, self.shard):
            return (
                f"{path} differs from the sweep's plan in its {difference}. If a file was edited "
                "meanwhile, run the sweep again."
            )
        if failed := run.failed(self.model.accepted_failures):
            return (
                f"{len(failed):,} of the {len(run.samples):,} requests of {planned.name} failed "
                f"({some_of(failed)}). Run the sweep again to ask for them, or add "
                "`accept_failures: all` to args to score them as empty replies."
            )
        return None

    def _collect_other_tasks(self, batch: Batch) -> str | None:
        assert self.other_tasks_result
        for path in sorted(batch.inbox.glob("results_*.json"))[-1:]:
            if lm_eval_results.store(path, self.other_tasks_result):
                self.generated.add(OTHER_TASKS)
        shutil.rmtree(batch.inbox, ignore_errors=True)
        return None if OTHER_TASKS in self.generated else "lm-eval wrote no results."

    def _publish(self, planned: PlannedRun, run: Run) -> None:
        if submit := planned.question_set.release.submit:
            answers = {pair.id: answer for answer, pair in pairs.answered(run)}
            submit(answers, self.result(planned).with_suffix(""))
        record.write(run, self.result(planned))


def _is_whole(path: Path) -> bool:
    """Tell whether a record exists and opens. Each state of a file is read once."""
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
