"""Reading a generated MIMIC of full size to the first request, beside pandas reading its tables.

    python benchmarks/mimic_reading.py [--folder KEPT] [--repeats 5]

Each reading is a process of its own. lm-eval has imported pandas before any task is read, so
neither side is timed for that import.
"""

import argparse
import gzip
import itertools
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import mimic_tree as tree

# Patients, studies and images, as published.
SPLITS = {
    "train": (64_586, 222_758, 368_960),
    "validate": (500, 1_808, 2_991),
    "test": (293, 3_269, 5_159),
}
SIZE_PX = (2544, 3056)
TABLES = (tree.METADATA, tree.SPLIT, tree.CHEXPERT)


def generated_studies(dice: random.Random) -> Iterator[tuple[int, int, str, list[str]]]:
    """The patient, id, split and views of each study, in the order of the published tables."""
    patient_ids = iter(dice.sample(range(10**7, 2 * 10**7), 65_379))
    study_ids = iter(dice.sample(range(5 * 10**7, 6 * 10**7), 227_835))
    studies = []
    for split, (patient_count, study_count, image_count) in SPLITS.items():
        patients = list(itertools.islice(patient_ids, patient_count))
        patients += dice.choices(patients, k=study_count - patient_count)
        dice.shuffle(patients)
        for number, patient in enumerate(patients):
            views = ["PA", "LATERAL"] if number < image_count - study_count else ["AP"]
            views[0] = "" if dice.random() < 0.07 else views[0]
            studies.append((patient, next(study_ids), split, views))
    return iter(sorted(studies))


def write(folder: Path) -> None:
    from PIL import Image

    dice = random.Random(0)
    for part in (tree.JPG, tree.DICOM):
        (folder / part).mkdir(parents=True, exist_ok=True)
    film = folder / "film.jpg"
    noise = Image.frombytes("L", (400, 480), dice.randbytes(400 * 480))
    noise.resize(SIZE_PX).save(film, quality=85)
    headers = (tree.metadata_rows(), tree.split_rows(), tree.chexpert_rows())
    metadata, splits, labels = tables = [[",".join(rows[0])] for rows in headers]
    reports = [visit.report for visit in tree.VISITS]
    with zipfile.ZipFile(folder / tree.REPORTS, "w", zipfile.ZIP_DEFLATED) as archive:
        for patient, study, split, views in generated_studies(dice):
            home = f"files/p{patient // 10**6}/p{patient}"
            if f"{home}/" not in archive.NameToInfo:
                archive.mkdir(home)
            archive.writestr(f"{home}/s{study}.txt", dice.choice(reports))
            cells = dice.choices(["", "1.0", "0.0", "-1.0"], [80, 12, 5, 3], k=14)
            labels.append(f"{patient},{study},{','.join(cells)}")
            date = f"{dice.randint(2100, 2208)}{dice.randint(1, 12):02}{dice.randint(1, 28):02}"
            moment = f"{date},{dice.randrange(235959_000) / 1000}"
            for view in views:
                image, code = tree.dicom_id(f"{study}{view}"), tree.VIEW_CODES.get(view, "")
                metadata.append(
                    f"{image},{patient},{study},CHEST (PA AND LAT),{view},{SIZE_PX[1]},"
                    f"{SIZE_PX[0]},{moment},CHEST (PA AND LAT),{code},Erect"
                )
                splits.append(f"{image},{study},{patient},{split}")
                if split == "test":
                    path = folder / tree.JPG / home / f"s{study}" / f"{image}.jpg"
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.hardlink_to(film)
    for path, lines in zip(TABLES, tables, strict=True):
        (folder / path).write_bytes(gzip.compress("\n".join([*lines, ""]).encode(), 6))


def measure(side: str, folder: Path) -> dict[str, object]:
    import pandas as pd

    from cxr_tasks.core.options import Options
    from cxr_tasks.datasets.mimic import layout
    from cxr_tasks.tasks import questions
    from cxr_tasks.tasks.registry import Task

    opened: list[str] = []
    read_zipped = layout._read_zipped

    def counting(archive: Path, studies: dict[str, str]) -> dict[str, str]:
        opened.extend(found := read_zipped(archive, studies))
        return found

    layout._read_zipped = counting
    start = time.process_time()
    if side == "pandas":
        frames = [pd.read_csv(folder / table) for table in TABLES]
        outcome = f"{', '.join(f'{len(frame):,}' for frame in frames)} rows"
    else:
        task = Task.from_config({"task": "x", "dataset": "mimic", "protocol": "context"})
        outcome = f"{questions.for_task(task, Options()).summary()}; {len(opened):,} reports opened"
    seconds = time.process_time() - start
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # Linux counts KiB
    return {"seconds": seconds, "peak_mb": peak_mb, "outcome": outcome}


def apart(step: str, folder: Path) -> str:
    command = [sys.executable, __file__, "--step", step, "--folder", str(folder)]
    environment = {name: it for name, it in os.environ.items() if not name.startswith("CXR_DATA")}
    return subprocess.check_output(command, env=environment | {"CXR_DATA": str(folder)}, text=True)


def compare(folder: Path, repeats: int) -> None:
    if not (folder / tree.CHEXPERT).exists():
        apart("write", folder)
    sides = ("pandas", "cxr-tasks")
    rounds = [{side: json.loads(apart(side, folder)) for side in sides} for _ in range(repeats)]
    print(f"{'':12}{'CPU s':>7}{'peak MB':>9}")
    for side in sides:
        seconds = statistics.median(each[side]["seconds"] for each in rounds)
        peak_mb = max(each[side]["peak_mb"] for each in rounds)
        print(f"{side:12}{seconds:7.2f}{peak_mb:9.0f}  {rounds[0][side]['outcome']}")
    ratios = sorted(each["cxr-tasks"]["seconds"] / each["pandas"]["seconds"] for each in rounds)
    print(f"ratio {statistics.median(ratios):.2f} (from {ratios[0]:.2f} to {ratios[-1]:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", type=Path, help="keep the generated files here")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--step", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.step == "write":
        write(arguments.folder)
    elif arguments.step:
        print(json.dumps(measure(arguments.step, arguments.folder)))
    else:
        with tempfile.TemporaryDirectory() as name:
            compare((arguments.folder or Path(name)).absolute(), arguments.repeats)


if __name__ == "__main__":
    main()
