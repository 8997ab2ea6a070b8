"""From a sweep file to a Sweep. Every mistake is named with its line, and nothing is loaded."""

import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cxr_tasks.runs.identity import DEFAULT_WEIGHTS
from cxr_tasks.sweeps import listing, nodes, settings
from cxr_tasks.sweeps.nodes import Value
from cxr_tasks.sweeps.sweep import Model, Sweep

FORMAT = 1

_NAME = re.compile(r"[A-Za-z0-9][\w.+-]{0,79}", re.ASCII)


def read(file: Path) -> Sweep:
    root = nodes.read(file)
    _check_format(root)
    top = root.mapping(("format", "output", "models", *listing.CONDITIONS, *_SHARED_KEYS))
    if "models" not in top or not top["models"].items(split=False):
        raise top.get("models", root).fault("a sweep needs a list of models.")
    models: dict[str, Model] = {}
    for entry in top["models"].items(split=False):
        model = _model(Value(entry.node, file, "a model", entry.line), top)
        # Some file systems would give Qwen and qwen one folder.
        if (first := models.setdefault(model.name.lower(), model)) is not model:
            line = first.where.rpartition(" ")[2]
            raise entry.fault(f"the model on line {line} is named {first.name} too. Rename one.")
    output = top["output"].path() if "output" in top else file.absolute().with_suffix(".results")
    every_task = [listed.task for model in models.values() for listed in model.tasks]
    return Sweep(file, output, list(models.values()), listing.conditions(top, every_task))


def _check_format(root: Value) -> None:
    top = root.mapping()
    if "format" not in top:
        raise root.fault(f"a sweep begins with `format: {FORMAT}`.")
    if top["format"].count(str(FORMAT)) != FORMAT:
        raise top["format"].fault("this format is from a later release of cxr-tasks. Upgrade.")


def _model(entry: Value, top: Mapping[str, Value]) -> Model:
    own = entry.mapping(("name", *_SHARED_KEYS))
    given = {**top, **own}
    if missing := [key for key in ("name", "backend", "tasks") if key not in given]:
        raise entry.fault(f"this model has no {missing[0]}.")
    if not _NAME.fullmatch(own["name"].text()):
        raise own["name"].fault(
            "a name becomes a folder, so it takes up to 80 of a-z, A-Z, 0-9, ., _, + and -. The "
            "model's repository goes in args, as pretrained."
        )
    fields: dict[str, Any] = {"python": Path(sys.executable)}
    fields |= {key: reader(given[key]) for key, reader in _FIELDS.items() if key in given}
    args, env, generation, metadata = ({**read(top), **read(own)} for read in _TABLES)
    if weights := DEFAULT_WEIGHTS.get(fields["backend"]):
        args.setdefault("pretrained", weights)
    settings.check_together(metadata, given)
    ours, theirs = listing.tasks_in(
        given["tasks"], generation, has_own_tasks="include_path" in given
    )
    return Model(
        name=own["name"].text(),
        where=entry.where,
        tasks=ours,
        host_tasks=theirs,
        args=args,
        env=env,
        generation=generation,
        metadata=metadata,
        **fields,
    )


def _backend(value: Value) -> str:
    if value.text() == "cxr":
        raise value.fault("name the back end itself, such as vllm-vlm. A sweep wraps it in cxr.")
    return value.text()


def _python(value: Value) -> Path:
    path = value.path()
    if not re.fullmatch(r"python[\d.]*t?", path.name):
        return path / "bin" / "python"  # so no other program can be named
    return path


def _batch_size(value: Value) -> str:
    is_auto = re.fullmatch(r"auto(:\d+)?", value.written())
    return value.written() if is_auto else str(value.count("a whole number, or auto"))


def _system_prompt(value: Value) -> str | None:
    if "<image>" in value.written():
        raise value.fault("system_prompt holds <image>, which would be taken for one. Remove it.")
    return value.text() if value.written() else None


def _folder(value: Value) -> Path:
    if not value.path().is_dir():
        raise value.fault(f"{value.name} is {value.path()}, which is not a folder.")
    return value.path()


_FIELDS: dict[str, Callable[[Value], Any]] = {
    "backend": _backend,
    "batch_size": _batch_size,
    "device": Value.text,
    "chat_template": Value.switch,
    "system_prompt": _system_prompt,
    "include_path": _folder,
    "python": _python,
    "ranks": Value.count,
}
# A model adds to the sweep's entries in these, where its other keys replace the sweep's.
_TABLES = (settings.args, settings.env, settings.generation, settings.metadata)
_SHARED_KEYS = ("tasks", *_FIELDS, *settings.KEYS)
