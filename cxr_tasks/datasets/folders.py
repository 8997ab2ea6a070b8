"""Find a dataset's files in the user's copy, however its archives were unpacked."""

import logging
import os
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError

logger = logging.getLogger(__name__)

MAX_DEPTH = 4  # wget leaves physionet.org/files/NAME/VERSION

_MOST_INNER_FOLDERS = 1000  # more are someone's folder for each study, and are not entered
_SKIPPED = re.compile(r"(patient|study)\d+|[ps]\d{2,}|CXR[\d_]+IM.*|__MACOSX")
_PACKINGS = ("", ".gz", ".zip")
_IMAGE_SUFFIXES = (".dcm", ".dicom", ".png", ".jpg", ".jpeg")  # the best copy first


@dataclass(frozen=True)
class Download:
    name: str  # of its folder in CXR_DATA
    title: str
    origin: str  # completes "Get it from"

    @property
    def variable(self) -> str:
        return paths.dataset_variable(self.name)

    def survey(self) -> "Copy":
        root = paths.dataset_folder(self.name)
        return Copy(self, root, {path: files for path, files, _ in walk(root)} if root else {})


@dataclass(frozen=True)
class Copy:
    """What lies in a dataset's folder. It is empty where the user has no copy."""

    dataset: Download
    root: Path | None
    # The names of the files in each, from the top down, without single patients' and studies'.
    folders: Mapping[Path, Sequence[str]]

    def find_all(self, *patterns: str) -> list[Path]:
        """The files that match a pattern in any case, also as .gz or .zip, from the top down."""
        packed = [pattern.lower() + packing for pattern in patterns for packing in _PACKINGS]
        found = []
        for folder, names in self.folders.items():
            tables = [name for name in names if not _is_image(name)]
            found += [
                folder / name
                for each in packed
                for name in tables
                if fnmatchcase(name.lower(), each)
            ]
        return list(dict.fromkeys(found))

    def find(self, *patterns: str) -> Path | None:
        """The topmost match. Within a folder, an earlier pattern comes first."""
        if not (found := self.find_all(*patterns)):
            return None
        first = found[0]
        for rival in found:
            if len(rival.parts) == len(first.parts) and rival.parent != first.parent:
                logger.warning("Reading %s, and not %s.", first, rival)
        return first

    def require(self, *patterns: str) -> Path:
        if path := self.find(*patterns):
            return path
        raise self.lacks(patterns[0])

    def lacks(self, wanted: str, cure: str = "") -> SetupError:
        """The error that says where `wanted` was looked for, and how to get it."""
        name, title, origin = self.dataset.name, self.dataset.title, self.dataset.origin
        variable = self.dataset.variable
        if not self.folders:
            cause = f"{self.root} is not a folder" if self.root else "CXR_DATA is not set"
            return SetupError(
                f"There is no copy of {title}: {cause}. Get it from {origin}, and put it in a "
                f"folder named {name} inside CXR_DATA, or set {variable} to its folder."
            )
        archives = self.find_all("*.zip", "*.zip.001", "*.tar", "*.tgz")
        unpack = f" If it is in {archives[0].name}, unpack that." if archives else ""
        return SetupError(
            f"{self.root} has no {wanted} of {title}, down to {MAX_DEPTH} folders deep. "
            f"{cure or f'Get it from {origin}.{unpack}'}"
        )

    def files(self, regex: str) -> dict[Path, list[str]]:
        """The names that match in any case, for each folder that has some."""
        matches = re.compile(regex, re.IGNORECASE).fullmatch
        found = {folder: list(filter(matches, names)) for folder, names in self.folders.items()}
        return {folder: names for folder, names in found.items() if names}

    def fullest(self, regex: str) -> Path | None:
        """The folder with the most names that match."""
        found = self.files(regex)
        return max(found, key=lambda folder: len(found[folder]), default=None)

    def holding(self, inner_paths: Collection[str]) -> list[Path]:
        """The folders under which any of these paths lies."""
        return [
            folder for folder in self.folders if any((folder / it).exists() for it in inner_paths)
        ]

    def images(self, names: Collection[str]) -> dict[str, Path]:
        """The file of each name that is there, in any folder and any image format."""
        by_stem = {stem_of(name): name for name in names}
        found: dict[str, Path] = {}
        rivals: dict[Path, Path] = {}
        for folder, files in self.folders.items():
            wanted = [file for file in filter(_is_image, files) if stem_of(file) in by_stem]
            for file in sorted(wanted, key=_format_rank):
                name = by_stem[stem_of(file)]
                if name not in found:
                    found[name] = folder / file
                elif found[name].parent != folder:
                    rivals.setdefault(folder, found[name])
        for other, used in rivals.items():
            twin = other / used.name
            if not twin.is_file() or twin.stat().st_size != used.stat().st_size:
                logger.warning("Reading images from %s, and not those in %s.", used.parent, other)
        return found

    def require_images(self, names: Collection[str], cure: str = "") -> dict[str, Path]:
        """A path for every name. The check of the images reports those that are missing."""
        found = self.images(names)
        if names and not found:
            raise self.lacks(f"image such as {min(names)}", cure)
        usual = min(found.values(), default=Path()).parent
        return {name: found.get(name) or usual / name for name in names}

    def expect_images(self, names: Collection[str], cure: str = "") -> dict[str, Path]:
        """The same with only a warning if there is none, for images that some tasks do without."""
        try:
            return self.require_images(names, cure)
        except SetupError as error:
            logger.warning("%s", error)
            return {name: Path(self.root or "") / name for name in names}


def stem_of(name: str) -> str:
    """An image's name without its format."""
    return name.rpartition(".")[0] if _is_image(name) else name


def _is_image(file: str) -> bool:
    return file.lower().endswith(_IMAGE_SUFFIXES)


def _format_rank(file: str) -> tuple[int, str]:
    return _IMAGE_SUFFIXES.index(file[file.rindex(".") :].lower()), file


def walk(root: Path, max_depth: int = MAX_DEPTH) -> Iterator[tuple[Path, list[str], set[str]]]:
    """From the top down, each folder with its files and its folders. No patient's is entered."""
    if not root.is_dir():
        return
    queue, seen = deque([(root, 0)]), {root.resolve()}
    while queue:
        path, depth = queue.popleft()
        try:
            with os.scandir(path) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(".")]
        except OSError as error:
            if not depth:
                raise SetupError(f"Cannot read {root}: {error.strerror}. Ask for access.") from None
            logger.warning("Cannot look into %s: %s.", path, error.strerror)
            continue
        inner = {entry.name for entry in entries if not _is_image(entry.name) and _is_folder(entry)}
        yield path, sorted(entry.name for entry in entries if entry.name not in inner), inner
        if depth < max_depth and (not depth or len(inner) <= _MOST_INNER_FOLDERS):
            for name in sorted(inner):
                if not _SKIPPED.fullmatch(name) and (real := (path / name).resolve()) not in seen:
                    seen.add(real)
                    queue.append((path / name, depth + 1))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that loops, or that leads where the user may not look
        return False
