"""What lm-eval would send or write of restricted data: to the model, to trackers, to its logs."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cxr_tasks.core.options import Options
from cxr_tasks.harness.backends.base import Backend
from cxr_tasks.harness.backends.server import refuse_redirects
from cxr_tasks.harness.compat import evaluator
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
    tracker = evaluator.current_tracker()
    saves = tracker and tracker.output_path
    if saves and tracker.push_samples_to_hub:
        restricted.refuse(_earlier_logs(evaluator.output_folder(tracker)), None, options)
    if not restricted.is_restricted(dataset):
        return
    check_loaded(backend, dataset, options, "The model")
    if saves:
        evaluator.save_privately(tracker)
    if evaluation and evaluation.cache:
        with suppress(OSError):  # some file systems have no modes
            evaluation.cache.chmod(0o600)


def check_loaded(backend: Backend, dataset: str | None, options: Options, who: str) -> None:
    """Refuse a loaded back end whose address is outside the user's network, and any redirect."""
    name = next((name for kind, name in _WITHOUT_ADDRESS.items() if backend.is_a(kind)), "")
    model = backend.model
    addresses = {other: getattr(model, other, None) for other in restricted.OTHER_ADDRESSES}
    of_client = getattr(getattr(model, "client", None), "base_url", None)  # a vendor's library
    addresses["base_url"] = getattr(model, "base_url", None) or of_client
    restricted.check_backend(name, addresses, dataset, options, who)
    if backend.is_server and restricted.is_restricted(dataset):
        refuse_redirects()


def _uploads() -> Iterator[Exposure]:
    tracker = evaluator.current_tracker()
    if tracker and (tracker.push_results_to_hub or tracker.push_samples_to_hub):
        yield Exposure(
            "hub",
            "lm_eval would upload to the Hugging Face Hub. Remove push_results_to_hub and "
            "push_samples_to_hub from --hf_hub_log_args.",
        )
    wandb, trackio = evaluator.logger_arguments()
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
