"""The tables of a sweep file: a back end's arguments, variables, decoding and options."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cxr_tasks.answers import boxes
from cxr_tasks.core.options import Options
from cxr_tasks.core.secrets import secrets_in
from cxr_tasks.files.yaml_text import Located
from cxr_tasks.judges.factory import judge_from
from cxr_tasks.metrics import catalogue
from cxr_tasks.sweeps.processes import REFERENCE
from cxr_tasks.sweeps.values import Count, RelativePath, Text, Written, items, plain
from cxr_tasks.tasks.registry import check_decoding

Keys = Mapping[str, Located]

_SHORT_OPTIONS = ("metrics", "limit", "manifest", "boxes", "prompts")
KEYS = ("args", "env", "generation", "max_tokens", "options", *_SHORT_OPTIONS)
REPOSITORY_ARGS = ("pretrained", "tokenizer", "peft", "delta", "lora_local_path")
TOKEN_LIMIT_ALIASES = ("max_new_tokens", "max_tokens", "max_completion_tokens")

_TEXT_ARGS = re.compile(rf"{'|'.join(REPOSITORY_ARGS)}|model|subfolder|weights_id|(\w+_)?revision")
_SET_ELSEWHERE = {
    **{key: f"the model's own key {key}" for key in ("backend", "batch_size", "device")},
    **dict.fromkeys(("journal", "cxr_records", "cxr_score_later"), "output"),
    "cxr_shard": "--shard",
    "cxr_control": "controls",
    "cxr_degrade": "degradations",
}
_RELATIVE = ("./", "../", "~/")


def args(keys: Keys) -> dict[str, Any]:
    """Read `args`, which become --model_args, and make their paths absolute."""
    found = {}
    for name, entry in _table(keys, "args").items():
        if name.startswith("cxr_"):
            raise entry.fault(f"{name} belongs in options.")
        _check_place(name, entry)
        if name == "chunk":
            value = entry.checked(Count)
        else:
            value = entry.checked(Text) if _TEXT_ARGS.fullmatch(name) else plain(entry)
        _check_no_secret(value, entry)
        is_folder = name in REPOSITORY_ARGS and entry.checked(RelativePath).is_dir()
        if is_folder or str(value).startswith(_RELATIVE):
            value = str(entry.checked(RelativePath))
        found[name] = value
    return found


def env(keys: Keys) -> dict[str, str]:
    """Read `env`. A `$NAME` stays as it is, so that no secret is stored or printed."""
    found = {}
    for name, entry in _table(keys, "env").items():
        text = entry.checked(Written)
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise entry.fault("a variable's name takes letters, digits and _, then a colon.")
        if re.fullmatch("CXR_(HOME|WEIGHTS|DATA.*|JUDGE_KEY)", name):
            raise entry.fault(f"scoring needs {name} too. Set it in your shell instead.")
        if not REFERENCE.fullmatch(text):
            _check_no_secret(text, entry)
            if "$" in text:
                raise entry.fault(f"{name} can be a text or one $VARIABLE, but not a mixture.")
        found[name] = str(entry.checked(RelativePath)) if text.startswith(_RELATIVE) else text
    return found


def generation(keys: Keys) -> dict[str, Any]:
    """Read `generation` and `max_tokens`, which become --gen_kwargs."""
    found = {}
    for name, entry in _table(keys, "generation").items():
        if name in ("max_gen_toks", *TOKEN_LIMIT_ALIASES):
            raise entry.fault("the token limit is the key max_tokens, beside generation.")
        found[name] = plain(entry)
        _check_no_secret(found[name], entry)
        with entry.blamed():
            check_decoding({name: found[name]})
    if "max_tokens" in keys:
        found["max_gen_toks"] = keys["max_tokens"].checked(Count)
    return found


def metadata(keys: Keys) -> dict[str, Any]:
    """Read `options` and the keys that stand for one, which become --metadata."""
    entries = {f"cxr_{name}": keys[name] for name in _SHORT_OPTIONS if name in keys}
    for name, entry in _table(keys, "options").items():
        option = f"cxr_{name.removeprefix('cxr_')}"
        _check_place(option, entry)
        if entries.setdefault(option, entry) is not entry:
            raise entry.fault(f"{name} is given twice, also on line {entries[option].line}.")
    return {option: _option(option, entry) for option, entry in entries.items()}


def check_together(joined: Mapping[str, Any], keys: Keys) -> None:
    """Check the options that depend on one another, once the sweep's and a model's are joined."""
    options = Options.from_metadata(joined)
    if options.boxes:
        with (keys.get("boxes") or keys["options"]).blamed():
            boxes.choose(options.boxes, "", options.box_dialects)
    if "options" in keys:
        with keys["options"].blamed():
            judge_from(options, lazy=True)


def _option(option: str, entry: Located) -> Any:
    if option == "cxr_metrics":
        for item in items(entry):
            name = item.checked(Text)
            with item.blamed():
                catalogue.find([name])
    given = plain(entry)
    with entry.blamed():
        read = getattr(Options.from_metadata({option: given}), option.removeprefix("cxr_"))
    if not isinstance(read, Path):
        return read if isinstance(read, int) else given  # "20" and 20 must give one key
    path = entry.checked(RelativePath)
    if not path.exists():
        raise entry.fault(f"there is no {path}. A relative path starts at the sweep file.")
    return str(path)


def _table(keys: Keys, name: str) -> dict[str, Located]:
    return keys[name].mapping() if name in keys else {}


def _check_place(name: str, entry: Located) -> None:
    if name in _SET_ELSEWHERE:
        raise entry.fault(f"in a sweep, {entry.name} follows from {_SET_ELSEWHERE[name]}.")


def _check_no_secret(value: object, entry: Located) -> None:
    """lm-eval writes its arguments into logs and results, and a sweep file gets shared."""
    if any(secrets_in({entry.name: value})):
        raise entry.fault(
            f"{entry.name} holds a secret, which logs and results would repeat. Keep it in a "
            "variable, such as HF_TOKEN or OPENAI_API_KEY. For one model: env: {OPENAI_API_KEY: "
            "$MY_KEY}."
        )
