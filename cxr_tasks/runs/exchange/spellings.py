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
class Meaning:
    study: str
    image: str | None = None


def plain(name: str) -> str:
    """Without case, a file's ending, or a spreadsheet's marks."""
    name = _SUFFIX.sub("", name.strip().removeprefix("'").replace("\\", "/").casefold())
    return number[1] if (number := _NUMBER.fullmatch(name)) else name


def study_key(name: str) -> str:
    """The same for all usual spellings of one study."""
    name = plain(name)
    if match := _OPEN_I.search(name):
        return f"cxr{match[1]}"
    if match := _CHEXPERT.search(name):
        return f"{match[1]}_{match[2]}"
    return match[1] if (match := _MIMIC.search(name)) else name


class Index:
    """Give it the whole release: a name is ambiguous even if a task asks about one rival alone."""

    def __init__(self, studies: Iterable[Study]) -> None:
        self._studies: dict[str, set[Meaning]] = {}
        self._images: dict[str, set[Meaning]] = {}
        self._keys: dict[str, set[Meaning]] = {}
        self._files: dict[str, set[Meaning]] = {}
        for study in studies:
            self._studies.setdefault(plain(study.id), set()).add(Meaning(study.id))
            self._keys.setdefault(study_key(study.id), set()).add(Meaning(study.id))
            for image in study.images:
                meaning = Meaning(study.id, image.id)
                self._images.setdefault(_image_key(plain(image.id)), set()).add(meaning)
                self._files.setdefault(plain(image.path.name), set()).add(meaning)

    def meanings(self, name: str) -> set[Meaning]:
        """Those of the closest spelling that has any."""
        spelled = plain(name)
        readings = (
            self.images(name) if _IMAGE_FILE.search(name) else None,
            self._studies.get(spelled),
            self._by_image_id(spelled),
            self._keys.get(study_key(name)),
            self._files.get(spelled),
        )
        return next(filter(None, readings), set())

    def images(self, name: str) -> set[Meaning]:
        """By id and by file name. Where the two disagree, those of both."""
        by_id, by_file = self._by_image_id(plain(name)), self._files.get(plain(name), set())
        return by_id & by_file or by_id | by_file

    def _by_image_id(self, spelled: str) -> set[Meaning]:
        readings = (self._images.get(_image_key(ending)) for ending in _endings(spelled))
        return next(filter(None, readings), set())


def _image_key(name: str) -> str:
    if (match := _CHEXPERT.search(name)) and match[3]:
        return "_".join(match.groups())
    return name.removeprefix("cxr") if _OPEN_I.match(name) else name  # Kaggle's copy drops it


def _endings(path: str) -> Iterator[str]:
    parts = path.split("/")[-8:]
    yield path
    yield from ("/".join(parts[start:]) for start in range(len(parts)))
