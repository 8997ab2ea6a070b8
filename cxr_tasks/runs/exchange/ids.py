"""The study and image that an id stands for, as other programs spell it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cxr_tasks.core.records import Study

_IMAGE_SUFFIXES = "png|jpe?g|dcm|dicom|tiff?"
_SUFFIX = re.compile(rf"(?:\.(?:{_IMAGE_SUFFIXES}|txt))+$")
_IMAGE_FILE = re.compile(rf"\.(?:{_IMAGE_SUFFIXES})\s*$", re.I)
_NUMBER = re.compile(r"(?:tensor\()?(\d+)(?:\.0+)?\)?")  # as pandas and torch print one
_OPEN_I = re.compile(r"(?:^|/)(?:cxr)?(\d+)_(?:\d_)?im-\d+")
_MIMIC = re.compile(r"(?:^|/|p?1\d{7}_)s?(5\d{7})(?:$|/)")
_CHEXPERT = re.compile(r"(patient\d+)[/_](study\d+)(?:[/_](view\d+_[a-z]+))?")


@dataclass(frozen=True, slots=True)
class Target:
    """A study, or one of its images."""

    study: str
    image: str | None = None


def _normalised(name: str) -> str:
    """Without case, a file's ending, or a spreadsheet's marks."""
    name = _SUFFIX.sub("", name.strip().removeprefix("'").replace("\\", "/").casefold())
    return number[1] if (number := _NUMBER.fullmatch(name)) else name


def study_key(name: str) -> str:
    """Reduce all usual spellings of one study's id to the same key."""
    name = _normalised(name)
    if match := _OPEN_I.search(name):
        return f"cxr{match[1]}"
    if match := _CHEXPERT.search(name):
        return f"{match[1]}_{match[2]}"
    return match[1] if (match := _MIMIC.search(name)) else name


class Index:
    """Finds what an id stands for.

    Give it the whole release: an id is ambiguous even if a task asks about one candidate alone.
    """

    def __init__(self, studies: Iterable[Study]) -> None:
        self._studies: dict[str, set[Target]] = {}
        self._images: dict[str, set[Target]] = {}
        self._keys: dict[str, set[Target]] = {}
        self._files: dict[str, set[Target]] = {}
        for study in studies:
            self._studies.setdefault(_normalised(study.id), set()).add(Target(study.id))
            self._keys.setdefault(study_key(study.id), set()).add(Target(study.id))
            for image in study.images:
                target = Target(study.id, image.id)
                self._images.setdefault(_image_key(_normalised(image.id)), set()).add(target)
                self._files.setdefault(_normalised(image.path.name), set()).add(target)

    def targets(self, name: str) -> set[Target]:
        """Return the targets of the closest spelling that has any."""
        bare = _normalised(name)
        readings = (
            self.images(name) if _IMAGE_FILE.search(name) else None,
            self._studies.get(bare),
            self._by_image_id(bare),
            self._keys.get(study_key(name)),
            self._files.get(bare),
        )
        return next(filter(None, readings), set())

    def images(self, name: str) -> set[Target]:
        """Find images by id and by file name. Where the two disagree, return those of both."""
        by_id, by_file = (
            self._by_image_id(_normalised(name)),
            self._files.get(_normalised(name), set()),
        )
        return by_id & by_file or by_id | by_file

    def _by_image_id(self, bare: str) -> set[Target]:
        readings = (self._images.get(_image_key(ending)) for ending in _endings(bare))
        return next(filter(None, readings), set())


def _image_key(name: str) -> str:
    if (match := _CHEXPERT.search(name)) and match[3]:
        return "_".join(match.groups())
    return name.removeprefix("cxr") if _OPEN_I.match(name) else name  # Kaggle's copy drops it


def _endings(path: str) -> Iterator[str]:
    parts = path.split("/")[-8:]
    yield path
    yield from ("/".join(parts[start:]) for start in range(len(parts)))
