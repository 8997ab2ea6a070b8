"""Where a score comes from: each finding, and each kind of patient and image."""

from collections.abc import Callable, Iterator, Sequence

from cxr_tasks.analysis.case_mix import are_english_reports
from cxr_tasks.analysis.results import PerFinding, Row, Subgroup
from cxr_tasks.analysis.significance import PairedBootstrap
from cxr_tasks.answers import PARSERS
from cxr_tasks.core.records import Kind
from cxr_tasks.metrics.bootstrap import Patients
from cxr_tasks.metrics.core import Metric, Pair
from cxr_tasks.metrics.intervals import Estimate
from cxr_tasks.privacy.small_groups import suppressed
from cxr_tasks.text.labeller import label_report
from cxr_tasks.text.labels import FINDINGS, Label

BY_RULES = "study (by rules)"
_UNKNOWN = "unknown"
_AGE_BANDS = {"under 40": 40, "40 to 59": 60, "60 to 79": 80, "80 and over": float("inf")}
_ORDER = [*_AGE_BANDS, "female", "male", "PA", "AP", "normal", "abnormal", "prior", "none"]


def per_finding(rows: Sequence[Row], metrics: Sequence[Metric]) -> list[PerFinding]:
    """A metric that adds nothing to an earlier one's table, as micro to macro, has none."""
    tables: list[PerFinding] = []
    for metric in metrics:
        scores = {row.label: row.scores.get(metric.name) for row in rows}
        found = {label: its.per_label for label, its in scores.items() if its and its.per_label}
        if not found:
            continue
        first = next(iter(found.values()))
        keys = next(iter(first.values()))
        measure = next((part for part in metric.name.split("_") if part in keys), "value")
        table = PerFinding(
            metric.name,
            metric.name if measure == "value" else measure,
            {name: int(its.get("support") or its.get("n") or 0) for name, its in first.items()},
            {label: {name: its[name][measure] for name in its} for label, its in found.items()},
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
    pairs = rows[0].measured.pairs
    for trait, name_of in _traits(pairs, rows[0].run.parser).items():
        places: dict[str, list[int]] = {}
        for place, pair in enumerate(pairs):
            places.setdefault(name_of(pair) or _UNKNOWN, []).append(place)
        if len(places) < 2:
            continue
        groups = {name: [pairs[place] for place in its] for name, its in places.items()}
        hidden = suppressed(groups, least)
        for name in sorted(groups, key=_rank):
            if name in hidden:
                yield Subgroup(trait, name, None, None, {})
            else:
                patients = Patients(groups[name])
                scores = _scores(rows, metrics, places[name], patients, resamples)
                yield Subgroup(trait, name, len(groups[name]), patients.count, scores)


def _traits(pairs: Sequence[Pair], parser: str) -> dict[str, Callable[[Pair], str | None]]:
    traits: dict[str, Callable[[Pair], str | None]] = {
        "sex": lambda pair: {"F": "female", "M": "male"}.get(pair.facts.sex),
        "age": lambda pair: _age_band(pair.facts.age_years),
        "view": lambda pair: pair.facts.projection,
        "prior": lambda pair: _either(pair.facts.has_prior, "prior", "none"),
        "study": lambda pair: _either(pair.facts.is_normal, "normal", "abnormal"),
    }
    is_unknown = all(pair.facts.is_normal is None for pair in pairs)
    if is_unknown and Kind.TEXT in PARSERS[parser].kinds and are_english_reports(pairs):
        traits[BY_RULES] = lambda pair: _either(_reads_normal(pair), "normal", "abnormal")
    return traits


def _either(fact: bool | None, yes: str, no: str) -> str | None:
    return None if fact is None else yes if fact else no


def _age_band(years: int | None) -> str | None:
    return None if years is None else next(name for name, end in _AGE_BANDS.items() if years < end)


def _reads_normal(pair: Pair) -> bool | None:
    if not pair.reference.strip():
        return None
    return label_report(pair.reference)[FINDINGS.index("No Finding")] is Label.POSITIVE


def _rank(name: str) -> tuple[bool, int, str]:
    return name == _UNKNOWN, _ORDER.index(name) if name in _ORDER else len(_ORDER), name


def _scores(
    rows: Sequence[Row],
    metrics: Sequence[Metric],
    places: list[int],
    patients: Patients,
    resamples: int,
) -> dict[str, dict[str, Estimate]]:
    scores: dict[str, dict[str, Estimate]] = {row.label: {} for row in rows}
    sums = [metric for metric in metrics if metric.has_interval]  # the others need the whole set
    for scorer in dict.fromkeys(metric.scorer for metric in sums):
        blocks = {
            row.label: row.measured.rows[scorer].values[places]
            for row in rows
            if scorer in row.measured.rows
        }
        bootstrap = PairedBootstrap(patients, blocks, resamples)
        for metric in (each for each in sums if each.scorer == scorer):
            for label, estimate in bootstrap.estimates(metric).items():
                scores[label][metric.name] = estimate
    return scores
