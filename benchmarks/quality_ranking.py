"""How often the quality measure ranks a degraded copy of a real radiograph below its original.

python benchmarks/quality_ranking.py DATA

DATA holds the publishers' files in nih/images/ and rsna/stage_2_train_images/. A hash of each
patient's id puts their images into the part that the measure was tuned on, or the held-out part.
"""

import argparse
import hashlib
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import get_args

from cxr_tasks import images
from cxr_tasks.images.degradations import DEFECTS, Recipe
from cxr_tasks.images.quality import Quality, Tier, measure, measure_pixels, tier_of

RECIPES = ("severe", "mild", *(f"{kind}:severe" for kind in DEFECTS))
SMALLER_SIDES = (512, 256)


def is_held_out(path: Path) -> bool:
    patient = path.stem.split("_")[0]
    return hashlib.sha256(patient.encode()).digest()[0] % 2 == 1


def tiers(qualities: list[Quality]) -> str:
    counts = Counter(map(tier_of, qualities))
    return " / ".join(str(counts[tier]) for tier in get_args(Tier))


def report(paths: list[Path]) -> None:
    start = time.process_time()
    originals = [measure(path) for path in paths]
    print(f"{(time.process_time() - start) / len(paths) * 1000:.0f} ms of CPU time an image")
    print(f"{'':24}{'below original':18}{' / '.join(get_args(Tier))}")
    print(f"{'original':42}{tiers(originals)}")
    greys = [images.load(path, 1024) for path in paths]
    for name in RECIPES:
        degraded = map(Recipe.named(name).applied, greys, [path.stem for path in paths])
        copies = list(map(measure_pixels, degraded))
        below = sum(a.score < b.score for a, b in zip(copies, originals, strict=True))
        print(f"{name:24}{f'{below} ({below / len(paths):.0%})':18}{tiers(copies)}")
    for side in SMALLER_SIDES:
        shrunk = [measure_pixels(images.load(path, side)) for path in paths]
        pairs = list(zip(shrunk, originals, strict=True))
        gaps = [abs(a.score - b.score) for a, b in pairs]
        print(
            f"shrunk to {side}: {sum(tier_of(a) == tier_of(b) for a, b in pairs)} keep their tier; "
            f"the score moves by {statistics.mean(gaps):.3f} on average, {max(gaps):.3f} at most"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    paths = sorted([*data.glob("nih/images/*.png"), *data.glob("rsna/stage_2_train_images/*.dcm")])
    for title, held_out in (("Held out", True), ("Tuned on", False)):
        part = [path for path in paths if is_held_out(path) == held_out]
        print(f"\n{title}: {len(part)} images")
        if part:
            report(part)


if __name__ == "__main__":
    main()
