"""The keys of `--model_args` that are ours, and never reach the back end."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import ACCEPTED_FAILURES
from cxr_tasks.harness.models.journal import check_writable


@dataclass(frozen=True)
class OwnArguments:
    chunk: int | None = None
    journal: Path | None = None  # the folder of all models' journals
    weights_id: str | None = None
    box_tokens: bool | None = None
    accept_failures: str | None = None
    reuse_finished: bool = False  # the user vouches that a server's weights never change


def split(arguments: Mapping[str, Any]) -> tuple[OwnArguments, dict[str, Any]]:
    """Check our own arguments, and part them from the back end's."""
    rest = dict(arguments)
    own = {each.name: rest.pop(each.name) for each in fields(OwnArguments) if each.name in rest}
    if (accepted := own.get("accept_failures")) not in (None, *ACCEPTED_FAILURES):
        raise SetupError(f"accept_failures must be refused or all, not {accepted!r}.")
    if (chunk := own.get("chunk")) is not None and (type(chunk) is not int or chunk < 1):
        raise SetupError(f"chunk must be a whole number from 1 up, not {chunk!r}.")
    for name in ("box_tokens", "reuse_finished"):
        if not isinstance(own.get(name), bool | None):
            raise SetupError(f"{name} must be true or false, not {own[name]!r}.")
    if own.get("weights_id") is not None:
        own["weights_id"] = str(own["weights_id"])
    own["journal"] = _journal_root(own.get("journal", True))
    return OwnArguments(**own), rest


def _journal_root(journal: object) -> Path | None:
    if journal is False or journal is None:
        return None
    if journal == "":  # an unset shell variable, most likely
        raise SetupError("journal= is empty. Name a folder, or set journal=false.")
    root = paths.home() / "journal" if journal is True else Path(str(journal)).expanduser()
    check_writable(root)
    return root.absolute()
