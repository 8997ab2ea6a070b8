"""What we know of each kind of lm-eval back end: how to load, check and ask it."""

from typing import Any

from cxr_tasks.harness.backends.base import Backend
from cxr_tasks.harness.backends.server import ServerBackend
from cxr_tasks.harness.backends.transformers import TransformersBackend
from cxr_tasks.harness.backends.vllm import VllmBackend
from cxr_tasks.harness.compat import parts
from cxr_tasks.harness.compat.patching import derives_from

_BY_BASE_CLASS = {"HFLM": TransformersBackend, "VLLM": VllmBackend, "TemplateAPI": ServerBackend}


def class_for(kind: type) -> type[Backend]:
    """Choose our class for one of lm-eval's model classes."""
    found = (ours for base, ours in _BY_BASE_CLASS.items() if derives_from(kind, base))
    return next(found, Backend)


def backend_of(model: Any, box_tokens: bool | None = None) -> Backend:
    """Wrap a loaded model, after checking that it has the parts on which we rely."""
    parts.check_backend(model)
    return class_for(type(model))(model, box_tokens)
