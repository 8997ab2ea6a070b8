"""The lm_eval processes that a model needs, and their command lines."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cxr_tasks.core.signature import digest
from cxr_tasks.sweeps.folder import ModelFolder
from cxr_tasks.sweeps.processes import Command
from cxr_tasks.sweeps.sweep import Model, Shard
from cxr_tasks.sweeps.units import Unit


@dataclass(frozen=True)
class Batch:
    """What one process does."""

    units: Sequence[Unit]  # none: other people's tasks
    inbox: Path  # where it leaves its results
    command: Command


def batches(
    model: Model, folder: ModelFolder, units: Sequence[Unit], shard: Shard | None
) -> list[Batch]:
    """Options and decoding flags hold for a whole process, so each condition takes one."""
    forced = [_decoding(model, unit) for unit in units if unit.listed.is_overridden]
    grouped: dict[tuple[Any, str], list[Unit]] = {}
    for unit in units:
        flags = decoding if (decoding := _decoding(model, unit)) in forced else model.generation
        grouped.setdefault((unit.condition, json.dumps(flags)), []).append(unit)
    found = []
    for (condition, flags_text), its_units in grouped.items():
        inbox = folder.inbox(digest([unit.key for unit in its_units]), shard)
        metadata = {
            **{name: value for name, value in model.metadata.items() if not _is_for_scoring(name)},
            **condition.metadata,
            **({"cxr_shard": str(shard)} if shard else {}),
            "cxr_records": str(inbox),
            "cxr_score_later": True,
        }
        names = [unit.task.name for unit in its_units]
        command = _command(model, folder, names, json.loads(flags_text), metadata)
        found.append(Batch(its_units, inbox, command))
    return found


def host_batch(model: Model, folder: ModelFolder, key: str) -> Batch:
    """Apart from our tasks: the host scores these itself, and its failure must not cost ours."""
    inbox = folder.inbox(key, None)
    flags = ["--output_path", str(inbox / "results.json")]
    if model.include_path:
        flags += ["--include_path", str(model.include_path)]
    if limit := model.options.limit:
        flags += ["--limit", str(limit)]
    metadata = {**model.metadata, "cxr_records": str(folder.suites)}
    # A suite that holds tasks of ours runs each time, and must not ask a server again.
    model = replace(model, args={**model.args, "reuse_finished": True})
    command = _command(model, folder, list(model.host_tasks), model.generation, metadata, flags)
    return Batch((), inbox, command)


def _decoding(model: Model, unit: Unit) -> dict[str, Any]:
    settings = {**unit.listed.generation, **model.generation}
    return {name: settings[name] for name in sorted(settings) if settings[name] != []}


def _is_for_scoring(option: str) -> bool:
    return option.startswith(("cxr_judge", "cxr_metrics", "cxr_device"))


def _command(
    model: Model,
    folder: ModelFolder,
    tasks: Sequence[str],
    generation: Mapping[str, Any],
    metadata: Mapping[str, Any],
    more_flags: Sequence[str] = (),
) -> Command:
    args = {"backend": model.backend, **model.args, "journal": str(folder.journal)}
    # -P keeps the working folder, and any lm_eval in it, off the import path.
    words = [str(model.python), "-P", "-m", "lm_eval", "run", "--model", "cxr"]
    words += ["--model_args", json.dumps(args), "--tasks", ",".join(tasks)]
    words += ["--metadata", json.dumps(metadata)]
    if generation:
        words += ["--gen_kwargs", json.dumps(generation)]
    for flag, value in (("--batch_size", model.batch_size), ("--device", model.device)):
        words += [flag, value] if value else []
    if model.system_prompt:  # in one word, because it may begin with a hyphen
        words.append(f"--system_instruction={model.system_prompt}")
    words += [*more_flags, *(["--apply_chat_template"] if model.chat_template else [])]
    return Command(_in_ranks(words, model) if model.ranks > 1 else words, model.env)


def _in_ranks(words: Sequence[str], model: Model) -> list[str]:
    """By torchrun, which finds a free port and, unlike accelerate, reads no file of defaults."""
    flags = ["--standalone", f"--nproc-per-node={model.ranks}", "--no-python"]
    # It reads each argument, though not the program, as a string.Template.
    arguments = [word.replace("$", "$$") for word in words[1:]]
    return [words[0], "-P", "-m", "torch.distributed.run", *flags, words[0], *arguments]
