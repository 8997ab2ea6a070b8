"""What the host would send or write of restricted data: to the model, to trackers, to its logs."""

import functools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cxr_tasks.core.options import Options
from cxr_tasks.files.private import owner_only
from cxr_tasks.harness import host
from cxr_tasks.harness.backends import Backend
from cxr_tasks.privacy import restricted
from cxr_tasks.privacy.restricted import Exposure
from cxr_tasks.runs import record

_WANDB_LOCAL = ("offline", "dryrun", "disabled")
_TRACKIO_REMOTE = ("space_id", "server_url", "dataset_id", "bucket_id", "webhook_url")


def check_uploads(dataset: str, options: Options) -> None:
    """Call it before any data is read, because W&B uploads the console's output as it comes."""
    restricted.refuse(_uploads(), dataset, options)


def protect(
    backend: Backend, evaluation: host.Evaluation | None, dataset: str, options: Options
) -> None:
    """Refuse what would leave the user's network, and keep the host's files to their owner."""
    check_uploads(dataset, options)
    tracker = host.current_tracker()
    if tracker and tracker.saves and tracker.pushes_samples:
        restricted.refuse(_earlier_logs(tracker.folder()), None, options)
    if not restricted.is_restricted(dataset):
        return
    check_loaded(backend, dataset, options, "The model")
    if tracker and tracker.saves:
        tracker.save_within(functools.partial(_privately, tracker))
    if evaluation and evaluation.cache:
        _keep_to_owner(evaluation.cache)


def check_loaded(backend: Backend, dataset: str | None, options: Options, who: str) -> None:
    restricted.check_backend(*backend.addresses(restricted.OTHER_ADDRESSES), dataset, options, who)
    if restricted.is_restricted(dataset):
        backend.refuse_redirects()


def _uploads() -> Iterator[Exposure]:
    if (tracker := host.current_tracker()) and tracker.pushes:
        yield Exposure(
            "hub",
            "lm_eval would upload to the Hugging Face Hub. Remove push_results_to_hub and "
            "push_samples_to_hub from --hf_hub_log_args.",
        )
    wandb, trackio = host.logger_arguments()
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
    """The host uploads its whole output folder, with what earlier runs left there."""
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


@contextmanager
def _privately(tracker: host.Tracker) -> Iterator[None]:
    with owner_only():
        yield
    for path in tracker.files():  # a folder's default ACL overrides the umask
        _keep_to_owner(path)


def _keep_to_owner(path: Path) -> None:
    with suppress(OSError):  # some file systems have no modes
        path.chmod(0o600)
