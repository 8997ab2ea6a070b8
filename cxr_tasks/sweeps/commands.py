"""The lm_eval processes that a model needs, and their command lines."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cxr_tasks.core.signature import digest
from cxr_tasks.sweeps.folder import ModelFolder
from cxr_tasks.sweeps.processes import Command
from cxr_tasks.sweeps.sweep import Condition, Model, Shard
from cxr_tasks.sweeps.units import PlannedRun

_FOR_SCORING = ("cxr_judge", "cxr_metrics", "cxr_device")


@dataclass(frozen=True)
class Batch:
    """What one lm_eval process does."""

    runs: Sequence[PlannedRun]  # none: the tasks that lm-eval scores
    inbox: Path  # where it leaves its results
    command: Command


def batches(
    model: Model, folder: ModelFolder, runs: Sequence[PlannedRun], shard: Shard | None
) -> list[Batch]:
    """Group runs into processes. One takes one condition, one decoding and one include_path."""
    forced = [_decoding(model, run) for run in runs if run.listed.is_overridden]
    first_path = next(filter(None, (run.listed.include_path for run in runs)), None)
    grouped: dict[tuple[Condition, str, Path | None], list[PlannedRun]] = {}
    for run in runs:
        decoding = _decoding(model, run)
        flags = json.dumps(decoding if decoding in forced else model.generation)
        path = run.listed.include_path or first_path
        grouped.setdefault((run.condition, flags, path), []).append(run)
    found = []
    for (condition, flags, path), its_runs in grouped.items():
        inbox = folder.inbox(digest([run.key for run in its_runs]), shard)
        metadata = {
            **{
                name: it for name, it in model.metadata.items() if not name.startswith(_FOR_SCORING)
            },
            **condition.metadata,
            **({"cxr_shard": str(shard)} if shard else {}),
            "cxr_records": str(inbox),
            "cxr_score_later": True,
        }
        names = [run.task.name for run in its_runs]
        its_model = replace(
            model, generation=json.loads(flags), include_paths=[path] if path else []
        )
        # A server has already answered for a task that an earlier sweep left to lm-eval.
        reuse = any((folder.suites / name).is_dir() for name in names)
        found.append(Batch(its_runs, inbox, _command(its_model, folder, names, metadata, reuse)))
    return found


def other_tasks_batch(model: Model, folder: ModelFolder, key: str) -> Batch:
    """Make the process for the tasks that lm-eval scores, whose failure must not cost ours."""
    inbox = folder.inbox(key, None)
    flags = ["--output_path", str(inbox / "results.json")]
    if limit := model.options.limit:
        flags += ["--limit", str(limit)]
    metadata = {**model.metadata, "cxr_records": str(folder.suites)}
    # A group that holds tasks of ours runs each time, and must not ask a server again.
    return Batch((), inbox, _command(model, folder, list(model.host_tasks), metadata, True, flags))


def _decoding(model: Model, run: PlannedRun) -> dict[str, Any]:
    settings = {**run.listed.generation, **model.generation}
    return {name: settings[name] for name in sorted(settings) if settings[name] != []}


def _command(
    model: Model,
    folder: ModelFolder,
    tasks: Sequence[str],
    metadata: Mapping[str, Any],
    reuse_finished: bool,
    more_flags: Sequence[str] = (),
) -> Command:
    args = {"backend": model.backend, **model.args, "journal": str(folder.journal)}
    if reuse_finished:
        args["reuse_finished"] = True
    # -P keeps the working folder, and any lm_eval in it, off the import path.
    words = [str(model.python), "-P", "-m", "lm_eval", "run", "--model", "cxr"]
    words += ["--model_args", json.dumps(args), "--tasks", ",".join(tasks)]
    words += ["--metadata", json.dumps(metadata)]
    if model.generation:
        words += ["--gen_kwargs", json.dumps(model.generation)]
    for flag in ("batch_size", "device", "include_path"):
        if value := getattr(model, flag):
            words += [f"--{flag}", str(value)]
    if model.system_prompt:  # in one word, because it may begin with a hyphen
        words.append(f"--system_instruction={model.system_prompt}")
    words += more_flags
    if model.chat_template:
        words.append("--apply_chat_template")
    return Command(_in_ranks(words, model) if model.ranks > 1 else words, model.env)


def _in_ranks(words: Sequence[str], model: Model) -> list[str]:
    """Wrap a command in torchrun, which finds a free port and reads no file of defaults."""
    flags = ["--standalone", f"--nproc-per-node={model.ranks}", "--no-python"]
    # It reads each argument, though not the program, as a string.Template.
    arguments = [word.replace("$", "$$") for word in words[1:]]
    return [words[0], "-P", "-m", "torch.distributed.run", *flags, words[0], *arguments]
