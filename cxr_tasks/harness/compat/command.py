"""The `lm_eval` command around an evaluation: its log, exit status, arguments and output files."""

import functools
import logging
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.secrets import redacted, redacted_settings
from cxr_tasks.harness.compat import parts
from cxr_tasks.harness.compat.evaluator import Evaluation, frames_in, variables_of


def share_logging() -> None:
    """Log through lm-eval's handlers, and end its command on a user's mistake with one message."""
    ours, theirs = logging.getLogger("cxr_tasks"), logging.getLogger("lm_eval")
    if theirs.handlers and not ours.handlers:
        ours.handlers = list(theirs.handlers)
        ours.setLevel(theirs.level)
        ours.propagate = False
    if frames_in("lm_eval._cli"):  # even over Ray's hook, which comes with vLLM
        sys.excepthook = _without_traceback


def _without_traceback(
    kind: type[BaseException], error: BaseException, stack: TracebackType | None
) -> None:
    if not isinstance(error, SetupError):
        sys.stderr.write(redacted("".join(traceback.format_exception(kind, error, stack))))
        return
    sys.stderr.write(f"cxr-tasks: {redacted(str(error))}\n")
    raise SystemExit(2)


def fail_at_exit() -> None:
    """Give the command the status 1, once it has saved and printed what it has."""
    if variables := variables_of(parts.COMMAND):
        variables["args"].cxr_status = 1


def hide_secret_arguments(evaluation: Evaluation) -> None:
    """Take keys out of the command's --model_args, which it would save with its results."""
    if config := variables_of(parts.COMMAND).get("cfg"):
        of_tasks = (task.config.metadata or {} for task in evaluation.tasks.values())
        for settings in (config.model_args, *of_tasks):
            settings.update(redacted_settings(settings))


def logger_arguments() -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """Return the command's --wandb_args and --trackio_args."""
    config = variables_of(parts.COMMAND).get("cfg")
    return (config.wandb_args or {}, config.trackio_args or {}) if config else ({}, {})


class Tracker:
    """What lm-eval will write and upload once it has the scores."""

    def __init__(self, tracker: Any) -> None:
        parts.code_of(parts.SAVE)
        self._tracker = tracker
        self.saves = bool(tracker.output_path)
        self.pushes_samples = bool(tracker.push_samples_to_hub)
        self.pushes = self.pushes_samples or bool(tracker.push_results_to_hub)

    def folder(self) -> Path:
        path = Path(self._tracker.output_path)
        model = str(self._tracker.general_config_tracker.model_name_sanitized)
        return path.parent if path.suffix == ".json" else path / model

    def files(self) -> Iterator[Path]:
        """Yield the files that this run has saved."""
        return self.folder().glob(f"*_{getattr(self._tracker, 'date_id', None)}.json*")

    def wrap_saving(self, wrapper: Callable[..., None]) -> None:
        """Have each method that saves go through `wrapper`, which gets the method first."""
        for name in set(parts.SAVING_METHODS) - vars(self._tracker).keys():
            setattr(self._tracker, name, functools.partial(wrapper, getattr(self._tracker, name)))


def current_tracker() -> Tracker | None:
    tracker = variables_of(parts.SIMPLE_EVALUATE).get("evaluation_tracker")
    return Tracker(tracker) if tracker else None
