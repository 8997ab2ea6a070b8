"""The keys of `--model_args` that are ours, and never reach the back end."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, StrictInt

from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.validation import InvalidValueError, validated
from cxr_tasks.runs.journal import check_writable


@dataclass(frozen=True)
class OwnArguments:
    chunk: Annotated[StrictInt, Field(ge=1)] | None = None
    journal: Path | None = None  # the folder of all models' journals
    weights_id: Annotated[str, BeforeValidator(lambda given: str(given))] | None = None
    box_tokens: StrictBool | None = None
    accept_failures: Literal["refused", "all"] | None = None
    reuse_finished: StrictBool | None = None  # the user vouches that the weights never change


def split_arguments(arguments: Mapping[str, Any]) -> tuple[OwnArguments, dict[str, Any]]:
    """Check our own arguments, and part them from the back end's."""
    rest = dict(arguments)
    own = {each.name: rest.pop(each.name) for each in fields(OwnArguments) if each.name in rest}
    own["journal"] = _journal_root(own.get("journal", True))
    try:
        return validated(OwnArguments, own), rest
    except InvalidValueError as error:
        raise SetupError(f"In --model_args, {error}.") from None


def _journal_root(journal: object) -> Path | None:
    if journal is False or journal is None:
        return None
    if journal == "":  # an unset shell variable, most likely
        raise SetupError("journal= is empty. Name a folder, or set journal=false.")
    root = paths.home() / "journal" if journal is True else Path(str(journal)).expanduser()
    check_writable(root)
    return root.absolute()
