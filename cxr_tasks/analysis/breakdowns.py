"""Where a score comes from: each finding, and each kind of patient and image."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from cxr_tasks.analysis.results import PerFinding, Row, Subgroup
from cxr_tasks.analysis.significance import bootstraps
from cxr_tasks.answers import PARSERS
from cxr_tasks.core.records import Kind
from cxr_tasks.core.vocabulary import NO_FINDING
from cxr_tasks.metrics.core import Metric, Pair
from cxr_tasks.metrics.intervals import Estimate, Patients
from cxr_tasks.metrics.languages import ENGLISH, why_unreadable
from cxr_tasks.privacy.small_groups import suppressed
from cxr_tasks.text.labeller import label_report
from cxr_tasks.text.labels import FINDINGS, Label

_COUNTS = ("support", "n", "predicted")
BY_RULES = "study (by rules)"
NORMALITY = {True: "normal", False: "abnormal", None: None}
_AGE_BANDS = {"under 40": 40, "40 to 59": 60, "60 to 79": 80, "80 and over": float("inf")}
_ORDER = [*_AGE_BANDS, "female", "male", "PA", "AP", "normal", "abnormal", "prior", "none"]
_UNKNOWN = "unknown"

Key = TypeVar("Key")
Item = TypeVar("Item")


def per_finding(rows: Sequence[Row], metrics: Sequence[Metric]) -> list[PerFinding]:
    """Make each metric's table of findings, unless it adds nothing, as micro to macro."""
    tables: list[PerFinding] = []
    for metric in metrics:
        scores = {row.label: row.scores.get(metric.name) for row in rows}
        found = {label: its.per_label for label, its in scores.items() if its and its.per_label}
        first = next(iter(found.values()), {})
        keys = list(dict.fromkeys(key for its in first.values() for key in its))
        candidates = (*metric.name.split("_"), "value", *keys)
        measure = next((it for it in candidates if it in keys and it not in _COUNTS), None)
        if not (measure and ("support" in keys or "n" in keys)):
            continue
        table = PerFinding(
            metric.name,
            metric.name if measure == "value" else measure,
            {name: int(its.get("support") or its.get("n") or 0) for name, its in first.items()},
            {label: {name: its[name].get(measure) for name in its} for label, its in found.items()},
        )
        if not any(_holds(earlier, table) for earlier in tables):
            tables.append(table)
    return tables


def _holds(whole: PerFinding, part: PerFinding) -> bool:
    return part.cases.items() <= whole.cases.items() and all(
        values.items() <= whole.values.get(label, {}).items()
        for label, values in part.values.items()
    )


def subgroups(
    rows: Sequence[Row], metrics: Sequence[Metric], resamples: int, least: int
) -> Iterator[Subgroup]:
    """Score the runs on each group, but for those that tell of under `least` patients."""
    pairs, runs = rows[0].measured.pairs, {row.label: row.measured for row in rows}
    sums = [metric for metric in metrics if metric.has_interval]  # the others need the whole set

    def scored(trait: str, name: str, places: list[int]) -> Subgroup:
        patients = Patients([pairs[place] for place in places])
        scores: dict[str, dict[str, Estimate]] = {label: {} for label in runs}
        found = bootstraps(sums, runs, patients, resamples, lambda _, values: values[places])
        for metric, bootstrap in found:
            for label, estimate in bootstrap.estimates(metric).items():
                scores[label][metric.name] = estimate
        return Subgroup(trait, name, len(places), patients.count, scores)

    for trait, names in _traits(pairs, rows[0].run.parser).items():
        known = [name or _UNKNOWN for name in names]
        if len(groups := grouped_by(known, range(len(pairs)))) > 1:
            order = sorted(groups, key=_rank)
            hidden = suppressed({name: [pairs[at] for at in groups[name]] for name in order}, least)
            for name in order:
                yield Subgroup(trait, name) if name in hidden else scored(trait, name, groups[name])


def _traits(pairs: Sequence[Pair], parser: str) -> dict[str, Sequence[str | None]]:
    """By trait, the group of each pair, if it is known."""
    facts = [pair.facts for pair in pairs]
    traits: dict[str, Sequence[str | None]] = {
        "sex": [{"F": "female", "M": "male"}.get(each.sex) for each in facts],
        "age": [_age_band(each.age_years) for each in facts],
        "view": [each.projection for each in facts],
        "prior": [{True: "prior", False: "none", None: None}[each.has_prior] for each in facts],
        "study": [NORMALITY[each.is_normal] for each in facts],
    }
    are_reports = Kind.TEXT in PARSERS[parser].kinds
    if are_reports and not any(traits["study"]) and are_english_reports(pairs):
        normal = (NO_FINDING in findings_in(it) if it.reference.strip() else None for it in pairs)
        traits[BY_RULES] = [NORMALITY[each] for each in normal]
    return traits


def grouped_by(keys: Iterable[Key], items: Iterable[Item]) -> dict[Key, list[Item]]:
    """Gather the items, each under the key at its place."""
    groups: dict[Key, list[Item]] = {}
    for key, item in zip(keys, items, strict=True):
        groups.setdefault(key, []).append(item)
    return groups


def are_english_reports(pairs: Sequence[Pair]) -> bool:
    """Tell whether the rule labeller can read the references. It calls any others normal."""
    if any(pair.reference_names is not None or pair.facts.topic for pair in pairs):
        return False
    return not why_unreadable([pair.reference for pair in pairs], ENGLISH)


def findings_in(pair: Pair) -> set[str]:
    """Return the findings that the rule labeller reads as present in the reference."""
    labels = zip(FINDINGS, label_report(pair.reference), strict=True)
    return {name for name, label in labels if label is Label.POSITIVE}


def _age_band(years: int | None) -> str | None:
    return None if years is None else next(name for name, end in _AGE_BANDS.items() if years < end)


def _rank(name: str) -> tuple[bool, int, str]:
    return name == _UNKNOWN, _ORDER.index(name) if name in _ORDER else len(_ORDER), name
