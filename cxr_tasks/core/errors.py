"""The error that a user can cure, and the helpers that word it."""

import difflib
from collections.abc import Iterable, Sequence


class SetupError(Exception):
    """A mistake in the data, options or installation. The message names the place and the cure."""


def some_of(names: Sequence[object], shown: int = 5) -> str:
    """List the first few of `names`, and count the rest."""
    listed = ", ".join(str(name) for name in names[:shown])
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown:,} more"


def suggestion(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """Write a sentence that offers the nearest known name, or nothing when none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=likeness)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""
