"""Load one of lm-eval's back ends for our tasks, or refuse it before the wait."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.harness import backends
from cxr_tasks.harness.backends.transformers import RUN_ELSEWHERE
from cxr_tasks.harness.compat import command
from cxr_tasks.harness.compat.patching import derives_from
from cxr_tasks.harness.generation.arguments import split_arguments
from cxr_tasks.tasks.registry import Task


def for_tasks(kind: Any, arguments: Mapping[str, Any], configs: Iterable[Mapping[str, Any]]) -> Any:
    """Load the class that `--model` names, for a run with the tasks of these YAMLs."""
    command.share_logging()
    is_wrapper = derives_from(kind, "CxrLM")
    if task := next(_with_images(configs), None):
        inner = arguments.get("backend") if is_wrapper else None
        its_kind = wrapped_class(inner) if isinstance(inner, str) else kind
        replicas = int(arguments.get("data_parallel_size") or 1)
        backends.class_for(its_kind).check_takes_images(task, its_kind, replicas)
    return kind(**arguments) if is_wrapper else load(kind, split_arguments(arguments)[1])


def _with_images(configs: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for config in configs:
        with suppress(SetupError):  # a subclass may complete its config; the task will check it
            if "protocol" in config and (task := Task.from_config(config)).protocol.has_images:
                yield task.name


def wrapped_class(name: object) -> Any:
    """Find the class of the back end that `--model cxr` is to wrap."""
    import lm_eval.models  # noqa: F401  (it registers the back ends)
    from lm_eval.api.registry import get_model, model_registry

    known = [each for each in model_registry if each != "cxr"]
    if name not in known:
        problem = (
            f"cannot wrap {name!r}.{suggestion(str(name), known)}" if name else "is a wrapper."
        )
        raise SetupError(
            f"--model cxr {problem} Name a back end in --model_args, such as "
            "backend=hf-multimodal, backend=vllm-vlm or backend=local-chat-completions."
        )
    try:
        return get_model(name)
    except ImportError as error:
        raise _lacks_package(str(name), error) from None


def load(kind: Any, arguments: Mapping[str, Any]) -> Any:
    try:
        return backends.class_for(kind).load(kind, arguments)
    except ImportError as error:
        raise _lacks_package(kind.__name__, error) from None
    except AssertionError as error:  # how lm-eval refuses a model or an argument
        lacks_marker = "image_token_id" in str(error)
        cause = f"It has no token for an image. {RUN_ELSEWHERE}" if lacks_marker else error
        raise SetupError(f"lm-eval cannot run this model as {kind.__name__}. {cause}") from None


def _lacks_package(backend: str, error: ImportError) -> SetupError:
    cure = 'Run: pip install "cxr-tasks[vllm]"' if "vllm" in backend.lower() else "Install it."
    return SetupError(f"The back end {backend} lacks a package ({error}). {cure}")
