"""What is asked of a model's own Python, which runs this module. JSON goes in and comes out."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.secrets import safe_excerpt
from cxr_tasks.runs.identity import installed_version
from cxr_tasks.sweeps import model_files

_PACKAGES = ("cxr-tasks", "lm_eval", "transformers", "torch", "pillow")
_ENGINES = ("vllm", "sglang")


def versions(backend: str) -> dict[str, str]:
    """List the versions of the packages that can move a reply."""
    packages = (*_PACKAGES, *filter(backend.startswith, _ENGINES))
    return {name: version for name in packages if (version := installed_version(name))}


def import_backend(backend: str) -> None:
    import lm_eval.models  # noqa: F401  (it registers the back ends)
    from lm_eval.api.registry import get_model, model_registry

    if backend not in (known := list(model_registry)):
        raise SetupError(f"There is no back end named {backend}.{suggestion(backend, known)}")
    get_model(backend)


def find_tasks(places: dict[str, str], include_path: str | None, download: bool) -> None:
    from lm_eval.tasks import TaskManager

    manager = TaskManager(include_path=include_path)
    for name, where in places.items():
        if name not in manager.all_tasks:
            cure = suggestion(name, manager.all_tasks) or " `lm_eval ls tasks` lists them."
            raise SetupError(f"{where}: there is no task named {name!r}.{cure}")
    if download:
        manager.load(list(places))


_QUESTIONS: dict[str, Callable[..., Any]] = {
    "versions": versions,
    "identity": lambda source, download: model_files.identity(
        model_files.Source(*source), download
    ),
    "import_backend": import_backend,
    "find_tasks": find_tasks,
}


def answer(question: str, arguments: Sequence[Any]) -> dict[str, Any]:
    try:
        return {"answer": _QUESTIONS[question](*arguments)}
    except SetupError as error:
        return {"problem": str(error)}
    except Exception as error:  # a broken environment fails in any way
        return {"problem": safe_excerpt(f"{type(error).__name__}: {error}")}


def main() -> None:
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # some packages print as they are imported
        answers.write(f"\n{json.dumps(answer(*json.load(sys.stdin)))}")


if __name__ == "__main__":
    main()
