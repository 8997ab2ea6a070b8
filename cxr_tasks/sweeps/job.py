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
from cxr_tasks.sweeps import commands, processes
from cxr_tasks.sweeps.commands import Batch
from cxr_tasks.sweeps.folder import OTHER_TASKS, ModelFolder
from cxr_tasks.sweeps.other_tasks import OtherTasks
from cxr_tasks.sweeps.planning import RunPlan
from cxr_tasks.sweeps.scorers import Scorers
from cxr_tasks.sweeps.sweep import Model, Shard

logger = logging.getLogger(__name__)


@dataclass
class Job:
    """Generates, collects and scores the runs of one model, or one shard of them."""

    model: Model
    folder: ModelFolder
    plans: Sequence[RunPlan]
    others: OtherTasks | None
    scorers: Scorers
    shard: Shard | None
    generated: set[str] = field(default_factory=set)  # the names of the runs that this job made
    failures: list[str] = field(default_factory=list)

    @property
    def log(self) -> Path:
        return self.folder.log(self.shard)

    def result(self, plan: RunPlan) -> Path:
        return self.folder.result(plan.name, plan.key)

    def shards_of(self, plan: RunPlan) -> dict[Shard, Path]:
        """Say where each shard's record would lie. A task with few questions has fewer."""
        count = self.shard.of if self.shard else 0
        shards = (Shard(number, count) for number in range(min(count, len(plan.asked(None)))))
        return {shard: self.folder.shard(self.result(plan), shard) for shard in shards}

    def pending(self) -> list[Batch]:
        """List the processes that are still to run."""
        plans = [plan for plan in self.plans if plan.asked(self.shard) and not self._is_done(plan)]
        found = commands.batches(self.model, self.folder, plans, self.shard)
        if self.others and not (self.shard and self.shard.number) and not self.others.is_done():
            found.append(self.others.batch())
        return found

    def tidy(self) -> None:
        """Hide the results of other settings."""
        keys = {plan.name: plan.key for plan in self.plans}
        if self.others:
            keys[OTHER_TASKS] = self.others.key
        if hidden := self.folder.tidy(keys):
            message = "%s: results of other settings, moved to %s: %d."
            logger.info(message, self.model.name, hidden[0].parent, len(hidden))

    def generate(self) -> None:
        """Run what is pending. Stop at the first process that fails, as the next would too."""
        for batch in self.pending():
            if batch.plans and any(batch.inbox.glob("*/*.jsonl")):  # a killed job's, or by hand
                self._collect(batch)
        for batch in self.pending():
            names = [plan.name for plan in batch.plans] or list(self.model.other_tasks)
            logger.info("%s: running %s. Log: %s", self.model.name, ", ".join(names), self.log)
            failure = processes.run(batch.command, self.log)
            absent = self._collect(batch)
            if absent and failure:
                raise SetupError(failure)
            if absent:
                self.failures.append(absent)
                logger.error("%s failed. %s", self.model.name, absent)
            elif failure:
                logger.warning("%s gave all its replies. %s", self.model.name, failure)

    def score(self) -> None:
        """Merge the runs whose shards are all there, and add the scores that records lack."""
        for plan in self.plans:
            shards = list(self.shards_of(plan).values())
            if shards and not _is_whole(self.result(plan)) and all(map(Path.exists, shards)):
                parts = [record.read(path) for path in shards]
                # Their key says that the model is the same, even if each node has its own copy.
                alike = [replace(run, model=parts[0].model) for run in parts]
                self._publish(plan, merge.merged(list(zip(shards, alike, strict=True))))
                shutil.rmtree(shards[0].parent, ignore_errors=True)
        wanted = {self.result(it): it.metrics for it in self.plans if _is_whole(self.result(it))}
        if failure := self.scorers.complete(wanted, self.log):
            logger.warning("%s: a scoring process failed. %s", self.model.name, failure)

    def _is_done(self, plan: RunPlan) -> bool:
        result = self.result(plan)
        # The shard comes first, because a merge writes the result and then removes the shards.
        mine = [self.folder.shard(result, self.shard)] if self.shard else []
        return any(map(_is_whole, [*mine, result, self.folder.stale(result)]))

    def _collect(self, batch: Batch) -> str | None:
        """Take a process's records from its inbox. Return why one is missing, if any is."""
        if self.others and not batch.plans:
            if not self.others.collect():
                return "lm-eval wrote no results."
            self.generated.add(OTHER_TASKS)
        absences = [self._take(plan, batch.inbox / plan.task.name) for plan in batch.plans]
        if not any(absences):
            shutil.rmtree(batch.inbox, ignore_errors=True)
        return next(filter(None, absences), None)

    def _take(self, plan: RunPlan, inbox: Path) -> str | None:
        absence = None
        for path in filter(_is_whole, sorted(inbox.glob("*.jsonl"), reverse=True)):
            run = record.read(path)
            if fault := self._fault(plan, run, path):
                absence = absence or fault
                continue
            run = replace(run, model={**run.model, "label": self.model.name}, metrics=plan.metrics)
            with self.folder.results_lock():
                if self.shard:
                    target = self.folder.shard(self.result(plan), self.shard)
                    make_folder(target.parent)
                    record.write(run, target)
                elif not _is_whole(self.result(plan)):
                    self._publish(plan, run)
            self.generated.add(plan.name)
            return None
        return absence or f"It left no record of {plan.name}."

    def _fault(self, plan: RunPlan, run: Run, path: Path) -> str | None:
        if difference := plan.difference(run, self.shard):
            return (
                f"{path} differs from the sweep's plan in its {difference}. If a file was edited "
                "meanwhile, run the sweep again."
            )
        if failed := run.failed(self.model.accepted_failures):
            return (
                f"{len(failed):,} of the {len(run.samples):,} requests of {plan.name} failed "
                f"({some_of(failed)}). Run the sweep again to ask for them, or add "
                "`accept_failures: all` to args to score them as empty replies."
            )
        return None

    def _publish(self, plan: RunPlan, run: Run) -> None:
        if submit := plan.question_set.release.submit:
            answers = {pair.id: answer for answer, pair in pairs.answered(run)}
            submit(answers, self.result(plan).with_suffix(""))
        record.write(run, self.result(plan))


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
