"""Load one of lm-eval's back ends for our tasks, with defaults that cannot be corrected later."""

from collections.abc import Iterable, Mapping
from typing import Any

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.harness import guards, host
from cxr_tasks.harness.backends import derives_from
from cxr_tasks.harness.models import arguments as own_arguments
from cxr_tasks.tasks import registry

_VLLM_IMAGES = 8  # it must be told before any task is known


def for_tasks(kind: Any, arguments: Mapping[str, Any], names: Iterable[str]) -> Any:
    """Load what `--model` names, for a run that has tasks of ours."""
    host.speak_as_the_host()
    is_wrapper = derives_from(kind, "CxrLM")
    known = {*registry.names(), *registry.groups()}
    listed = (task for name in names if name in known for task in registry.expanded(name))
    if with_images := next((task.name for task in listed if task.protocol.has_images), None):
        inner = arguments.get("backend") if is_wrapper else None
        its_kind = kind_named(inner) if isinstance(inner, str) else kind
        replicas = int(arguments.get("data_parallel_size") or 1)
        guards.check_takes_images(with_images, its_kind, replicas)
    return kind(**arguments) if is_wrapper else load(kind, own_arguments.split(arguments)[1])


def kind_named(name: object) -> Any:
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
    arguments = dict(arguments)
    if derives_from(kind, "VLLM") and arguments.get("revision") and not arguments.get("tokenizer"):
        arguments.setdefault("tokenizer_revision", arguments["revision"])
    most_images = None
    if derives_from(kind, "VLLM_VLM"):
        # With a place for a video, vLLM would size its encoder's cache for one.
        limits = {"image": _VLLM_IMAGES, "video": 0, **(arguments.get("limit_mm_per_prompt") or {})}
        if most_images := arguments.pop("max_images", None):  # lm-eval would overwrite the limits
            limits["image"] = most_images
        arguments["limit_mm_per_prompt"] = limits
    try:
        model = kind.create_from_arg_obj(arguments)
    except ImportError as error:
        raise _lacks_package(kind.__name__, error) from None
    except AssertionError as error:  # how lm-eval refuses a model or an argument
        lacks_marker = "image_token_id" in str(error)
        cause = f"It has no token for an image. {guards.RUN_ELSEWHERE}" if lacks_marker else error
        raise SetupError(f"lm-eval cannot run this model as {kind.__name__}. {cause}") from None
    if most_images:
        model.max_images = most_images
    return model


def _lacks_package(backend: str, error: ImportError) -> SetupError:
    cure = 'Run: pip install "cxr-tasks[vllm]"' if "vllm" in backend.lower() else "Install it."
    return SetupError(f"The back end {backend} lacks a package ({error}). {cure}")
