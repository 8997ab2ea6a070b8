"""Who is in each of two sets of samples, since sicker patients tend to have worse images."""

import statistics
from collections.abc import Sequence

from cxr_tasks.metrics.core import Pair
from cxr_tasks.metrics.languages import ENGLISH, why_unreadable
from cxr_tasks.privacy.small_groups import suppressed
from cxr_tasks.text.labeller import label_report
from cxr_tasks.text.labels import FINDINGS, Label


def case_mix(
    first: Sequence[Pair], second: Sequence[Pair], least_patients: int
) -> dict[str, tuple[float | None, float | None]]:
    """Each trait that either set shows. A share is of the samples for which the trait is known."""
    one, other = _traits(first, least_patients), _traits(second, least_patients)
    return {trait: (one[trait], other[trait]) for trait in one if one[trait] or other[trait]}


def are_english_reports(pairs: Sequence[Pair]) -> bool:
    """The rule labeller would read any other reference as normal."""
    if any(pair.reference_names is not None or pair.facts.topic for pair in pairs):
        return False
    return not why_unreadable([pair.reference for pair in pairs], ENGLISH)


def _traits(pairs: Sequence[Pair], least: int) -> dict[str, float | None]:
    def share(values: Sequence[str | None], wanted: str) -> float | None:
        """None if the trait has a tiny group, whose size the share would give away."""
        groups: dict[str, list[Pair]] = {}
        for pair, value in zip(pairs, values, strict=True):
            groups.setdefault(value or "", []).append(pair)
        known = [value == wanted for value in values if value]
        return statistics.fmean(known) if known and not suppressed(groups, least) else None

    ages = [(pair, age) for pair in pairs if (age := pair.facts.age_years) is not None]
    has_ages = _patients([pair for pair, _ in ages]) >= least
    labels = [label_report(pair.reference) for pair in pairs] if are_english_reports(pairs) else []
    return {
        "samples": len(pairs),
        "patients": _patients(pairs),
        "median age": statistics.median(age for _, age in ages) if has_ages else None,
        "female": share([pair.facts.sex for pair in pairs], "F"),
        "AP": share([pair.facts.projection for pair in pairs], "AP"),
    } | {
        f"{finding} (by rules)": share(
            ["yes" if each[place] is Label.POSITIVE else "no" for each in labels], "yes"
        )
        if labels
        else None
        for place, finding in enumerate(FINDINGS)
    }


def _patients(pairs: Sequence[Pair]) -> int:
    return len({pair.patient or pair.id for pair in pairs})
