"""Which runs may be set against each other, and on which samples."""

from collections.abc import Iterator
from typing import NamedTuple

from cxr_tasks.analysis.sources import Source
from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.core.notes import Note
from cxr_tasks.runs.run import Run

_SAME_BENCHMARK = ("data", "protocol", "pixels")


class Experiment(NamedTuple):
    baseline: Run
    other: Run
    notes: tuple[Note, ...]


def as_experiment(baseline: Source, other: Source) -> Experiment:
    """Two runs of one model and benchmark, cut to their common samples unless they are tiers."""
    if why := obstacle(baseline, other):
        raise SetupError(why)
    notes = list(_on_settings(baseline.run, other.run))
    if are_tiers(baseline.run, other.run):
        return Experiment(baseline.run, other.run, tuple(notes))
    common = baseline.studies.keys() & other.studies.keys()
    if len(common) < max(len(baseline.studies), len(other.studies)):
        notes.append(
            Note(
                f"The runs have {len(baseline.studies):,} and {len(other.studies):,} samples, and "
                f"are paired on the {len(common):,} that they share."
            )
        )
    return Experiment(baseline.cut(common).run, other.cut(common).run, tuple(notes))


def obstacle(baseline: Source, other: Source) -> str | None:
    """Why two runs are no experiment. It may name studies."""
    first, second = _settings(baseline.run), _settings(other.run)
    if key := next((key for key in first if first[key] != second[key]), None):
        return (
            f"The runs differ in their {key}: {first[key]} and {second[key]}. A drop is measured "
            "between runs of one model on one benchmark."
        )
    if are_tiers(baseline.run, other.run):
        return None
    if not (common := sorted(baseline.studies.keys() & other.studies.keys())):
        return "The runs have no sample in common, so they cannot be paired."
    if changed := [each for each in common if baseline.studies[each] != other.studies[each]]:
        return f"The runs have different references for {some_of(changed)}."
    if changed := with_other_images(baseline.run, other.run):
        return (
            f"The runs were made from different image files for {some_of(changed)}. Make both "
            "from one copy of the data."
        )
    return None


def are_tiers(one: Run, other: Run) -> bool:
    return one.signature.condition.get("tier") != other.signature.condition.get("tier")


def with_other_images(one: Run, other: Run) -> list[str]:
    """The samples whose files are known to differ. No control or degradation changes a hash."""
    first, second = one.images, other.images
    changed = {each for each in first.keys() & second.keys() if first[each] != second[each]}
    if _inputs(one) != _inputs(other):
        # Each was shown its own choice of a study's files, so only a replaced file counts.
        hashes = {image.id: image.sha256 for sample in one.samples for image in sample.images}
        changed &= {
            sample.id
            for sample in other.samples
            if any(hashes.get(image.id, image.sha256) != image.sha256 for image in sample.images)
            or {image.sha256 for image in sample.images}.isdisjoint(first.get(sample.id, ()))
        }
    return sorted(changed)


def _inputs(run: Run) -> tuple[str | None, str | None]:
    return run.signature.benchmark.get("protocol"), run.signature.condition.get("without")


def _on_settings(baseline: Run, other: Run) -> Iterator[Note]:
    conditions = baseline.signature.condition.items() ^ other.signature.condition.items()
    if len(changes := sorted({key for key, _ in conditions})) > 1:
        yield Note(f"The drop mixes several conditions: {', '.join(changes)}.")
    adapters = baseline.signature.adapter.items() ^ other.signature.adapter.items()
    shared = baseline.model.keys() & other.model.keys()
    models = {key for key in shared if baseline.model[key] != other.model[key]}
    models |= (baseline.model.keys() ^ other.model.keys()) - {"identity"}  # old runs may lack one
    if keys := sorted({key for key, _ in adapters} | models - {"label"}):
        yield Note(f"The runs also differ in {', '.join(keys)}, which is part of the drop.")


def _settings(run: Run) -> dict[str, str | None]:
    benchmark = {key: run.signature.benchmark.get(key) for key in _SAME_BENCHMARK}
    return {"model": run.model.get("name"), "parser": run.parser, **benchmark}
