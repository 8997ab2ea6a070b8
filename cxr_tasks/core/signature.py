"""Every setting that moves a score, in three parts."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

_PART = r"\(([^|:]*:.*?)\)"
_TEXT = re.compile(
    rf"(?:benchmark{_PART})?(?:(?:^| )condition{_PART})?(?:(?:^| )adapter{_PART})?", re.DOTALL
)


@dataclass(frozen=True)
class Signature:
    """The settings of a run or a score. It is a line of text only where it is shown or stored."""

    benchmark: Mapping[str, str] = field(default_factory=dict)  # must match for runs to be ranked
    condition: Mapping[str, str] = field(default_factory=dict)  # runs that differ are paired
    adapter: Mapping[str, str] = field(default_factory=dict)  # may differ between models

    def with_benchmark(self, **settings: str) -> Signature:
        return replace(self, benchmark={**self.benchmark, **settings})

    def with_condition(self, **settings: str) -> Signature:
        return replace(self, condition={**self.condition, **settings})

    def with_adapter(self, **settings: str) -> Signature:
        return replace(self, adapter={**self.adapter, **settings})

    def __str__(self) -> str:
        return " ".join(
            f"{part}({'|'.join(f'{key}:{value}' for key, value in sorted(settings.items()))})"
            for part, settings in vars(self).items()
            if settings
        )

    @classmethod
    def parse(cls, text: str) -> Signature:
        """Read what `str` wrote, as a stored score holds it. Raise ValueError for other text."""
        found = _TEXT.fullmatch(text)
        if found and str(signature := cls(*map(_settings_in, found.groups("")))) == text:
            return signature
        raise ValueError("must be a signature")


def _settings_in(text: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    last = None
    for piece in text.split("|") if text else ():
        key, colon, value = piece.partition(":")
        if last is None or (colon and key > last):
            settings[key], last = value, key
        else:  # the keys are written in order, so this bar is part of a value
            settings[last] += f"|{piece}"
    return settings


def digest(value: object, length: int = 12, default: Callable[[Any], object] | None = None) -> str:
    """Hash anything that JSON can hold, or that `default` turns into such, alike on any machine."""
    text = json.dumps(value, sort_keys=True, default=default)
    return hashlib.sha256(text.encode()).hexdigest()[:length]
