"""The evaluation that is under way, read from the call stack: lm-eval tells a task nothing."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from cxr_tasks.harness.compat import parts

# lm-eval hands each request to the model's method that its type names.
OUR_REQUEST_TYPE = "cxr_tasks"

_loading: dict[FrameType, dict[Any, Any]] = {}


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
    def not_generating(self) -> list[str]:
        """The tasks that ask for likelihoods."""
        return sorted(name for name, it in self.tasks.items() if it.OUTPUT_TYPE != "generate_until")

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
    """Return the `evaluate` call that is running, if one is."""
    from lm_eval.api.model import CachingLM
    from lm_eval.utils import simple_parse_args_string

    if not (variables := variables_of(parts.EVALUATE)):
        return None
    outermost, simple = variables["lm"], variables_of(parts.SIMPLE_EVALUATE)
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


def calling_task() -> Any:
    """Return the task for which a metric is being called or aggregated, if there is one."""
    return variables_of(parts.SCORE).get("self") or variables_of(parts.AGGREGATE).get("task")


def shared_in_loading() -> dict[Any, Any]:
    """Return a store for the tasks that lm-eval is loading together. Each load gets a new one."""
    frames = frames_in("lm_eval.tasks.manager")
    if not frames:
        return {}
    if frames[-1] not in _loading:
        _loading.clear()
    return _loading.setdefault(frames[-1], {})


def variables_of(function: str) -> Mapping[str, Any]:
    """Return the local variables of one of `parts.FUNCTIONS`, or none if it is not running."""
    code = parts.code_of(function)
    return next((frame.f_locals for frame in _callers() if frame.f_code is code), {})


def frames_in(package: str) -> list[FrameType]:
    """List the running functions of a package or module, from the innermost outwards."""
    return [it for it in _callers() if str(it.f_globals.get("__name__")).startswith(package)]


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back
