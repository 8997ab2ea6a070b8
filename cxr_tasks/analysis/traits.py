"""What is known of each sample's patient and study, by which samples are grouped."""

from collections.abc import Iterable, Sequence

from cxr_tasks.core.vocabulary import NO_FINDING
from cxr_tasks.metrics.core import Pair
from cxr_tasks.metrics.languages import ENGLISH, why_unreadable
from cxr_tasks.text.labeller import label_report
from cxr_tasks.text.labels import FINDINGS, Label

BY_RULES = "study (by rules)"
_AGE_BANDS = {"under 40": 40, "40 to 59": 60, "60 to 79": 80, "80 and over": float("inf")}
_ORDER = [*_AGE_BANDS, "female", "male", "PA", "AP", "normal", "abnormal", "prior", "none"]
_UNKNOWN = "unknown"


def subgroups_of(pairs: Sequence[Pair], *, are_reports: bool) -> dict[str, dict[str, list[int]]]:
    """Return the places of each group's pairs, by trait and then by group, in the order shown."""
    facts = [pair.facts for pair in pairs]
    traits: dict[str, Sequence[str | None]] = {
        "sex": [{"F": "female", "M": "male"}.get(each.sex) for each in facts],
        "age": [_age_band(each.age_years) for each in facts],
        "view": [each.projection for each in facts],
        "prior": [_either(each.has_prior, "prior", "none") for each in facts],
        "study": [_either(each.is_normal, "normal", "abnormal") for each in facts],
    }
    if are_reports and not any(traits["study"]) and are_english_reports(pairs):
        normal = (NO_FINDING in findings_in(it) if it.reference.strip() else None for it in pairs)
        traits[BY_RULES] = [_either(each, "normal", "abnormal") for each in normal]
    groups = {trait: grouped_by(it or _UNKNOWN for it in names) for trait, names in traits.items()}
    return {
        trait: {name: its[name] for name in sorted(its, key=_rank)}
        for trait, its in groups.items()
        if len(its) > 1
    }


def grouped_by(names: Iterable[str]) -> dict[str, list[int]]:
    """Return the places at which each name stands."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    return places


def are_english_reports(pairs: Sequence[Pair]) -> bool:
    """Tell whether the rule labeller can read the references. It calls any others normal."""
    if any(pair.reference_names is not None or pair.facts.topic for pair in pairs):
        return False
    return not why_unreadable([pair.reference for pair in pairs], ENGLISH)


def findings_in(pair: Pair) -> set[str]:
    """Return the findings that the rule labeller reads as present in the reference."""
    labels = zip(FINDINGS, label_report(pair.reference), strict=True)
    return {name for name, label in labels if label is Label.POSITIVE}


def _either(fact: bool | None, yes: str, no: str) -> str | None:
    return None if fact is None else yes if fact else no


def _age_band(years: int | None) -> str | None:
    return None if years is None else next(name for name, end in _AGE_BANDS.items() if years < end)


def _rank(name: str) -> tuple[bool, int, str]:
    return name == _UNKNOWN, _ORDER.index(name) if name in _ORDER else len(_ORDER), name
