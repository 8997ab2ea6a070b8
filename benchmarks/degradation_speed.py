"""The CPU time to get a degraded 2,500 x 3,000 JPEG ready, against Pillow's decoding and resizing.

python benchmarks/degradation_speed.py [IMAGE] [--max-side 1024]

IMAGE, by default a demo phantom, is enlarged, given grain and saved as MIMIC-CXR-JPG's files are.
Beside each time stands how far the pixels move, for that file and for smaller copies of it.
"""

import argparse
import functools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_tasks import images
from cxr_tasks.datasets.demo.cases import CASES
from cxr_tasks.datasets.demo.frontal import draw_frontal
from cxr_tasks.images.degradations import DEFECTS, MIXTURES, Recipe

SIZE_PX = (2500, 3000)
GRAIN_LEVELS = 2  # gives a file of about the size of MIMIC's
ROUNDS = 9
RECIPES = (*(f"{kind}:severe" for kind in DEFECTS), *MIXTURES)
IMAGE_ID = "an image"
# The width of a file, and the max_side at which it is read.
READINGS = ((2500, 1024), (2500, 614), (512, 614), (2500, 307), (256, 307))


def write_jpeg(source: Path | None, target: Path) -> None:
    grey = images.load(source) if source else draw_frontal(CASES[0]).convert("L")
    levels = np.asarray(grey.resize(SIZE_PX, Image.Resampling.BICUBIC))
    grainy = np.random.default_rng(0).normal(levels, GRAIN_LEVELS).clip(0, 255)
    Image.fromarray(grainy.astype(np.uint8)).save(target, quality=95)


def with_pillow(path: Path, max_side: int) -> Image.Image:
    with Image.open(path) as image:
        size_px = images.bounded_size(image.size, max_side)
        return image.convert("L").resize(size_px, Image.Resampling.BICUBIC)


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def changes(large: Path, recipe: Recipe) -> list[float]:
    """The root mean square change in grey levels, for each of READINGS."""
    moved = []
    for width, max_side in READINGS:
        path = large
        if width < SIZE_PX[0]:
            path = large.with_name("small.png")
            images.load(large, max_side).save(path)
        degraded = recipe.load(path, max_side, image_id=IMAGE_ID)
        change = np.subtract(degraded, images.load(path, max_side), dtype=float)
        moved.append(float(np.sqrt(np.mean(change**2))))
    return moved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path)
    parser.add_argument("--max-side", type=int, default=1024)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.jpg"
        write_jpeg(arguments.image, path)
        print(f"{path.stat().st_size / 1e6:.1f} MB, to a long side of {arguments.max_side}")
        loaders = {"Pillow": with_pillow, "clean": images.load}
        for name in RECIPES:
            loaders[name] = functools.partial(Recipe.named(name).load, image_id=IMAGE_ID)
        jobs = [functools.partial(load, path, arguments.max_side) for load in loaders.values()]
        # In turns, so that a busy spell of the machine slows all alike.
        rounds = [[cpu_seconds(job) for job in jobs] for _ in range(ROUNDS)]
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        print(" " * 42 + "".join(f"{f'{width} at {side}':>14}" for width, side in READINGS))
        for name, seconds in zip(loaders, medians, strict=True):
            moved = changes(path, Recipe.named(name)) if name in RECIPES else []
            timing = f"{name:24}{seconds * 1000:6.0f} ms{seconds / medians[0]:7.2f} x"
            print(timing + "".join(f"{levels:14.1f}" for levels in moved))


if __name__ == "__main__":
    main()
