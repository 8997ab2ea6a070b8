"""What lm-eval would send or write of restricted data: to the model, to trackers, to its logs."""

import functools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cxr_tasks.core.options import Options
from cxr_tasks.files.private import owner_only
from cxr_tasks.harness.backends.base import Backend
from cxr_tasks.harness.compat import api_models, command
from cxr_tasks.harness.compat.evaluator import Evaluation
from cxr_tasks.privacy import restricted
from cxr_tasks.privacy.restricted import Exposure
from cxr_tasks.runs import record

_WANDB_LOCAL = ("offline", "dryrun", "disabled")
_TRACKIO_REMOTE = ("space_id", "server_url", "dataset_id", "bucket_id", "webhook_url")
# The classes that keep no address, with their names in --model.
_WITHOUT_ADDRESS = {
    "LiteLLMChatCompletion": "litellm",
    "WatsonxLLM": "watsonx_llm",
    "TextSynthLM": "textsynth",
}


def check_uploads(dataset: str, options: Options) -> None:
    """Refuse trackers before any data is read: W&B uploads the console's output as it comes."""
    restricted.refuse(_uploads(), dataset, options)


def protect(
    backend: Backend, evaluation: Evaluation | None, dataset: str, options: Options
) -> None:
    """Refuse what would leave the user's network, and keep lm-eval's files to their owner."""
    check_uploads(dataset, options)
    tracker = command.current_tracker()
    if tracker and tracker.saves and tracker.pushes_samples:
        restricted.refuse(_earlier_logs(tracker.folder()), None, options)
    if not restricted.is_restricted(dataset):
        return
    check_loaded(backend, dataset, options, "The model")
    if tracker and tracker.saves:
        tracker.wrap_saving(functools.partial(_save_privately, tracker))
    if evaluation and evaluation.cache:
        _keep_to_owner(evaluation.cache)


def check_loaded(backend: Backend, dataset: str | None, options: Options, who: str) -> None:
    """Refuse a loaded back end whose address is outside the user's network, and any redirect."""
    name = next((name for kind, name in _WITHOUT_ADDRESS.items() if backend.is_a(kind)), "")
    model = backend.model
    addresses = {other: getattr(model, other, None) for other in restricted.OTHER_ADDRESSES}
    of_client = getattr(getattr(model, "client", None), "base_url", None)  # a vendor's library
    addresses["base_url"] = getattr(model, "base_url", None) or of_client
    restricted.check_backend(name, addresses, dataset, options, who)
    if backend.is_a("TemplateAPI") and restricted.is_restricted(dataset):
        api_models.refuse_redirects()


def _uploads() -> Iterator[Exposure]:
    if (tracker := command.current_tracker()) and tracker.pushes:
        yield Exposure(
            "hub",
            "lm_eval would upload to the Hugging Face Hub. Remove push_results_to_hub and "
            "push_samples_to_hub from --hf_hub_log_args.",
        )
    wandb, trackio = command.logger_arguments()
    if wandb and (wandb.get("mode") or os.environ.get("WANDB_MODE")) not in _WANDB_LOCAL:
        yield Exposure(
            "wandb", "lm_eval would upload to W&B. Remove --wandb_args, or add mode=offline to it."
        )
    for name in _TRACKIO_REMOTE if trackio else ():
        if trackio.get(name) or os.environ.get(f"TRACKIO_{name.upper()}"):
            yield Exposure(
                "trackio",
                f"lm_eval would upload through Trackio. Remove {name} from --trackio_args, and "
                f"unset TRACKIO_{name.upper()}.",
            )


def _earlier_logs(folder: Path) -> Iterator[Exposure]:
    """Find restricted data that earlier runs left in the output folder: lm-eval uploads it all."""
    for path in sorted(folder.rglob("*.jsonl")):
        with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
            first = json.loads(file.readline())
            header = json.loads(first["doc"]["cxr"]) if "doc" in first else first
            if header["kind"] == record.KIND and restricted.is_restricted(header["dataset"]):
                yield Exposure(
                    "hub",
                    f"push_samples_to_hub would also upload {path}, from a run on "
                    f"{header['dataset']}. Give --output_path another folder.",
                )


def _save_privately(
    tracker: command.Tracker, save: Callable[..., None], /, *args: Any, **kwargs: Any
) -> None:
    with owner_only():
        save(*args, **kwargs)
    for path in tracker.files():  # a folder's default ACL overrides the umask
        _keep_to_owner(path)


def _keep_to_owner(path: Path) -> None:
    with suppress(OSError):  # some file systems have no modes
        path.chmod(0o600)
