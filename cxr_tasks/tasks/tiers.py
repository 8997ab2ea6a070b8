"""The tier file, which sorts a dataset's images by their quality."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path, PurePosixPath

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.columns import shown
from cxr_tasks.files.tables import index_by, read_own_table

ESTIMATED_BY = "estimated_by"  # the column that marks the files of `cxr-tasks tiers`

_ALIASES = {"image": ("dicom_id", "image_id", "id", "path"), "tier": ("quality", "level")}
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".dcm")


class Tier(StrEnum):
    STANDARD = "standard"
    MILD = "mild"
    SEVERE = "severe"
    AUXILIARY = "auxiliary"


@dataclass(frozen=True, slots=True)
class Entry:
    tier: Tier
    where: str


@dataclass(frozen=True)
class TierFile:
    path: Path
    entries: Mapping[str, Entry]  # by the image's id, file name or path, as written
    is_estimated: bool


def read(path: Path) -> TierFile:
    table = read_own_table(path, ("image", "tier"), (ESTIMATED_BY,), _ALIASES)
    entries = {}
    for image, row in index_by(table, "image").items():
        tier = row.text("tier").strip()
        if tier.lower() not in list(Tier):
            raise SetupError(
                f"{row.where}: the tier {shown(tier)} is unknown. Use one of {', '.join(Tier)}."
            )
        entries[image] = Entry(Tier(tier.lower()), row.where)
    return TierFile(path, entries, ESTIMATED_BY in table.columns)


def spellings(name: str) -> tuple[str, ...]:
    """List the image ids that a name in a tier file may stand for, the likeliest first."""
    # `cxr-tasks tiers` writes a ' before a name that a spreadsheet would run.
    plain = name.removeprefix("'").replace("\\", "/")
    path = PurePosixPath(plain)
    return name, plain, path.stem if path.suffix.lower() in _IMAGE_SUFFIXES else path.name
