"""The settings that a back end is sent, and how a run's record describes them and the model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from cxr_tasks.core.secrets import redacted_settings
from cxr_tasks.core.signature import digest
from cxr_tasks.harness.backends import Backend

_TOKEN_LIMIT_ALIASES = ("max_new_tokens", "max_tokens", "max_completion_tokens")
_USUAL_SETTINGS = {"until": [], "do_sample": False, "stop": None, "temperature": 0}
_DESCRIBED_ARGUMENTS = (  # never a key or an address
    *("revision", "subfolder", "gguf_file", "weights_id", "peft", "delta", "lora_local_path"),
    *("dtype", "quantization", "load_in_4bit", "load_in_8bit"),
)


def generation_settings(backend: Backend, given: Mapping[str, Any]) -> dict[str, Any]:
    """In the form that means the same to all back ends."""
    settings = dict(given)
    for alias in _TOKEN_LIMIT_ALIASES:
        if alias in settings:
            settings["max_gen_toks"] = settings.pop(alias)
    until = settings.get("until") or []
    settings["until"] = list(map(str, until if isinstance(until, list | tuple) else [until]))
    if backend.forces_sampling or (settings.get("do_sample") and "temperature" not in settings):
        settings["temperature"] = 1.0  # else vLLM would sample and servers would not
    if settings.get("temperature"):
        settings["do_sample"] = True  # else servers would sample and local models would not
    settings.setdefault("do_sample", False)  # else vLLM would sample, at temperature 1
    if backend.sends_empty_stop and not settings["until"]:
        settings.setdefault("stop", None)  # in the keys of stored journals; it is never sent
    return settings


def signed(
    backend: Backend, settings: Mapping[str, Any], is_chat: bool, own_words: Sequence[str | None]
) -> dict[str, str]:
    """The adapter's part of the signature. `own_words` are what the user adds to each prompt."""
    decoding = dict(item for item in settings.items() if item not in _USUAL_SETTINGS.items())
    parts = {
        "markers": backend.marker or "none",
        "chat": "yes" if is_chat else "no",
        "max_tokens": str(decoding.pop("max_gen_toks", "default")),
        **{name: str(size) for name, size in backend.resizing.items()},
    }
    if decoding:
        parts["decoding"] = json.dumps(redacted_settings(decoding), sort_keys=True, default=str)
    if template := is_chat and backend.template_arguments:
        parts["template"] = json.dumps(template, sort_keys=True, default=str)
    if any(own_words):
        parts["own_prompt"] = digest(own_words)
    if writer := getattr(backend.model, "own_prompt", None):
        parts["prompt_by"] = writer
    return parts


def described(
    backend: Backend, arguments: Mapping[str, Any], identity: str | None = None
) -> dict[str, str]:
    """The model, from the back end and its `arguments`."""
    kind = type(backend.model).__name__
    names = (arguments.get("model"), arguments.get("pretrained"), backend.name)
    return {
        "name": next((each for each in names if each and isinstance(each, str)), kind),
        "backend": kind,
        **{key: str(arguments[key]) for key in _DESCRIBED_ARGUMENTS if key in arguments},
        **({"identity": identity} if identity else {}),
    }
