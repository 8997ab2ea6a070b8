"""The host's view of one of our tasks."""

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
from cxr_tasks.harness import adapter, guards, host, privacy, results, routing
from cxr_tasks.harness.asking import Asking
from cxr_tasks.harness.backends import Backend
from cxr_tasks.harness.models import notes
from cxr_tasks.harness.models.runner import Runner
from cxr_tasks.images import LazyImage
from cxr_tasks.metrics.compute import Plan
from cxr_tasks.runs import pairs, record, scoring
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
    """The methods stand in the order in which the host calls them."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        host.speak_as_the_host()
        host.check()
        guards.check_keys(config)
        self._task = task = registry.Task.from_config(config)
        options = Options.from_metadata(config.get("metadata", {}))
        self._options = scoring.narrowed(options, task.parser, task.name)
        privacy.check_uploads(task.dataset, options)
        self._posed = questions.pose(task, self._options, releases=host.shared_in_loading())
        logger.info("%s: %s.", task.name, self._posed.summary())
        self._choose_metrics()
        self._runner: Runner | None = None
        self._asking: Asking | None = None
        self._plan: Plan | None = None
        self._results: results.Results | None = None
        self._baseline: CxrTask | None = None
        theirs = {key: config[key] for key in config if key not in ("class", *registry.OWN_KEYS)}
        # Left out, the stop sequence would be a blank line.
        theirs["generation_kwargs"] = {"until": [], **(theirs.get("generation_kwargs") or {})}
        if task.protocol.has_images:
            theirs["doc_to_image"] = "images"
        super().__init__(config={"num_fewshot": 0, **theirs, **_FIXED_CONFIG})

    def _choose_metrics(self) -> None:
        """Those that the record names, and those that are scored in this run."""
        chosen = self._task.default_metrics, self._options
        none = (), replace(self._options, metrics=None)
        recorded = none if self._posed.release.submit else chosen
        self._scored_now = none if self._options.score_later else recorded
        self._recorded_names = scoring.metric_names(*recorded, self._task.parser)
        self._names_now = scoring.metric_names(*self._scored_now, self._task.parser)

    def download(self, *args: Any, **kwargs: Any) -> None:
        self.dataset = {"test": host.Documents(self._posed.questions, self._doc)}

    def _doc(self, question: Question) -> dict[str, Any]:
        return {
            "id": question.id,
            "prompt": "",
            "images": [str(image.path) for image in question.images],
            "reference": question.reference,
            **(self._asking.fields(question.id) if self._asking else {}),
        }

    def fewshot_docs(self) -> None:
        return None

    def build_all_requests(self, **arguments: Any) -> None:
        task, options = self._task, self._options
        self._asking = self._plan = self._results = None  # those of an earlier model
        chosen = self.doc_iterator(limit=arguments.get("limit"), samples=arguments.get("samples"))
        ids = {doc["id"] for _, doc in chosen}
        asked = [question for question in self._posed.questions if question.id in ids]
        evaluation = host.current_evaluation()
        self._runner = self._shared_runner(evaluation) if evaluation else None
        backend = self._runner.backend if self._runner else Backend()
        self._settings = adapter.generation_settings(backend, self.config.generation_kwargs)
        words = [arguments.get("system_instruction"), self.config.description]
        words.append(self.config.gen_prefix)
        is_chat = bool(arguments.get("apply_chat_template"))
        guards.check_task(self.config, self._settings, words, arguments, evaluation)
        privacy.protect(backend, evaluation, task.dataset, options)
        if evaluation:
            guards.check_backend(task.name, backend, evaluation, asked, is_chat)
            self._baseline = evaluation.tasks.get(task.baseline or "")
        identity = self._runner.identity.of_model if self._runner else None
        accepted = self._runner.accepted if self._runner else None
        self._asking = Asking(
            task,
            options,
            self._posed,
            asked,
            backend,
            model=adapter.described(backend, self.config.metadata or {}, identity),
            adapter=adapter.signed(backend, self._settings, is_chat, words),
            metrics=self._recorded_names,
            accepted=accepted,
        )
        self._folder = record.folder_for(task.name, options.records)
        if backend.rank == 0 and not host.predicts_only(self):
            defaults, named = self._scored_now
            self._plan = scoring.plan(
                defaults,
                replace(named, accept_failures=accepted),
                task.parser,
                dataset=task.dataset,
                references=pairs.with_references(self._asking.unanswered),
            )
            scoring.warn_unscored(self._plan.left_out)
        with backend.passing_template_arguments():
            super().build_all_requests(**arguments | {"cache_requests": False})
        guards.check_prompts(task.name, backend, self.instances)
        # A back end that writes its own prompts has them for only some tasks.
        if evaluation and (check := getattr(backend.model, "check_task", None)):
            others = [name for name, it in evaluation.tasks.items() if not isinstance(it, CxrTask)]
            noted = list(map(notes.note_of, self.instances))
            check(task.name, noted, others, bool(options.prompts or any(words)))

    def _shared_runner(self, evaluation: host.Evaluation) -> Runner:
        """The first of our tasks in a run makes it, for all."""
        first, *_ = ours = [it for it in evaluation.tasks.values() if isinstance(it, CxrTask)]
        if self is not first and first._runner:
            return first._runner
        runner = routing.route(evaluation, ours, self._options.accept_failures)
        host.hide_secret_arguments(evaluation)
        return runner

    def doc_to_text(self, doc: Doc, doc_to_text: object = None) -> str:
        marker = self._asking.backend.marker if self._asking else ""
        return f"{marker * len(doc['images'])}{doc['prompt']}"

    def construct_requests(self, doc: Doc, ctx: Any, **kwargs: Any) -> Any:
        assert self._asking
        request = super().construct_requests(doc, ctx, **kwargs)
        request.arguments = (ctx, copy.deepcopy(self._settings), *request.args[2:])
        if self._runner:
            request.request_type = host.OUR_REQUEST_TYPE
        notes.attach(request, self._asking.note(doc["id"]))
        return request

    def doc_to_image(self, doc: Doc, doc_to_image: object = None) -> list[LazyImage]:
        assert self._asking
        return self._asking.images(doc["id"])

    def save_replies(self) -> None:
        assert self._asking
        if run := self._asking.answered(self.instances):
            submit = self._posed.release.submit
            self._results = results.Results(run, self._folder, self._plan, submit)

    def apply_filters(self) -> Any:
        if not self._runner:  # someone's own loop has asked the model
            self.save_replies()
        return super().apply_filters()

    @property
    def lacking(self) -> dict[str, list[str]]:
        """By its record's path, the metrics whose scorers failed or whose scores are not saved."""
        results = self._results
        return (
            {str(results.path.absolute()): results.lacking} if results and results.lacking else {}
        )

    def process_results(self, doc: Doc, results: Sequence[str]) -> dict[str, None]:
        """Only names: most of our scores are not means of a value for each study."""
        return dict.fromkeys(self.aggregation())

    def aggregation(self) -> dict[str, Callable[[object], float | str]]:
        if host.predicts_only(self):
            return dict(super().aggregation())
        # Coming after its metric, the second replaces the N/A in the host's Stderr column.
        return {
            name + suffix: functools.partial(self._cell, name, column)
            for name in self.higher_is_better()
            for column, suffix in enumerate(("", "_stderr"))
        }

    def _cell(self, name: str, column: int, items: object) -> float | str:
        assert self._results
        return self._results.row(name, self._baseline._results if self._baseline else None)[column]

    def higher_is_better(self) -> dict[str, bool | None]:
        if host.predicts_only(self):
            return dict(super().higher_is_better())
        left_out = self._plan.left_out if self._plan else ()
        names = [name for name in self._names_now if name not in left_out]
        shares = self._task.parser.shares
        dropping = [name for name in names if name not in shares] if self._baseline else []
        return results.rows(names, dropping, self._results)

    def dump_config(self) -> dict[str, Any]:
        config: dict[str, Any] = super().dump_config()
        for part in ("metadata", "generation_kwargs"):
            config[part] = redacted_settings(config.get(part) or {})
        return config | {"cxr": self._results.summary()} if self._results else config
