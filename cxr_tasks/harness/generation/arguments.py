"""The keys of `--model_args` that are ours, and never reach the back end."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import ACCEPTED_FAILURES
from cxr_tasks.core.validation import InvalidValueError, Must, validated
from cxr_tasks.runs.journal import check_writable

_Switch = Annotated[bool, Must("true or false", strict=True)]
_ACCEPTED = Must("refused or all", test=ACCEPTED_FAILURES.__contains__)


@dataclass(frozen=True)
class OwnArguments:
    chunk: Annotated[int, Must("a whole number from 1 up", strict=True, ge=1)] | None = None
    journal: Path | None = None  # the folder of all models' journals
    weights_id: Annotated[str, Must("a text", read=str)] | None = None
    box_tokens: _Switch | None = None
    accept_failures: Annotated[str, _ACCEPTED] | None = None
    reuse_finished: _Switch | None = None  # the user vouches that the weights never change


def split_arguments(arguments: Mapping[str, Any]) -> tuple[OwnArguments, dict[str, Any]]:
    """Check our own arguments, and part them from the back end's."""
    rest = dict(arguments)
    own = {each.name: rest.pop(each.name) for each in fields(OwnArguments) if each.name in rest}
    if (journal := own.pop("journal", True)) == "":  # an unset shell variable, most likely
        raise SetupError("journal= is empty. Name a folder, or set journal=false.")
    if journal is not False and journal is not None:
        root = paths.home() / "journal" if journal is True else Path(str(journal)).expanduser()
        check_writable(root)
        own["journal"] = root.absolute()
    try:
        return validated(OwnArguments, own), rest
    except InvalidValueError as error:
        raise SetupError(f"In --model_args, {error}.") from None
