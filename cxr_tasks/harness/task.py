"""One of our tasks, as lm-eval runs it."""

import copy
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lm_eval.api.task import ConfigurableTask

from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Question
from cxr_tasks.core.secrets import redacted_settings
from cxr_tasks.harness import guards, privacy, routing
from cxr_tasks.harness.adapter import Adapter, describe_model
from cxr_tasks.harness.backends.base import Backend
from cxr_tasks.harness.compat import command, evaluator, parts
from cxr_tasks.harness.compat.evaluator import Evaluation
from cxr_tasks.harness.compat.tasks import Documents, is_ours, predicts_only
from cxr_tasks.harness.generation.runner import Runner
from cxr_tasks.harness.results import Results, table_rows
from cxr_tasks.harness.run_builder import RunBuilder
from cxr_tasks.images import LazyImage
from cxr_tasks.metrics.compute import Plan
from cxr_tasks.runs import pairs, record, scoring
from cxr_tasks.runs.run import Run
from cxr_tasks.tasks import questions, registry

logger = logging.getLogger(__name__)

Doc = Mapping[str, Any]

_FIXED_CONFIG = {
    "test_split": "test",
    "doc_to_text": "prompt",
    "doc_to_target": "reference",
    "metric_list": [],
}


class CxrTask(ConfigurableTask):  # type: ignore[misc]
    """The `class` of a task's YAML. Its methods stand in the order in which lm-eval calls them."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        command.share_logging()
        parts.check_functions()
        self._task = task = registry.Task.from_config(config)
        options = Options.from_metadata(config.get("metadata", {}))
        self._options = scoring.narrowed(options, task.parser, task.name)
        privacy.check_uploads(task.dataset, options)
        releases = evaluator.shared_in_loading()
        self._questions = questions.for_task(task, self._options, releases=releases)
        logger.info("%s: %s.", task.name, self._questions.summary())
        self._choose_metrics()
        self._forget_model()
        theirs = {key: config[key] for key in config if key not in ("class", *registry.OWN_KEYS)}
        # Left out, the stop sequence would be a blank line.
        theirs["generation_kwargs"] = {"until": [], **(theirs.get("generation_kwargs") or {})}
        if task.protocol.has_images:
            theirs["doc_to_image"] = "images"
        super().__init__(config={"num_fewshot": 0, **theirs, **_FIXED_CONFIG})

    def _choose_metrics(self) -> None:
        """Choose the metrics that the record names, and those that are scored in this run."""
        chosen = self._task.default_metrics, self._options
        none = (), replace(self._options, metrics=None)
        recorded = none if self._questions.release.submit else chosen
        self._scored_now = none if self._options.score_later else recorded
        self._recorded_names = scoring.metric_names(*recorded, self._task.parser)
        self._names_now = scoring.metric_names(*self._scored_now, self._task.parser)

    def _forget_model(self) -> None:
        """Drop all that belongs to one evaluation, as a loaded task may serve several."""
        self.runner: Runner | None = None
        self.results: Results | None = None
        self._builder: RunBuilder | None = None
        self._plan: Plan | None = None
        self._baseline: CxrTask | None = None

    def download(self, *args: Any, **kwargs: Any) -> None:
        self.dataset = {"test": Documents(self._questions.questions, self._doc)}

    def _doc(self, question: Question) -> dict[str, Any]:
        return {
            "id": question.id,
            "prompt": "",
            "images": [str(image.path) for image in question.images],
            "reference": question.reference,
            **(self._builder.doc_fields(question.id) if self._builder else {}),
        }

    def fewshot_docs(self) -> None:
        return None

    def build_all_requests(self, **arguments: Any) -> None:
        """Check the set-up, settle the prompts and scorers, and have lm-eval build the requests."""
        self._forget_model()
        if evaluation := evaluator.current_evaluation():
            self.runner = routing.runner_for(self, evaluation, self._options.accept_failures)
            self._baseline = evaluation.tasks.get(self._task.baseline or "")
        backend = self.runner.backend if self.runner else Backend()
        self._adapter = Adapter(backend, self.config, arguments)
        asked = self._selected_questions(arguments.get("limit"), arguments.get("samples"))
        self._check_setup(evaluation, asked, arguments)
        self._builder = RunBuilder(
            self._task, self._options, self._questions, asked, self._adapter, self._empty_run()
        )
        self._folder = record.folder_for(self._task.name, self._options.records)
        if backend.rank == 0 and not predicts_only(self):
            self._plan = self._plan_scoring(self._builder.unanswered)
        with backend.passing_template_arguments():
            super().build_all_requests(**arguments | {"cache_requests": False})
        self._check_requests(evaluation)

    def _selected_questions(self, limit: Any, samples: Any) -> list[Question]:
        """Return the questions that --limit and --samples leave, for all ranks."""
        ids = {doc["id"] for _, doc in self.doc_iterator(limit=limit, samples=samples)}
        return [question for question in self._questions.questions if question.id in ids]

    def _check_setup(
        self, evaluation: Evaluation | None, asked: Sequence[Question], arguments: Mapping[str, Any]
    ) -> None:
        name = self._task.name
        guards.check_task(self.config, self._adapter)
        if arguments.get("cache_requests"):
            logger.warning("%s ignores --cache_requests, which would replay old images.", name)
        privacy.protect(self._adapter.backend, evaluation, self._task.dataset, self._options)
        if evaluation:
            guards.check_backend(name, self._adapter, evaluation, asked)
        else:
            guards.check_own_loop(name, arguments.get("world_size", 1))

    def _empty_run(self) -> Run:
        """Start the record with what is known before any prompt: the metrics and the model."""
        model = describe_model(self._adapter.backend, self.config.metadata or {})
        if self.runner and (identity := self.runner.identity.of_model):
            model["identity"] = identity
        accepted = self.runner.accepted if self.runner else None
        parser = self._task.protocol.parser
        return Run((), parser, self._recorded_names, model=model, accepted_failures=accepted)

    def _plan_scoring(self, unanswered: Run) -> Plan:
        """Prepare the scorers now, so that one that cannot run stops us before generation."""
        defaults, options = self._scored_now
        plan = scoring.plan(
            defaults,
            replace(options, accept_failures=unanswered.accepted_failures),
            self._task.parser,
            dataset=self._task.dataset,
            references=pairs.with_references(unanswered),
        )
        scoring.warn_unscored(plan.left_out)
        return plan

    def _check_requests(self, evaluation: Evaluation | None) -> None:
        backend = self._adapter.backend
        guards.check_prompts(self._task.name, backend, self.instances)
        # A back end that writes its own prompts has them for only some tasks.
        if evaluation and (check := getattr(backend.model, "check_task", None)):
            others = [name for name, task in evaluation.tasks.items() if not is_ours(task)]
            has_own_words = bool(self._options.prompts or any(self._adapter.own_words))
            check(self._task.name, self.instances, others, has_own_words)

    def doc_to_text(self, doc: Doc, doc_to_text: object = None) -> str:
        marker = self._adapter.backend.marker if self._builder else ""
        return f"{marker * len(doc['images'])}{doc['prompt']}"

    def construct_requests(self, doc: Doc, ctx: Any, **kwargs: Any) -> Any:
        assert self._builder
        request = super().construct_requests(doc, ctx, **kwargs)
        request.arguments = (ctx, copy.deepcopy(self._adapter.settings), *request.args[2:])
        request.cxr_attachment = self._builder.attachment(doc["id"])
        if self.runner:
            request.request_type = evaluator.OUR_REQUEST_TYPE
        return request

    def doc_to_image(self, doc: Doc, doc_to_image: object = None) -> list[LazyImage]:
        assert self._builder
        return self._builder.images(doc["id"])

    def save_replies(self) -> None:
        """Gather the replies of all ranks, and on rank 0 write the run's record."""
        assert self._builder
        if run := self._builder.answered(self.instances):
            self.results = Results(run, self._folder, self._plan, self._questions.release.submit)

    def apply_filters(self) -> Any:
        if not self.runner:  # someone's own loop has asked the model
            self.save_replies()
        return super().apply_filters()

    def process_results(self, doc: Doc, results: Sequence[str]) -> dict[str, None]:
        """Give only the names: most of our scores are not means of a value for each study."""
        return dict.fromkeys(self.aggregation())

    def aggregation(self) -> dict[str, Callable[[object], float | str]]:
        if predicts_only(self):
            return dict(super().aggregation())
        # Coming after its metric, the second replaces the N/A in lm-eval's Stderr column.
        return {
            name + suffix: functools.partial(self._cell, name, column)
            for name in self.higher_is_better()
            for column, suffix in enumerate(("", "_stderr"))
        }

    def _cell(self, name: str, column: int, items: object) -> float | str:
        assert self.results
        return self.results.row(name, self._baseline.results if self._baseline else None)[column]

    def higher_is_better(self) -> dict[str, bool | None]:
        if predicts_only(self):
            return dict(super().higher_is_better())
        left_out = self._plan.left_out if self._plan else ()
        names = [name for name in self._names_now if name not in left_out]
        shares = self._task.parser.shares
        dropping = [name for name in names if name not in shares] if self._baseline else []
        return table_rows(names, dropping, self.results)

    def dump_config(self) -> dict[str, Any]:
        config: dict[str, Any] = super().dump_config()
        for part in ("metadata", "generation_kwargs"):
            config[part] = redacted_settings(config.get(part) or {})
        return config | {"cxr": self.results.summary()} if self.results else config
