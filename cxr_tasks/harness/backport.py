"""Give lm-eval 0.4.13 our entry points, and two hooks that act only in a run of ours."""

import functools
import inspect
import sys
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

_AZURE = "azure-openai-chat-completions"


def add_tasks(host_tasks: ModuleType) -> None:
    """Index our YAMLs after the host's and before the user's, who may override them."""
    manager = host_tasks.TaskManager
    original = manager.__init__

    @functools.wraps(original)
    def with_our_tasks(self: Any, *args: Any, **kwargs: Any) -> None:
        call = inspect.signature(original).bind(self, *args, **kwargs)
        given = call.arguments.get("include_path")
        if call.arguments.get("include_defaults", True):
            theirs = list(given) if isinstance(given, list | tuple) else [given] if given else []
            from cxr_tasks.tasks.definitions import installed_folders

            named = {Path(path).resolve() for path in theirs}
            ours = [folder for folder in installed_folders() if folder.resolve() not in named]
            call.arguments["include_path"] = [*ours, *theirs]
        original(*call.args, **call.kwargs)
        self.include_path = given

    manager.__init__ = with_our_tasks


def add_metrics(host_metrics: ModuleType) -> None:
    """Register placeholders. The host's own come first, because it fills only an empty registry."""
    from lm_eval.api import registry

    from cxr_tasks.metrics.catalogue import METRICS

    module = "cxr_tasks.harness.host_metrics"
    kinds = {"": registry.metric_registry, "_aggregation": registry.aggregation_registry}
    for suffix, names in kinds.items():
        for name in METRICS.keys() - set(names):
            names.register(name, target=f"{module}:{name}{suffix}")


def add_models(host_models: ModuleType) -> None:
    """Register placeholders, after the host's own for the same reason."""
    from lm_eval.api.registry import model_registry

    for point in _entry_points("lm_eval.models"):
        if point.name not in model_registry:
            model_registry.register(point.name, target=point.value)
    if _AZURE not in model_registry:  # its own list lacks this back end of its own
        target = "lm_eval.models.openai_completions:AzureOpenaiChatCompletionsLM"
        model_registry.register(_AZURE, target=target)


def add_loading(host_model: ModuleType) -> None:
    """Load the model of `simple_evaluate` our way, if a task of ours is named."""

    def hooked(create: Any) -> Any:
        @functools.wraps(create)
        def created(kind: type, arguments: Any, additional_config: Any = None) -> Any:
            caller = sys._getframe(1)
            listed = caller.f_code.co_name == "simple_evaluate" and caller.f_locals.get("tasks")
            listed = [listed] if isinstance(listed, str) else listed or []
            if not (ours := [it for it in listed if isinstance(it, str) and it.startswith("cxr_")]):
                return create(kind, arguments, additional_config)
            from lm_eval.utils import simple_parse_args_string

            from cxr_tasks.harness import loading

            if isinstance(arguments, str):
                arguments = simple_parse_args_string(arguments)
            flags = {name: it for name, it in (additional_config or {}).items() if it is not None}
            return loading.for_tasks(kind, flags | arguments, ours)

        return classmethod(created)

    for name in ("create_from_arg_obj", "create_from_arg_string"):
        setattr(host_model.LM, name, hooked(getattr(host_model.LM, name).__func__))


def add_exit_status(host_command: ModuleType) -> None:
    """Let `host.fail_at_exit` set the status of the command."""
    execute = host_command.Run._execute

    @functools.wraps(execute)
    def with_status(args: Any) -> None:
        execute(args)
        if status := getattr(args, "cxr_status", 0):
            raise SystemExit(status)

    host_command.Run._execute = staticmethod(with_status)


def _entry_points(group: str) -> metadata.EntryPoints:
    return metadata.distribution("cxr-tasks").entry_points.select(group=group)
