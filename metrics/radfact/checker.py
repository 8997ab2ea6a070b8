"""The two things that RadFact asks of a judge of any kind."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from cxr_tasks.metrics.core import Runtime


class Claim(NamedTuple):
    phrase: str
    premises: tuple[str, ...]  # the distinct phrases of the other report; at least one


class Verdict(NamedTuple):
    entailed: bool
    evidence: tuple[int, ...] = ()  # places among the premises
    cut: bool = False  # the judge saw only a part of the text


class Checker(Hashable, Protocol):
    """Splits reports into phrases and judges claims. None is a failure that the user accepts."""

    def prepare(self, runtime: Runtime) -> str: ...

    def split(self, reports: Sequence[str], runtime: Runtime) -> list[list[str] | None]: ...

    def verify(self, claims: Sequence[Claim], runtime: Runtime) -> list[Verdict | None]: ...
