"""The tables of a sweep file: a back end's arguments, variables, decoding and options."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cxr_tasks.answers import boxes
from cxr_tasks.core.options import Options
from cxr_tasks.core.secrets import secrets_in
from cxr_tasks.judges.factory import judge_from
from cxr_tasks.metrics import catalogue
from cxr_tasks.sweeps.nodes import Value
from cxr_tasks.tasks import prompts

Keys = Mapping[str, Value]

_SHORT_OPTIONS = ("metrics", "limit", "manifest", "boxes", "prompts")
KEYS = ("args", "env", "generation", "max_tokens", "options", *_SHORT_OPTIONS)
REFERENCE = re.compile(r"\$(\w+)|\$\{(\w+)\}", re.ASCII)  # to a variable of the caller's
REPOSITORY_ARGS = ("pretrained", "tokenizer", "peft", "delta", "lora_local_path")

_TEXT_ARGS = re.compile(rf"{'|'.join(REPOSITORY_ARGS)}|model|subfolder|weights_id|(\w+_)?revision")
_SET_ELSEWHERE = {
    **{key: f"the model's own key {key}" for key in ("backend", "batch_size", "device")},
    **dict.fromkeys(("journal", "cxr_records", "cxr_score_later"), "output"),
    "cxr_shard": "--shard",
    "cxr_control": "controls",
    "cxr_degrade": "degradations",
}
_TOKEN_LIMITS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
_RELATIVE = ("./", "../", "~/")


def args(keys: Keys) -> dict[str, Any]:
    found = {}
    for name, value in _table(keys, "args").items():
        if name.startswith("cxr_"):
            raise value.fault(f"{name} belongs in options.")
        _check_place(name, value)
        given = value.text() if _TEXT_ARGS.fullmatch(name) else value.plain()
        if name == "chunk":
            given = value.count()
        _check_no_secret(name, given, value)
        if isinstance(given, str) and (
            given.startswith(_RELATIVE) or (name in REPOSITORY_ARGS and value.path().is_dir())
        ):
            given = str(value.path())
        found[name] = given
    return found


def env(keys: Keys) -> dict[str, str]:
    found = {}
    for name, value in _table(keys, "env").items():
        text = value.written()
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise value.fault("a variable's name takes letters, digits and _, then a colon.")
        if re.fullmatch("CXR_(HOME|WEIGHTS|DATA.*|JUDGE_KEY)", name):
            raise value.fault(f"scoring needs {name} too. Set it in your shell instead.")
        if not REFERENCE.fullmatch(text):
            _check_no_secret(name, text, value)
            if "$" in text:
                raise value.fault(f"{name} can be a text or one $VARIABLE, but not a mixture.")
        found[name] = str(value.path()) if text.startswith(_RELATIVE) else text
    return found


def generation(keys: Keys) -> dict[str, Any]:
    table = _table(keys, "generation")
    if limit := next((table[name] for name in _TOKEN_LIMITS if name in table), None):
        raise limit.fault("the token limit is the key max_tokens, beside generation.")
    found = {name: value.plain() for name, value in table.items()}
    for name, value in table.items():
        _check_no_secret(name, found[name], value)
    return found | ({"max_gen_toks": keys["max_tokens"].count()} if "max_tokens" in keys else {})


def metadata(keys: Keys) -> dict[str, Any]:
    values = {f"cxr_{name}": keys[name] for name in _SHORT_OPTIONS if name in keys}
    for name, value in _table(keys, "options").items():
        option = f"cxr_{name.removeprefix('cxr_')}"
        _check_place(option, value)
        if values.setdefault(option, value) is not value:
            raise value.fault(f"{name} is given twice, also on line {values[option].line}.")
    return {option: _option(option, value) for option, value in values.items()}


def check_together(its_metadata: Mapping[str, Any], keys: Keys) -> None:
    """The options that depend on one another, once the sweep's and the model's are joined."""
    options = Options.from_metadata(its_metadata)
    if options.boxes:
        with (keys.get("boxes") or keys["options"]).blamed():
            boxes.choose(options.boxes, "", options.box_dialects)
    if "options" in keys:
        with keys["options"].blamed():
            judge_from(options, lazy=True)


def _option(option: str, value: Value) -> Any:
    if option == "cxr_metrics":
        for item in value.items():
            name = item.text()
            with item.blamed():
                catalogue.find([name])
    given = value.plain()
    with value.blamed():
        read = getattr(Options.from_metadata({option: given}), option.removeprefix("cxr_"))
    if not isinstance(read, Path):
        return read if isinstance(read, int) else given  # "20" and 20 must give one key
    path = value.path()
    if not path.exists():
        raise value.fault(f"there is no {path}. A relative path starts at the sweep file.")
    if option == "cxr_prompts":
        with value.blamed():
            prompts.wordings(["findings"], path)
    return str(path)


def _table(keys: Keys, name: str) -> dict[str, Value]:
    return keys[name].mapping() if name in keys else {}


def _check_place(name: str, value: Value) -> None:
    if name in _SET_ELSEWHERE:
        raise value.fault(f"in a sweep, {value.name} follows from {_SET_ELSEWHERE[name]}.")


def _check_no_secret(name: str, given: Any, value: Value) -> None:
    """The host writes its arguments into logs and results, and a sweep file gets shared."""
    if any(secrets_in({name: given})):
        raise value.fault(
            f"{name} holds a secret, which logs and results would repeat. Keep it in a variable, "
            "such as HF_TOKEN or OPENAI_API_KEY. For one model: env: {OPENAI_API_KEY: $MY_KEY}."
        )
