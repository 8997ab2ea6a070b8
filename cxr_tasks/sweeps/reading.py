"""From a sweep file to a Sweep. Every mistake is named with its line, and no model is loaded."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from cxr_tasks.core.validation import Must, Switch
from cxr_tasks.files.yaml_text import Located, read_settings
from cxr_tasks.runs.identity import DEFAULT_WEIGHTS
from cxr_tasks.sweeps import listing, settings, values
from cxr_tasks.sweeps.sweep import Model, Sweep
from cxr_tasks.sweeps.values import Count, RelativePath, Text
from cxr_tasks.tasks import definitions, registry

FORMAT = 1


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.+-]{0,79}", name, re.ASCII):
        raise ValueError(
            "becomes a folder, so it takes up to 80 of a-z, A-Z, 0-9, ., _, + and -. The model's "
            "repository goes in args, as pretrained"
        )
    return name


def _backend(name: str) -> str:
    if name == "cxr":
        raise ValueError("must name the back end itself, such as vllm-vlm. A sweep wraps it in cxr")
    return name


def _without_marker(prompt: str | None) -> str | None:
    if "<image>" in (prompt or ""):
        raise ValueError("holds <image>, which would be taken for one. Remove it")
    return prompt


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError(f"is {path}, which is not a folder")
    return path


def _python(path: Path) -> Path:
    """Take any other name for an environment's folder, so that no other program can be named."""
    return path if re.fullmatch(r"python[\d.]*t?", path.name) else path / "bin" / "python"


# The keys that become fields of a Model, with their types.
_FIELDS: dict[str, Any] = {
    "backend": Annotated[Text, AfterValidator(_backend)],
    "batch_size": Annotated[
        str, Must("a whole number, or auto", pattern=r"^(auto(:\d+)?|[1-9]\d*)$")
    ],
    "device": Text,
    "chat_template": Switch,
    "system_prompt": Annotated[
        Text | None, BeforeValidator(lambda it: it or None), AfterValidator(_without_marker)
    ],
    "include_path": Annotated[RelativePath, AfterValidator(_folder)],
    "python": Annotated[RelativePath, AfterValidator(_python)],
    "ranks": Count,
}
_NAME = Annotated[Text, AfterValidator(_folder_name)]
# A model adds to the sweep's entries in these, where its other keys replace the sweep's.
_TABLES = (settings.args, settings.env, settings.generation, settings.metadata)
SHARED_KEYS = ("tasks", *_FIELDS, *settings.KEYS)


def read(file: Path) -> Sweep:
    """Read and check a sweep file. Its models also see the folders of --include_path."""
    root = read_settings(file, FORMAT, values.CONSTRUCTORS)
    top = root.mapping(("format", "output", "models", *listing.CONDITIONS, *SHARED_KEYS))
    if "models" not in top or not top["models"].content:
        raise root.at("models").fault("a sweep needs a list of models.")
    models: dict[str, Model] = {}
    folders = list(definitions.included)
    registry.include(folders, warn=False)
    try:
        for entry in top["models"].listed():
            model = _model(replace(entry, name="a model"), top, folders)
            # Some file systems would give Qwen and qwen one folder.
            if (first := models.setdefault(model.name.lower(), model)) is not model:
                line = first.where.rpartition(" ")[2]
                raise entry.fault(
                    f"the model on line {line} is named {first.name} too. Rename one."
                )
    finally:
        definitions.include(folders)
    output = file.absolute().with_suffix(".results")
    if "output" in top:
        output = top["output"].checked(RelativePath)
    every_task = [listed.task for model in models.values() for listed in model.tasks]
    return Sweep(output, list(models.values()), listing.conditions(top, every_task))


def _model(entry: Located, top: Mapping[str, Located], folders: Sequence[Path]) -> Model:
    own = entry.mapping(("name", *SHARED_KEYS))
    given = {**top, **own}
    if missing := [key for key in ("name", "backend", "tasks") if key not in given]:
        raise entry.fault(f"this model has no {missing[0]}.")
    name = own["name"].checked(_NAME)
    fields = {key: given[key].checked(kind) for key, kind in _FIELDS.items() if key in given}
    if folder := fields.pop("include_path", None):
        folders = [*folders, folder]
    if folders != definitions.included:
        registry.include(folders, warn=False)
    args, env, generation, metadata = ({**read(top), **read(own)} for read in _TABLES)
    if weights := DEFAULT_WEIGHTS.get(fields["backend"]):
        args.setdefault("pretrained", weights)
    settings.check_together(metadata, given)
    ours, others = listing.tasks_in(given["tasks"], generation, metadata)
    return Model(
        name=name,
        where=entry.where,
        tasks=ours,
        other_tasks=others,
        metadata=metadata,
        python=fields.pop("python", Path(sys.executable)),
        args=args,
        generation=generation,
        env=env,
        include_paths=folders,
        **fields,
    )
