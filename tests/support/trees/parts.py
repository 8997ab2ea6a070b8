"""What the generated trees are made of, and the means to edit and read them."""

import csv
import gzip
import hashlib
import io
import zipfile

import numpy as np
import pydicom
from PIL import Image

from cxr_tasks.core.dataset import DATASETS, Request


def roll(sides, *seed):
    return int(hashlib.sha256(repr(seed).encode()).hexdigest(), 16) % sides


def some(names, *seed, most=3):
    """None for about one seed in four, else one to `most`."""
    count = (0, 1, 1, 2, 2, most, 1, 0)[roll(8, "count", *seed)]
    return sorted(sorted(names, key=lambda name: roll(10**9, name, *seed))[:count])


def box(*seed):
    """In sixteenths of the image, which every scale holds exactly."""
    x, y = 1 + roll(7, "x", *seed), 1 + roll(7, "y", *seed)
    return x / 16, y / 16, (x + 2 + roll(5, "w", *seed)) / 16, (y + 2 + roll(5, "h", *seed)) / 16


def pixels(name, size):
    rows, columns = np.indices(size[::-1])
    return ((rows * (1 + roll(5, name)) + columns * 3 + roll(200, name)) % 256).astype(np.uint8)


def write_image(path, size=(40, 48), mode="L"):
    path.parent.mkdir(parents=True, exist_ok=True)
    grey = pixels("/".join(path.parts[-3:]), size)
    if mode == "I;16":
        Image.fromarray(grey.astype(np.uint16) * 257).save(path)
    else:
        Image.fromarray(grey).convert(mode).save(path)


def write_dicom(path, size=(32, 32), **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.SOPInstanceUID = f"1.2.{roll(10**9, path.name)}"
    dataset.set_pixel_data(pixels(path.name, size), "MONOCHROME2", 8, generate_instance_uid=False)
    with pydicom.config.disable_value_validation():
        dataset.update(tags)
        dataset.save_as(path, enforce_file_format=True)


def write_csv(path, rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    content = text.getvalue().encode(encoding)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(path.stem, content)
            archive.writestr(f"__MACOSX/._{path.stem}", b"\0")
    else:
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def read(name, **request):
    return DATASETS[name].read(Request(**request))


def by_id(name, **request):
    return {study.id: study for study in read(name, **request).studies}
