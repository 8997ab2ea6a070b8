"""The `cxr_*` keys of `lm_eval --metadata`."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.secrets import JUDGE_KEY_VARIABLE, secrets_in

CONTROLS_VERSION = 1  # raise it whenever any question would be shown other pixels
ACCEPTED_FAILURES = ("refused", "all")

_PREFIX = "cxr_"
_NEVER_SHOWN = ("judge", "judge_args")  # a wrong value may hold a key


class Control(StrEnum):
    BLANK = "blank"
    SHUFFLED = "shuffled"

    @property
    def identity(self) -> str:
        return f"{self.value}.{CONTROLS_VERSION}"


def control_named(text: str | None) -> Control | None:
    word = (text or "none").strip().lower()
    if word == "none":
        return None
    if word not in list(Control):
        known = [control.value for control in Control]
        raise SetupError(
            f"There is no control named {text!r}.{suggestion(word, known)} "
            f"cxr_control is {', '.join(known)} or none."
        )
    return Control(word)


@dataclass(frozen=True)
class Options:
    metrics: tuple[str, ...] | None = None  # None: the task's own
    manifest: Path | None = None
    references: Path | None = None
    tiers: Path | None = None
    prompts: Path | None = None
    boxes: str | None = None  # a dialect; None: that of the model's name
    box_dialects: Path | None = None
    degrade: str | None = None
    control: str | None = None
    limit: int | None = None
    shard: tuple[int, int] | None = None  # its number, from 0, and how many there are
    records: Path | None = None  # None: a folder in CXR_HOME
    score_later: bool = False
    allow_public: tuple[str, ...] = ()  # the hosts and services that may get restricted data
    skip_bad_images: bool = False
    accept_failures: str | None = None  # one of ACCEPTED_FAILURES
    image_max_side: int = 1024
    device: str | None = None
    judge: str | None = None  # a server's base URL, or the name of an lm-eval back end
    judge_model: str | None = None
    judge_args: Mapping[str, Any] = field(default_factory=dict, hash=False)
    judge_concurrency: int = 8
    judge_timeout: float = 120

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, object], *, strict: bool = False) -> Options:
        """Unless `strict`, other keys are passed over, never shown: the host mixes in tokens."""
        values = {}
        known = [_PREFIX + name for name in _READERS]
        for key, value in metadata.items():
            if not (strict or str(key).lower().replace("-", "_").startswith(_PREFIX)):
                continue
            if key not in known:
                cure = suggestion(str(key), known) or f" The options are {', '.join(known)}."
                raise SetupError(f"There is no option {key}.{cure}")
            if value is None:  # null in JSON, and what lm_eval makes of the word none
                continue
            name = key.removeprefix(_PREFIX)
            try:
                values[name] = _READERS[name](value)
            except ValueError as error:
                given = "" if name in _NEVER_SHOWN else f", not {value!r}"
                raise SetupError(f"The option {key} must be {error}{given}.") from None
        return cls(**values)


def _names(value: object) -> tuple[str, ...]:
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not any(str(item).strip() for item in items):
        raise ValueError("a list of names, or names separated by commas")
    return tuple(filter(None, (str(item).strip() for item in items)))


def _text(value: object) -> str:
    """lm_eval makes a number of a text that holds only digits."""
    if not (isinstance(value, str | Path) or type(value) is int) or not str(value).strip():
        raise ValueError("a text")
    return str(value).strip()


def _path(value: object) -> Path:
    with suppress(ValueError, RuntimeError):  # the second: ~ names no user
        if "\0" not in (text := _text(value)):
            return Path(text).expanduser().absolute()
    raise ValueError("a path")


def _switch(value: object) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError("true or false")
    return word in ("true", "yes", "1")


def _accepted(value: object) -> str:
    if value not in ACCEPTED_FAILURES:
        raise ValueError(" or ".join(ACCEPTED_FAILURES))
    return str(value)


def _whole(least: int, most: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        if (
            not re.fullmatch(r"\d{1,10}", text := str(value).strip())
            or not least <= int(text) <= most
        ):
            raise ValueError(f"a whole number from {least} to {most:,}")
        return int(text)

    return read


def _shard(value: object) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d{1,6})/(\d{1,6})", str(value).strip())
    if not parts or int(parts[1]) >= int(parts[2]):
        raise ValueError("a shard's number from 0, a slash and the number of shards, such as 0/3")
    return int(parts[1]), int(parts[2])


def _seconds(value: object) -> float:
    with suppress(ValueError):
        if 0 < float(str(value)) <= 86400:
            return float(str(value))
    raise ValueError("a number of seconds, above 0 and at most 86400")


def _judge(value: object) -> str:
    """The host writes options into its results, so none may hold a key."""
    text = _text(value)
    if text.replace("-", "_").isidentifier():
        return text
    with suppress(ValueError):
        url = urlsplit(text)
        plain = "@" not in text and parse_qs(url.query, True).keys() <= {"api-version"}
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and plain:
            return text
    raise ValueError(
        "an lm-eval back end, such as hf, or an address such as http://localhost:8000/v1, with "
        f"no password and no query but api-version (the key goes in {JUDGE_KEY_VARIABLE})"
    )


def _arguments(value: object) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = _literal(value)
    elif isinstance(value, str):
        items = [item.partition("=") for item in value.split(",") if item.strip()]
        if all(sign for _, sign, _ in items):
            value = {name.strip(): _literal(text.strip()) for name, _, text in items}
    if not isinstance(value, Mapping):
        raise ValueError("NAME=VALUE pairs separated by commas, or a JSON object")
    if any(secrets_in(value)):
        raise ValueError(f"free of keys: put them in the environment, such as {JUDGE_KEY_VARIABLE}")
    return dict(value)


def _literal(text: str) -> object:
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else json.loads(text)
    except (ValueError, RecursionError):
        return text


_READERS: dict[str, Callable[[object], Any]] = {
    "metrics": _names,
    **dict.fromkeys(("manifest", "references", "tiers", "prompts"), _path),
    "boxes": _text,
    "box_dialects": _path,
    "degrade": _text,
    "control": lambda value: control_named(_text(value)),
    "limit": _whole(1, 10**9),
    "shard": _shard,
    "records": _path,
    "score_later": _switch,
    "allow_public": _names,
    "skip_bad_images": _switch,
    "accept_failures": _accepted,
    "image_max_side": _whole(32, 100_000),
    "device": _text,
    "judge": _judge,
    "judge_model": _text,
    "judge_args": _arguments,
    "judge_concurrency": _whole(1, 1024),
    "judge_timeout": _seconds,
}
