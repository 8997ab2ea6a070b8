"""The host's evaluator and task class, beyond what it documents.

All that we use of their call stack, private names and inner workings is here, and listed in
`PARTS`. `backends.py` is the same for its back ends.
"""

import functools
import inspect
import logging
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import CodeType, FrameType, TracebackType
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.secrets import redacted, redacted_settings

_EVALUATE = "lm_eval.evaluator:evaluate"
_SIMPLE_EVALUATE = "lm_eval.evaluator:simple_evaluate"
_COMMAND = "lm_eval._cli.run:Run._execute"
_SAVE = "lm_eval.loggers.evaluation_tracker:EvaluationTracker.save_results_aggregated"
_CACHE = "lm_eval.api.model:CachingLM.__init__"
_TASK = "lm_eval.api.task:ConfigurableTask"
_SCORE = f"{_TASK}.process_results"
_AGGREGATE = "lm_eval.evaluator_utils:_compute_task_aggregations"
_SAVING = ("save_results_aggregated", "save_results_samples")

# A function of the host, and the variables, attributes and keys in it on which we rely.
PARTS = {
    _EVALUATE: ("lm", "eval_tasks", "build_all_requests", "request_type", "process_results"),
    _SIMPLE_EVALUATE: ("model", "model_args", "evaluation_tracker", "override_metric", "bypass"),
    _COMMAND: ("args", "cfg", "wandb_args", "trackio_args", "push_results_to_hub", *_SAVING),
    _SAVE: ("output_path", "general_config_tracker", "model_name_sanitized", "date_id"),
    _CACHE: ("lm", "cache_db"),
    f"{_TASK}.__init__": ("download", "features", "OUTPUT_TYPE", "MULTIMODAL", "multiple_target"),
    f"{_TASK}.build_all_requests": ("cache_requests", "doc_iterator", "construct_requests"),
    f"{_TASK}.construct_requests": ("arguments", "doc_to_image", "visual"),
    f"{_TASK}.override_metric": ("metric_list",),
    f"{_TASK}.aggregation": ("_aggregation_list",),
    _SCORE: ("self",),
    _AGGREGATE: ("task", "aggregation"),
    "lm_eval.evaluator_utils:_collect_results": ("_compute_task_aggregations", "dump_config"),
}
# lm-eval hands each request to the model's method that its type names.
OUR_REQUEST_TYPE = "cxr_tasks"
_LOADING: dict[FrameType, dict[Any, Any]] = {}


def changed(part: str) -> SetupError:
    return SetupError(
        f"lm-eval {metadata.version('lm_eval')} has changed {part}, on which cxr-tasks relies, so "
        'its scores could be wrong. Upgrade cxr-tasks, or run: pip install "lm-eval==0.4.13"'
    )


def check() -> None:
    """The parts that every run needs. Those of the trackers are checked when they are used."""
    for function in PARTS:
        if function not in (_COMMAND, _SAVE):
            _code(function)


@dataclass(frozen=True)
class Evaluation:
    """One call of lm-eval's `evaluate`."""

    outermost: Any  # the model, or the cache of replies around it
    model: Any
    tasks: Mapping[str, Any]
    cache: Path | None  # the file of --use_cache
    arguments: Mapping[str, Any]  # --model_args
    is_callers_model: bool  # it was loaded already, so `arguments` do not describe it

    @property
    def generating(self) -> set[str]:
        return {name for name, task in self.tasks.items() if task.OUTPUT_TYPE == "generate_until"}

    def answer_with(self, answer: Callable[[Sequence[Any]], list[str]]) -> None:
        """Have lm-eval give `answer` the requests of `OUR_REQUEST_TYPE`, once."""

        def answered(requests: Sequence[Any]) -> list[str]:
            delattr(self.outermost, OUR_REQUEST_TYPE)
            for request in requests:
                request.request_type = "generate_until"
            return answer(requests)

        setattr(self.outermost, OUR_REQUEST_TYPE, answered)

    def when_scored(self, action: Callable[[], None]) -> None:
        """Call `action` on rank 0, once the last task has its scores."""
        *_, last = self.tasks.values()

        def dump_config() -> Any:
            del last.dump_config
            config = last.dump_config()
            action()
            return config

        last.dump_config = dump_config


def current_evaluation() -> Evaluation | None:
    """The model and all tasks of the `evaluate` call that is running, if one is."""
    from lm_eval.api.model import CachingLM
    from lm_eval.utils import simple_parse_args_string

    if not (variables := _locals_of(_EVALUATE)):
        return None
    outermost, simple = variables["lm"], _locals_of(_SIMPLE_EVALUATE)
    is_cached = isinstance(outermost, CachingLM)
    arguments = simple.get("model_args") or {}
    return Evaluation(
        outermost,
        outermost.lm if is_cached else outermost,
        variables["eval_tasks"],
        Path(outermost.cache_db) if is_cached else None,
        simple_parse_args_string(arguments) if isinstance(arguments, str) else arguments,
        is_callers_model=not isinstance(simple.get("model"), str),
    )


def check_called_by_hand() -> None:
    """Outside `evaluate`, only someone's own loop may build a task's requests."""
    if _is_called_from("lm_eval."):
        raise changed("the function that builds the requests")


def fail_at_exit() -> None:
    """Give the `lm_eval` command the status 1, once it has saved and printed what it has."""
    if variables := _locals_of(_COMMAND):
        variables["args"].cxr_status = 1


def hide_secret_arguments(evaluation: Evaluation) -> None:
    """Take keys out of the command's --model_args, which it would save with its results."""
    if config := _locals_of(_COMMAND).get("cfg"):
        of_tasks = (task.config.metadata or {} for task in evaluation.tasks.values())
        for settings in (config.model_args, *of_tasks):
            settings.update(redacted_settings(settings))


class Tracker:
    """What the host will write and upload once it has the scores."""

    def __init__(self, tracker: Any) -> None:
        _code(_SAVE)
        self._tracker = tracker
        self.saves = bool(tracker.output_path)
        self.pushes_samples = bool(tracker.push_samples_to_hub)
        self.pushes = self.pushes_samples or bool(tracker.push_results_to_hub)

    def folder(self) -> Path:
        path = Path(self._tracker.output_path)
        model = str(self._tracker.general_config_tracker.model_name_sanitized)
        return path.parent if path.suffix == ".json" else path / model

    def files(self) -> Iterator[Path]:
        """Those that this run has saved."""
        return self.folder().glob(f"*_{getattr(self._tracker, 'date_id', None)}.json*")

    def save_within(self, context: Callable[[], AbstractContextManager[None]]) -> None:
        def within(save: Callable[..., None], *args: Any, **kwargs: Any) -> None:
            with context():
                save(*args, **kwargs)

        for name in set(_SAVING) - vars(self._tracker).keys():
            setattr(self._tracker, name, functools.partial(within, getattr(self._tracker, name)))


def current_tracker() -> Tracker | None:
    tracker = _locals_of(_SIMPLE_EVALUATE).get("evaluation_tracker")
    return Tracker(tracker) if tracker else None


def logger_arguments() -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """The command line's --wandb_args and --trackio_args."""
    config = _locals_of(_COMMAND).get("cfg")
    return (config.wandb_args or {}, config.trackio_args or {}) if config else ({}, {})


def shared_in_loading() -> dict[Any, Any]:
    """A store for the tasks that one call of the host is loading. The next call gets a new one."""
    frames = [frame for frame in _callers() if _module(frame) == "lm_eval.tasks.manager"]
    if not frames:
        return {}
    if frames[-1] not in _LOADING:
        _LOADING.clear()
    return _LOADING.setdefault(frames[-1], {})


class Documents(Sequence[dict[str, Any]]):
    """Stands for a `datasets.Dataset`. Each document is made when the host reads it."""

    def __init__(self, items: Sequence[Any], document_of: Callable[[Any], dict[str, Any]]) -> None:
        self._items = items
        self._document_of = document_of
        self.features = dict.fromkeys(self[0])

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, place: Any) -> Any:
        return self._document_of(self._items[place])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self._document_of, self._items)


def predicts_only(task: Any) -> bool:
    return bool(task.config.metric_list == [{"metric": "bypass"}])


def calling_task() -> Any:
    """The task for which a metric is being called or aggregated, if there is one."""
    return _locals_of(_SCORE).get("self") or _locals_of(_AGGREGATE).get("task")


def before_generation(action: Callable[[Any], None]) -> None:
    """From now on, call `action` with each YAML task as the host builds its requests."""
    from lm_eval.api.task import ConfigurableTask

    original = ConfigurableTask.build_all_requests

    @functools.wraps(original)
    def build(task: Any, **arguments: Any) -> None:
        action(task)
        original(task, **arguments)

    ConfigurableTask.build_all_requests = build


def register_defaults(metric: str, aggregation: object, higher_is_better: bool | None) -> None:
    """For a YAML that names only the metric."""
    from lm_eval.api import registry

    if metric not in registry.metric_agg_registry:
        registry.metric_agg_registry.register(metric, target=aggregation)
        registry.higher_is_better_registry.register(metric, target=higher_is_better)


def set_aggregation(task: Any, metric: str, aggregation: object) -> None:
    task.aggregation()[metric] = aggregation


def add_to_results(task: Any, more: Callable[[Any, Sequence[object]], Mapping[str, Any]]) -> None:
    theirs = task.process_results
    task.process_results = lambda doc, replies: {**theirs(doc, replies), **more(doc, replies)}


def has_several_targets(task: Any) -> bool:
    return bool(task.multiple_target)


def speak_as_the_host() -> None:
    """Log through the host's handlers, and end its command on a user's mistake with one message."""
    ours, theirs = logging.getLogger("cxr_tasks"), logging.getLogger("lm_eval")
    if theirs.handlers and not ours.handlers:
        ours.handlers = list(theirs.handlers)
        ours.setLevel(theirs.level)
        ours.propagate = False
    if _is_called_from("lm_eval._cli"):  # even over Ray's hook, which comes with vLLM
        sys.excepthook = _without_traceback


def _without_traceback(
    kind: type[BaseException], error: BaseException, stack: TracebackType | None
) -> None:
    if not isinstance(error, SetupError):
        sys.stderr.write(redacted("".join(traceback.format_exception(kind, error, stack))))
        return
    sys.stderr.write(f"cxr-tasks: {redacted(str(error))}\n")
    raise SystemExit(2)


@functools.cache
def _code(function: str) -> CodeType:
    try:
        code: CodeType = inspect.unwrap(pkgutil.resolve_name(function)).__code__
    except (ImportError, AttributeError):
        raise changed(function) from None
    names = set(_names_in(code))
    if missing := [name for name in PARTS[function] if name not in names]:
        raise changed(f"{missing[0]} in {function}")
    return code


def _names_in(code: CodeType) -> Iterator[object]:
    yield from (*code.co_varnames, *code.co_cellvars, *code.co_names)
    for constant in code.co_consts:
        yield from _names_in(constant) if isinstance(constant, CodeType) else [constant]


def _locals_of(function: str) -> Mapping[str, Any]:
    """Empty, unless the function is running."""
    code = _code(function)
    return next((frame.f_locals for frame in _callers() if frame.f_code is code), {})


def _is_called_from(package: str) -> bool:
    return any(_module(frame).startswith(package) for frame in _callers())


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back
