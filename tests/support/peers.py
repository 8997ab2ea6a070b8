"""RadEval as an oracle. Install it without its dependencies: see docs/architecture.md."""

import importlib
import importlib.util
import sys


def radeval_module(name):
    """One module of RadEval. Its package's own __init__ would import every scorer, and download."""
    if "radeval" not in sys.modules:
        sys.modules["radeval"] = importlib.util.module_from_spec(
            importlib.util.find_spec("radeval")
        )
    return importlib.import_module(f"radeval.{name}")


def has_radeval():
    return "radeval" in sys.modules or importlib.util.find_spec("radeval") is not None
