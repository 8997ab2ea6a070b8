"""Chest X-ray benchmarks for lm-evaluation-harness. `__all__` is the whole public surface."""

__version__ = "0.2.0"
__all__ = ["EVALUATE_MODULE", "Box", "CxrTask", "Finding", "Score", "SetupError", "score"]

# Every Python start imports this module (see harness/hook.py), so it imports nothing until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from cxr_tasks.api import EVALUATE_MODULE, Box, Finding, Score, SetupError, score
    from cxr_tasks.harness.task import CxrTask
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        home = "harness.task" if name == "CxrTask" else "api"
        return getattr(import_module(f"{__name__}.{home}"), name)
