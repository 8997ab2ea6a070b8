"""What a study's labels allow a question to take as true, or as false."""

from collections.abc import Iterable, Mapping

from cxr_tasks.core.vocabulary import BROADER, broader_than, implied_by, present

# Names that readers give to the same shadow. Where one is present, the others are arguable.
_LOOK_ALIKES = (
    {"Consolidation", "Pneumonia", "Infiltration"},
    {"Edema", "Infiltration"},
    {"Nodule", "Mass"},
    {"Nodule", "Calcification"},
    {"Fibrosis", "Pleural Other"},
    {"Emphysema", "Pneumatosis"},
    {"Support Devices", "Postoperative Metal"},
)
_OPAQUE_OUTSIDE_THE_LUNG = {"Pleural Effusion"}
_SPOKEN = {"Pleural Other": "Other pleural disease"}


def spoken(name: str) -> str:
    """Word a finding's standard name for a prompt."""
    return _SPOKEN.get(name) or name.capitalize()


def in_order(names: Iterable[str]) -> list[str]:
    """Sort the names that are standard findings, and drop the others."""
    return sorted(set(names) & BROADER.keys())


def shown(labels: Mapping[str, bool]) -> frozenset[str]:
    """Find the standard findings that are labelled present."""
    return frozenset(present(labels)).intersection(BROADER)


def narrowest(names: frozenset[str]) -> frozenset[str]:
    """Leave out the names that the others imply."""
    return names - implied_by(names)


def surely_absent(labels: Mapping[str, bool]) -> frozenset[str]:
    """Find the findings that are labelled absent, and that nothing present makes arguable."""
    there = shown(labels)
    arguable = implied_by(there).union(*(group for group in _LOOK_ALIKES if group & there))
    if there & _OPAQUE_OUTSIDE_THE_LUNG:
        arguable.add("Lung Opacity")
    unexplained = narrowest(there)  # an opacity of no stated kind may be any kind
    return frozenset(
        name
        for name in in_order(labels)
        if not labels[name] and name not in arguable and unexplained.isdisjoint(broader_than(name))
    )
