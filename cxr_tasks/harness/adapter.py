"""How a task is put to one back end, and how the run's record describes that and the model."""

import json
from collections.abc import Mapping
from typing import Any

from cxr_tasks.core.secrets import redacted_settings
from cxr_tasks.core.signature import digest
from cxr_tasks.harness.backends.base import Backend

_USUAL_SETTINGS = {"until": [], "do_sample": False, "stop": None, "temperature": 0}
_DESCRIBED_ARGUMENTS = (  # never a key or an address
    *("revision", "subfolder", "gguf_file", "weights_id", "peft", "delta", "lora_local_path"),
    *("dtype", "quantization", "load_in_4bit", "load_in_8bit"),
)


class Adapter:
    """What may differ between two runs of one benchmark, apart from the model itself.

    `config` is the task's, and `arguments` are those of lm-eval's `build_all_requests`.
    """

    def __init__(self, backend: Backend, config: Any, arguments: Mapping[str, Any]) -> None:
        self.backend = backend
        self.settings = backend.generation_settings(config.generation_kwargs)
        self.is_chat = bool(arguments.get("apply_chat_template"))
        # What the user adds to each prompt.
        self.own_words = [
            arguments.get("system_instruction"),
            config.description,
            config.gen_prefix,
        ]

    def signature_parts(self) -> dict[str, str]:
        backend = self.backend
        decoding = dict(it for it in self.settings.items() if it not in _USUAL_SETTINGS.items())
        parts = {
            "markers": backend.marker or "none",
            "chat": "yes" if self.is_chat else "no",
            "max_tokens": str(decoding.pop("max_gen_toks", "default")),
            **{name: str(size) for name, size in backend.resizing.items()},
        }
        if decoding:
            parts["decoding"] = json.dumps(redacted_settings(decoding), sort_keys=True, default=str)
        if self.is_chat and (template := backend.template_arguments):
            parts["template"] = json.dumps(template, sort_keys=True, default=str)
        if any(self.own_words):
            parts["own_prompt"] = digest(self.own_words)
        if writer := getattr(backend.model, "own_prompt", None):
            parts["prompt_by"] = writer
        return parts


def describe_model(backend: Backend, arguments: Mapping[str, Any]) -> dict[str, str]:
    """Describe the model for a reader, from the back end and its --model_args."""
    kind = type(backend.model).__name__
    names = (arguments.get("model"), arguments.get("pretrained"), backend.name)
    return {
        "name": next((each for each in names if each and isinstance(each, str)), kind),
        "backend": kind,
        **{key: str(arguments[key]) for key in _DESCRIBED_ARGUMENTS if key in arguments},
    }
