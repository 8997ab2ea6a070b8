"""The lm_eval processes that a model needs, and their command lines."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cxr_tasks.core.signature import digest
from cxr_tasks.sweeps.folder import ModelFolder
from cxr_tasks.sweeps.planning import RunPlan
from cxr_tasks.sweeps.processes import Command
from cxr_tasks.sweeps.sweep import Condition, Model, Shard

_FOR_SCORING = ("cxr_judge", "cxr_metrics", "cxr_device")


@dataclass(frozen=True)
class Batch:
    """What one lm_eval process does."""

    plans: Sequence[RunPlan]  # none: the tasks that are not CxrTasks
    inbox: Path  # where it leaves its results
    command: Command


def batches(
    model: Model, folder: ModelFolder, plans: Sequence[RunPlan], shard: Shard | None
) -> list[Batch]:
    """Group runs into processes. Each takes one condition, one decoding and one include_path."""
    forced = [_decoding(model, plan) for plan in plans if plan.listed.is_overridden]
    first_path = next(filter(None, (plan.listed.include_path for plan in plans)), None)
    grouped: dict[tuple[Condition, str, Path | None], list[RunPlan]] = {}
    for plan in plans:
        decoding = _decoding(model, plan)
        flags = json.dumps(decoding if decoding in forced else model.generation)
        path = plan.listed.include_path or first_path
        grouped.setdefault((plan.condition, flags, path), []).append(plan)
    options = {name: it for name, it in model.metadata.items() if not name.startswith(_FOR_SCORING)}
    if shard:
        options["cxr_shard"] = str(shard)
    found = []
    for (condition, flags, path), its_plans in grouped.items():
        inbox = folder.inbox(digest([plan.key for plan in its_plans]), shard)
        metadata = options | condition.metadata
        metadata |= {"cxr_records": str(inbox), "cxr_score_later": True}
        names = [plan.task.name for plan in its_plans]
        asked = replace(model, generation=json.loads(flags), include_paths=[path] if path else [])
        # A server has already answered for a task that an earlier sweep left to lm-eval.
        reuse = any((folder.suites / name).is_dir() for name in names)
        command = lm_eval_command(asked, folder, names, metadata, reuse=reuse)
        found.append(Batch(its_plans, inbox, command))
    return found


def _decoding(model: Model, plan: RunPlan) -> dict[str, Any]:
    settings = {**plan.listed.generation, **model.generation}
    return {name: settings[name] for name in sorted(settings) if settings[name] != []}


def lm_eval_command(
    model: Model,
    folder: ModelFolder,
    tasks: Sequence[str],
    metadata: Mapping[str, Any],
    more_flags: Sequence[str] = (),
    *,
    reuse: bool,
) -> Command:
    """Write the command. With `reuse`, the journal also stands in for a server's finished runs."""
    args = {"backend": model.backend, **model.args, "journal": str(folder.journal)}
    if reuse:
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
