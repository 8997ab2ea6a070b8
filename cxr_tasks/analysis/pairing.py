"""Which runs may be set against each other, and on which samples."""

from collections.abc import Iterator
from typing import NamedTuple

from cxr_tasks.analysis.sources import LoadedRun, with_shared_facts
from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.core.notes import Note
from cxr_tasks.runs.run import Run

_SAME_BENCHMARK = ("data", "protocol", "pixels")


class Experiment(NamedTuple):
    """Two runs of one model on one benchmark, under different conditions."""

    plain: LoadedRun
    other: LoadedRun
    notes: tuple[Note, ...]


def as_experiment(plain: LoadedRun, other: LoadedRun) -> Experiment:
    """Cut two runs to their common samples, unless they are tiers. Raise if they are no pair."""
    if why := obstacle(plain, other):
        raise SetupError(why)
    notes = list(_on_settings(plain.run, other.run))
    plain, other = with_shared_facts([plain, other])
    if are_tiers(plain.run, other.run):
        return Experiment(plain, other, tuple(notes))
    common = plain.studies.keys() & other.studies.keys()
    if len(common) < max(len(plain.studies), len(other.studies)):
        sizes = f"The runs have {len(plain.studies):,} and {len(other.studies):,} samples"
        notes.append(Note(f"{sizes}, and are paired on the {len(common):,} that they share."))
    return Experiment(plain.cut(common), other.cut(common), tuple(notes))


def obstacle(plain: LoadedRun, other: LoadedRun) -> str | None:
    """Say why two runs are no experiment, if they are not. It may name studies."""
    first, second = _settings(plain.run), _settings(other.run)
    if key := next((key for key in first if first[key] != second[key]), None):
        return (
            f"The runs differ in their {key}: {first[key]} and {second[key]}. A drop is measured "
            "between runs of one model on one benchmark."
        )
    if are_tiers(plain.run, other.run):
        return None
    if not (common := sorted(plain.studies.keys() & other.studies.keys())):
        return "The runs have no sample in common, so they cannot be paired."
    if changed := [each for each in common if plain.studies[each] != other.studies[each]]:
        return f"The runs have different references for {some_of(changed)}."
    if changed := with_other_images(plain.run, other.run):
        return (
            f"The runs were made from different image files for {some_of(changed)}. Make both "
            "from one copy of the data."
        )
    return None


def are_tiers(one: Run, other: Run) -> bool:
    return one.signature.condition.get("tier") != other.signature.condition.get("tier")


def with_other_images(one: Run, other: Run) -> list[str]:
    """List the samples whose files are known to differ. No control or degradation changes one."""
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


def _on_settings(plain: Run, other: Run) -> Iterator[Note]:
    conditions = plain.signature.condition.items() ^ other.signature.condition.items()
    if len(changes := sorted({key for key, _ in conditions})) > 1:
        yield Note(f"The drop mixes several conditions: {', '.join(changes)}.")
    adapters = plain.signature.adapter.items() ^ other.signature.adapter.items()
    shared = plain.model.keys() & other.model.keys()
    models = {key for key in shared if plain.model[key] != other.model[key]}
    models |= (plain.model.keys() ^ other.model.keys()) - {"identity"}  # old runs may lack one
    if keys := sorted({key for key, _ in adapters} | models - {"label"}):
        yield Note(f"The runs also differ in {', '.join(keys)}, which is part of the drop.")


def _settings(run: Run) -> dict[str, str | None]:
    benchmark = {key: run.signature.benchmark.get(key) for key in _SAME_BENCHMARK}
    return {"model": run.model.get("name"), "parser": run.parser, **benchmark}
