"""How often the view told from pixels agrees with published views; or a new fit of the rule.

    python benchmarks/view_agreement.py DATA            the figures in docs/verification.md
    python benchmarks/view_agreement.py DATA --refit    cross-validation, then new WEIGHTS

docs/verification.md lists DATA's files. A refit needs scikit-learn and scores no held-out image.
"""

import argparse
import csv
import hashlib
import io
import json
import tarfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cxr_tasks.images import load, view_from_pixels
from cxr_tasks.images.view import direction_counts, frontal_score

FOLDS = 5
LARGEST_WEIGHT = 99


@dataclass(frozen=True)
class Sample:
    name: str
    grey: Image.Image
    is_frontal: bool
    study: int = 0


def _framed(left: float, top: float, right: float, bottom: float) -> Callable[..., Image.Image]:
    """A crop in fractions of the image. Whatever lies outside the image is black."""
    return lambda grey: grey.crop(
        (left * grey.width, top * grey.height, right * grey.width, bottom * grey.height)
    )


# The weights are fitted on all of these, so that they do not depend on one hospital's framing.
FITTED_CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "unchanged": lambda grey: grey,
    "gamma 0.5": lambda grey: grey.point(lambda level: 255 * (level / 255) ** 0.5),
    "gamma 2": lambda grey: grey.point(lambda level: 255 * (level / 255) ** 2),
    "10% black border": _framed(-0.1, -0.1, 1.1, 1.1),
    "10% white border": lambda grey: ImageOps.expand(
        grey, (grey.width // 10, grey.height // 10), 255
    ),
    "15% black bars at the sides": _framed(-0.15, 0, 1.15, 1),
    "10% cut from each edge": _framed(0.1, 0.1, 0.9, 0.9),
    "20% cut from the bottom": _framed(0, 0, 1, 0.8),
    "moved 10% right": _framed(-0.1, 0, 0.9, 1),
    "moved 10% left": _framed(0.1, 0, 1.1, 1),
    "moved 10% down": _framed(0, -0.1, 1, 0.9),
    "turned 7 degrees": lambda grey: grey.rotate(7, Image.Resampling.BILINEAR),
}
CHANGES = FITTED_CHANGES | {
    "mirrored": ImageOps.mirror,
    "contrast cut to 25%": lambda grey: grey.point(lambda level: 96 + level // 4),
    "histogram equalised": ImageOps.equalize,
    "resized to 512 x 624": lambda grey: grey.resize((512, 624)),
    "inverted": ImageOps.invert,
}


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table))


def openi_parts(data: Path) -> dict[str, list[Sample]]:
    """Open-i's images as "tuning", "held out" (both 256-pixel copies) and "NLM" (its own files)."""
    projections = _rows(data / "openi-full/kaggle/indiana_projections.csv")
    by_name = {row["filename"].removesuffix(".dcm.png"): row for row in projections}

    def sample(name: str, grey: Image.Image) -> Sample:
        row = by_name[name]
        return Sample(name, grey, row["projection"] == "Frontal", int(row["uid"]))

    copies, originals = {}, []
    with tarfile.open(data / "openi-full/r2gen-test-256px.tar") as archive:
        for member in archive:
            if file := archive.extractfile(member):
                name = member.name.removesuffix(".dcm.jpg")
                copies[name] = sample(name, Image.open(io.BytesIO(file.read())).convert("L"))
    for row in _rows(data / "openi-full/sample-index.csv"):
        if not row["image_id"]:
            continue  # a study without images
        name = row["image_id"].replace("CXR1_1_", "CXR1_").removeprefix("CXR")
        found = sample(name, load(data / f"openi/NLMCXR_png/{row['image_id']}.png"))
        if row["pixels"] == "original":
            originals.append(found)
        else:
            copies.setdefault(name, found)

    parts: dict[str, list[Sample]] = {"tuning": [], "held out": [], "NLM": originals}
    studies_with_originals = {original.study for original in originals}
    for copy in copies.values():
        is_even = hashlib.sha256(str(copy.study).encode()).digest()[0] % 2 == 0
        tunes = is_even and copy.study not in studies_with_originals
        parts["tuning" if tunes else "held out"].append(copy)
    return parts


def other_sources(data: Path) -> dict[str, list[Sample]]:
    """Images from other hospitals. NIH and RSNA publish only frontals."""

    def frontals(pattern: str) -> list[Sample]:
        return [Sample(path.name, load(path, 1024), True) for path in sorted(data.glob(pattern))]

    folder = data / "open-licence"
    return {
        "NIH": frontals("nih/images/*.png"),
        "RSNA": frontals("rsna/stage_2_train_images/*.dcm"),
        "open licence": [
            Sample(entry["file"], load(folder / entry["file"], 1024), entry["view"] != "lateral")
            for entry in json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        ],
    }


def disagreements(samples: Sequence[Sample], change: str = "unchanged") -> list[str]:
    changed = CHANGES[change]
    return [s.name for s in samples if (frontal_score(changed(s.grey)) > 0) != s.is_frontal]


def fit(counts: NDArray[np.int64], is_frontal: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Rounded logistic regression weights, from counts laid out as changes x images x features."""
    from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]

    model = LogisticRegression(C=1, fit_intercept=False, tol=1e-8, max_iter=5000)
    model.fit(np.concatenate(counts) / 16, np.tile(is_frontal, len(counts)))  # 16 cells a region
    weights: NDArray[np.float64] = model.coef_[0]
    rounded: NDArray[np.int64] = np.rint(weights * LARGEST_WEIGHT / abs(weights).max()).astype(int)
    return rounded


def refit(tuning: Sequence[Sample]) -> None:
    tables = np.array(
        [[direction_counts(change(s.grey)) for s in tuning] for change in FITTED_CHANGES.values()]
    )
    counts = tables.reshape(*tables.shape[:2], -1)
    is_frontal = np.array([s.is_frontal for s in tuning])
    folds = np.array([s.study % FOLDS for s in tuning])
    agreed = np.zeros(len(counts), dtype=np.int64)
    for fold in range(FOLDS):
        left_out = folds == fold
        weights = fit(counts[:, ~left_out], is_frontal[~left_out])
        agreed += ((counts[:, left_out] @ weights > 0) == is_frontal[left_out]).sum(axis=1)
    print(f"Cross-validation in {FOLDS} folds of the tuning studies")
    for change, count in zip(FITTED_CHANGES, agreed, strict=True):
        print(f"  {change:30}{count} of {len(tuning)}")
    print("WEIGHTS = (")
    for table in fit(counts, is_frontal).reshape(tables.shape[2:]):
        print(f"    {tuple(map(tuple, table.tolist()))},")
    print(")")


def report(data: Path) -> None:
    parts = openi_parts(data) | other_sources(data)
    print(f"{'':30}" + "".join(f"{name:>14}" for name in parts))
    print(f"{'images':30}" + "".join(f"{len(part):14}" for part in parts.values()))
    for change in CHANGES:
        agreed = [len(part) - len(disagreements(part, change)) for part in parts.values()]
        print(f"{change:30}" + "".join(f"{count:14}" for count in agreed))
    for name, part in parts.items():
        margins = [frontal_score(s.grey) * (1 if s.is_frontal else -1) for s in part]
        print(
            f"{name}: least margin {min(margins)}, median {np.median(margins):.0f}; "
            f"disagrees on {', '.join(disagreements(part)) or 'none'}"
        )
    index = _rows(data / "openi-full/sample-index.csv")
    originals = [row["image_id"] for row in index if row["pixels"] == "original"] * 20
    start = time.process_time()
    for image_id in originals:
        view_from_pixels(data / f"openi/NLMCXR_png/{image_id}.png")
    print(f"{1000 * (time.process_time() - start) / len(originals):.1f} CPU ms per NLM file")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds openi, openi-full and so on")
    parser.add_argument("--refit", action="store_true", help="fit and print new weights")
    arguments = parser.parse_args()
    if arguments.refit:
        refit(openi_parts(arguments.data)["tuning"])
    else:
        report(arguments.data)


if __name__ == "__main__":
    main()
