"""Which files hold a copy's images, and whether those are the publisher's own."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cxr_tasks import images
from cxr_tasks.core.records import Image
from cxr_tasks.datasets.folders import is_there
from cxr_tasks.datasets.mimic.exams import Film
from cxr_tasks.datasets.mimic.layout import METADATA, Copies

logger = logging.getLogger(__name__)

_PUBLISHED = (".jpg", ".dcm")
_SUFFIXES = (*_PUBLISHED, ".png", ".jpeg")  # by preference
_LOOKED_FOR = (20, 2000)  # the second only if none of the first is there
_OPENED = 5
_SHAPE_TOLERANCE = 0.02  # rounding the sides of a thumbnail changes its shape a little
_RESHAPED = (
    " Its shape differs too: the boxes fit if it was stretched, but are WRONG if it was cropped "
    "or padded."
)


@dataclass(frozen=True)
class ImageFiles:
    """The one kind of image file that a run uses."""

    tree: Path
    suffix: str
    name: str  # for the signature

    def image(self, film: Film) -> Image:
        return Image(film.id, self.tree / f"{film.stem}{self.suffix}", film.view, film.projection)


def find_images(copies: Copies, films: Iterable[Film], *, has_boxes: bool = False) -> ImageFiles:
    """Choose a tree and a format from a sample. The check of every image names missing files."""
    ordered = sorted(films, key=lambda film: (film.patient, film.id))
    for count in _LOOKED_FOR:
        sample = _spread(ordered, count)
        for suffix in _SUFFIXES:
            held = {tree: _held(tree, suffix, sample) for tree in copies.trees}
            if any(held.values()):
                tree = max(held, key=lambda tree: len(held[tree]))
                return ImageFiles(tree, suffix, _name(tree, suffix, held[tree], has_boxes))
    metadata = copies.find(METADATA)
    beside = metadata.parent if metadata else copies.by_project[METADATA.project].root or Path()
    return ImageFiles(beside / "files", ".jpg", "jpg")


def _spread(films: Sequence[Film], count: int) -> Sequence[Film]:
    return films[:: math.ceil(len(films) / count) or 1]


def _held(tree: Path, suffix: str, films: Sequence[Film]) -> dict[Film, Path]:
    paths = {film: tree / f"{film.stem}{suffix}" for film in films}
    return {film: path for film, path in paths.items() if is_there(path)}


def _name(tree: Path, suffix: str, held: Mapping[Film, Path], has_boxes: bool) -> str:
    name = suffix[1:]
    if resized := _first_resized(held):
        path, size, published = resized
        is_reshaped = not math.isclose(
            size[0] * published[1], size[1] * published[0], rel_tol=_SHAPE_TOLERANCE
        )
        logger.warning(
            "%s is a resized copy: %s has %d x %d pixels, and the publisher's has %d x %d. Its "
            "scores cannot be set beside those on the original images.%s",
            tree,
            path.name,
            *size,
            *published,
            _RESHAPED if has_boxes and is_reshaped else "",
        )
        return f"{name}-resized-{size[0]}x{size[1]}"
    if suffix not in _PUBLISHED:
        logger.warning(
            "%s holds %s files, which someone converted. Its scores cannot be set beside those "
            "on the publisher's JPG files.",
            tree,
            suffix,
        )
    elif suffix == ".dcm":
        logger.warning(
            "There are no JPG images, so the DICOM files in %s are used. Most papers use the JPG "
            "files, whose contrast differs.",
            tree,
        )
    return name


def _first_resized(
    held: Mapping[Film, Path],
) -> tuple[Path, tuple[int, int], tuple[int, int]] | None:
    opened = _spread([film for film in held if film.size_px], _OPENED)
    verdicts = images.inspect_all([held[film] for film in opened])
    for film in opened:
        found = verdicts[held[film]]
        if isinstance(found, images.ImageInfo) and film.size_px and found.size_px != film.size_px:
            return held[film], found.size_px, film.size_px
    return None
