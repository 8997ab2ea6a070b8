"""Check a whole sweep before any model loads, and work out each model's job."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.signature import digest
from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.privacy import restricted
from cxr_tasks.runs import scoring
from cxr_tasks.sweeps.environments import Environments, Found
from cxr_tasks.sweeps.folder import ModelFolder
from cxr_tasks.sweeps.job import Job
from cxr_tasks.sweeps.model_files import Download
from cxr_tasks.sweeps.other_tasks import OtherTasks
from cxr_tasks.sweeps.planning import Planner, RunPlan
from cxr_tasks.sweeps.scorers import Scorers
from cxr_tasks.sweeps.sweep import Model, Shard, Sweep

logger = logging.getLogger(__name__)

_SCORERS = ("cxr_judge", "cxr_device", "cxr_allow_public")  # how the scorers' options begin


@dataclass
class Preflight:
    """The checks of a sweep, and the jobs that pass them.

    A problem with a task or a scorer stops every model. One with a model stops only that one.
    """

    sweep: Sweep
    shard: Shard | None
    download: Download
    jobs: list[Job] = field(default_factory=list)
    found: dict[str, Found] = field(default_factory=dict)
    problems: dict[str, None] = field(default_factory=dict)  # each once, in order
    unready: dict[str, str] = field(default_factory=dict)  # a model's name, and the reason
    lacking: dict[str, str] = field(default_factory=dict)  # a default metric, and the reason

    def run(self, *, thorough: bool) -> None:
        """Check and plan. Unless `thorough`, end at a problem, and skip what is already done."""
        if self.download != "always":  # a fetch sends nothing to a model
            self._check_privacy()
        planner = Planner(download=self.download != "never")
        plans = {model.name: self._plans(model, planner) for model in self.sweep.models}
        checked: dict[str, Scorers] = {}
        scorers = {
            model.name: self._scorers(model, plans[model.name], checked)
            for model in self.sweep.models
        }
        environments = Environments(self.download)
        for model in self.sweep.models:
            if self.problems and not thorough:
                return
            try:
                job = self._job(model, plans[model.name], scorers[model.name], environments)
                self._check(job, environments, thorough)
            except SetupError as error:
                self.unready[model.name] = str(error)
            else:
                self.jobs.append(job)

    def _check_privacy(self) -> None:
        """Refuse now what the model's process would refuse only when its turn had come."""
        for model in self.sweep.models:
            for task in (listed.task for listed in model.tasks):
                options = Options.from_metadata({**task.metadata, **model.metadata})
                with self._noting(f"{model.where}: "):
                    restricted.check_backend(model.backend, model.args, task.dataset, options)

    @contextmanager
    def _noting(self, prefix: str = "") -> Iterator[None]:
        """Add a SetupError to the problems, and go on."""
        try:
            yield
        except SetupError as error:
            self.problems[f"{prefix}{error}"] = None

    def _plans(self, model: Model, planner: Planner) -> list[RunPlan]:
        plans = []
        for condition in self.sweep.conditions:
            for listed in model.tasks:
                if not condition.applies_to(listed.task):
                    logger.info("%s does not apply to %s.", condition.value, listed.task.name)
                    continue
                with self._noting(f"{listed.where}: {listed.task.name}: "):
                    plans.append(planner.plan(model, listed, condition))
        return plans

    def _scorers(
        self, model: Model, plans: Sequence[RunPlan], checked: dict[str, Scorers]
    ) -> Scorers:
        """Check a model's scorers, unless `checked` has them from another model."""
        metadata = {name: it for name, it in model.metadata.items() if name.startswith(_SCORERS)}
        metadata["cxr_accept_failures"] = model.accepted_failures
        folders = list(map(str, model.include_paths))
        metrics = sorted({name for plan in plans for name in plan.metrics})
        dataset = _most_guarded(plans)
        key = digest([metadata, folders, metrics, restricted.is_restricted(dataset)])
        if key not in checked:
            checked[key] = Scorers(metadata, folders)
            if metrics:
                with self._noting():
                    download = self.download != "never"
                    checked[key] = checked[key].checked(metrics, dataset, download=download)
        left_out = checked[key].left_out
        named = {name for plan in plans for name in plan.named_metrics} & left_out.keys()
        reasons = scoring.by_reason({name: left_out[name] for name in sorted(named)})
        for why, names in reasons.items():
            self.problems[f"Cannot compute {', '.join(names)}. {why}"] = None
        self.lacking |= {name: why for name, why in left_out.items() if name not in named}
        # Unless told otherwise, they take the GPU that the model has just left.
        gpus = {name: its for name, its in model.env.items() if name.endswith("_VISIBLE_DEVICES")}
        return checked[key] if model.options.device else replace(checked[key], env=gpus)

    def _job(
        self, model: Model, plans: Sequence[RunPlan], scorers: Scorers, environments: Environments
    ) -> Job:
        found = self.found[model.name] = environments.look_at(model)
        folder = ModelFolder(self.sweep.output, model.name, found.key)
        model = found.pinned(model)
        others = OtherTasks(model, folder) if model.other_tasks else None
        return Job(model, folder, plans, others, scorers, self.shard)

    def _check(self, job: Job, environments: Environments, thorough: bool) -> None:
        batches = job.pending()
        for plan in job.plans if thorough else [each for batch in batches for each in batch.plans]:
            with self._noting(f"{plan.listed.where}: {plan.task.name}: "):
                plan.check_images_and_prompts(self.shard)
        # A machine that only fetches may have no GPU, without which an engine cannot be imported.
        if (batches or thorough) and self.download != "always":
            environments.check_backend(job.model)
        if job.others and (thorough or any(not batch.plans for batch in batches)):
            with self._noting():
                environments.check_other_tasks(job.model)


def _most_guarded(plans: Sequence[RunPlan]) -> str:
    """Pick a restricted dataset that a judge will read, if any. Scoring checks each again."""
    judged = [plan for plan in plans if any(METRICS[name].needs_judge for name in plan.metrics)]
    return max((plan.task.dataset for plan in judged), key=restricted.is_restricted, default="demo")
