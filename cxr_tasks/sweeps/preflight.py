"""Check a whole sweep before any model loads, and work out each model's job."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.signature import digest
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.privacy import restricted
from cxr_tasks.runs import scoring
from cxr_tasks.sweeps.environments import Environments, Found
from cxr_tasks.sweeps.folder import ModelFolder
from cxr_tasks.sweeps.job import Job
from cxr_tasks.sweeps.model_files import Download
from cxr_tasks.sweeps.scores import Scorers
from cxr_tasks.sweeps.sweep import Model, Shard, Sweep
from cxr_tasks.sweeps.units import Poser, Unit, host_key

logger = logging.getLogger(__name__)


@dataclass
class Preflight:
    """A problem with a task or a scorer touches every model. One with a model, only that one."""

    sweep: Sweep
    shard: Shard | None
    download: Download
    jobs: list[Job] = field(default_factory=list)
    found: dict[str, Found] = field(default_factory=dict)
    problems: dict[str, None] = field(default_factory=dict)  # each once, in order
    unready: dict[str, str] = field(default_factory=dict)  # a model's name, and the reason
    lacking: dict[str, str] = field(default_factory=dict)  # a default metric, and the reason

    def run(self, *, thorough: bool) -> None:
        """Unless `thorough`, it ends at a problem, and leaves the slow checks to what is to run."""
        if self.download != "always":  # a fetch sends nothing to a model
            self._check_privacy()
        poser = Poser(download=self.download != "never")
        units = {model.name: self._units(model, poser) for model in self.sweep.models}
        checked: dict[str, Scorers] = {}
        scorers = {
            model.name: self._scorers(model, units[model.name], checked)
            for model in self.sweep.models
        }
        environments = Environments(self.download)
        for model in self.sweep.models:
            if self.problems and not thorough:
                return
            try:
                job = self._job(model, units[model.name], scorers[model.name], environments)
                self._check(job, environments, thorough)
            except SetupError as error:
                self.unready[model.name] = str(error)
            else:
                self.jobs.append(job)

    def _check_privacy(self) -> None:
        """The model's process would refuse too, but only when its turn had come."""
        for model in self.sweep.models:
            for dataset in dict.fromkeys(listed.task.dataset for listed in model.tasks):
                try:
                    restricted.check_backend(model.backend, model.args, dataset, model.options)
                except SetupError as error:
                    self.problems[f"{model.where}: {error}"] = None

    def _units(self, model: Model, poser: Poser) -> list[Unit]:
        units = []
        for condition in self.sweep.conditions:
            for listed in model.tasks:
                if not condition.applies_to(listed.task):
                    logger.info("%s does not apply to %s.", condition.value, listed.task.name)
                    continue
                try:
                    units.append(poser.unit(model, listed, condition))
                except SetupError as error:
                    self.problems[f"{listed.where}: {listed.task.name}: {error}"] = None
        return units

    def _scorers(self, model: Model, units: Sequence[Unit], checked: dict[str, Scorers]) -> Scorers:
        metadata: dict[str, Any] = {
            name: value
            for name, value in model.metadata.items()
            if name.startswith(("cxr_judge", "cxr_device", "cxr_allow_public"))
        }
        if accepted := model.args.get("accept_failures", model.options.accept_failures):
            metadata["cxr_accept_failures"] = accepted
        metrics = sorted({name for unit in units for name in unit.metrics})
        dataset = _most_guarded(units)
        if (key := digest([metadata, metrics, restricted.is_restricted(dataset)])) not in checked:
            checked[key] = Scorers(metadata, {}, {})
            try:
                if metrics:
                    download = self.download != "never"
                    checked[key] = Scorers.checked(metadata, metrics, dataset, download=download)
            except SetupError as error:
                self.problems[str(error)] = None
        left_out = checked[key].left_out
        named = {name for unit in units for name in unit.named_metrics} & left_out.keys()
        for why, names in scoring.by_reason(
            {name: left_out[name] for name in sorted(named)}
        ).items():
            self.problems[f"Cannot compute {', '.join(names)}. {why}"] = None
        self.lacking |= {name: why for name, why in left_out.items() if name not in named}
        # Unless told otherwise, they take the GPU that the model has just left.
        gpus = {name: its for name, its in model.env.items() if name.endswith("_VISIBLE_DEVICES")}
        return checked[key] if model.options.device else replace(checked[key], env=gpus)

    def _job(
        self, model: Model, units: Sequence[Unit], scorers: Scorers, environments: Environments
    ) -> Job:
        found = self.found[model.name] = environments.look_at(model)
        folder = ModelFolder(self.sweep.output, model.name, found.key)
        theirs = host_key(model) if model.host_tasks else None
        return Job(found.pinned(model), folder, units, theirs, scorers, self.shard)

    def _check(self, job: Job, environments: Environments, thorough: bool) -> None:
        batches = job.pending()
        for unit in job.units if thorough else [u for batch in batches for u in batch.units]:
            try:
                unit.check_images_and_prompts(self.shard)
            except SetupError as error:
                self.problems[f"{unit.listed.where}: {unit.task.name}: {error}"] = None
        # A machine that only fetches may have no GPU, without which an engine cannot be imported.
        if (batches or thorough) and self.download != "always":
            environments.check_backend(job.model)
        if job.host_key and (thorough or any(not batch.units for batch in batches)):
            try:
                environments.check_host_tasks(job.model)
            except SetupError as error:
                self.problems[str(error)] = None


def _most_guarded(units: Sequence[Unit]) -> str:
    """Of the datasets that a judge will read. Scoring checks each record's own again."""
    judged = [unit for unit in units if any("judge" in METRICS[its].needs for its in unit.metrics)]
    return max((unit.task.dataset for unit in judged), key=restricted.is_restricted, default="demo")
