"""Every setting that moves a score, in three parts."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Signature:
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


def digest(value: object, length: int = 12, default: Callable[[Any], object] | None = None) -> str:
    """A hash of anything that JSON can hold, or that `default` turns into such, on any machine."""
    text = json.dumps(value, sort_keys=True, default=default)
    return hashlib.sha256(text.encode()).hexdigest()[:length]
