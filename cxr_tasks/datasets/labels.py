"""Labels for the sets that list what a study shows, and say nothing of what it does not."""

from collections.abc import Collection, Iterable

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.vocabulary import HARDWARE, NO_FINDING, implied_by, standard_name
from cxr_tasks.files.columns import shown


def labels_from(
    coded: Iterable[str], stated: Collection[str], possible: Collection[str], *, is_normal: bool
) -> dict[str, bool]:
    """Label a study. Of the names that the set has codes for, those with no hint are absent.

    `possible` are those for which a vaguer code was given. What is broader than a stated or a
    possible finding is not absent either. Sets differ on whether a device or a worn spine is a
    finding, so No Finding is false only beside a stated disease.
    """
    open_names = implied_by((*stated, *possible)).union(possible)
    labels = {name: name in stated for name in coded if name in stated or name not in open_names}
    is_known = is_normal or not HARDWARE.issuperset(stated)
    return {NO_FINDING: is_normal, **labels} if is_known else labels


def name_among(names: Collection[str], label: str, where: str, title: str) -> str:
    """Return the standard name for a label of the set `title`, whose own are `names`."""
    name = standard_name(label)
    if name is None or name not in names:
        raise SetupError(
            f"{where}: {shown(label)} is not one of {title}'s labels. Get the publisher's file."
        )
    return name
