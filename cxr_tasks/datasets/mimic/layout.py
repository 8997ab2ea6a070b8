"""Find PhysioNet's files, however deep a download put them, without listing the images."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError
from cxr_tasks.datasets.folders import walk

JPG, DICOM = "mimic-cxr-jpg", "mimic-cxr"

_MAX_DEPTH = 6  # wget's physionet.org/files/NAME/VERSION, then mimic-cxr-reports/files
_PATIENT_GROUP = re.compile(r"p\d\d")
_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)")


@dataclass(frozen=True)
class Part:
    """One published file."""

    dataset: str
    name: str
    pattern: str  # also matches its other versions and packings


def _table(kind: str, version: str = "2.0.0", suffix: str = ".csv.gz") -> Part:
    return Part(JPG, f"mimic-cxr-{version}-{kind}{suffix}", rf"mimic-cxr-[\d.]+-{kind}\.csv(\.gz)?")


METADATA, SPLIT, CHEXPERT = _table("metadata"), _table("split"), _table("chexpert")
RADIOLOGIST = _table("test-set-labeled", "2.1.0", ".csv")
REPORTS = Part(DICOM, "mimic-cxr-reports.zip", r"mimic-cxr-reports\.zip")
MS_CXR = Part(
    "ms-cxr",
    "MS_CXR_Local_Alignment_v1.1.0.csv",
    r"MS_CXR_Local_Alignment_v[\d.]+\.(csv|json)(\.gz)?",
)
MS_CXR_T = Part(
    "ms-cxr-t",
    "MS_CXR_T_temporal_image_classification_v1.0.0.csv",
    r"MS_CXR_T_temporal_image_classification_v[\d.]+\.csv(\.gz)?",
)
_PARTS = (METADATA, SPLIT, CHEXPERT, RADIOLOGIST, REPORTS, MS_CXR, MS_CXR_T)
_PART = re.compile("|".join(f"(?P<_{at}>{it.pattern})" for at, it in enumerate(_PARTS)), re.I)


@dataclass(frozen=True)
class Copy:
    roots: tuple[Path, ...]
    files: dict[Part, Path]
    trees: tuple[Path, ...]  # the folders that hold p10 to p19

    def require(self, part: Part) -> Path:
        if part not in self.files:
            raise SetupError(f"There is no {part.name}{self.searched()}. {cure(part)}")
        return self.files[part]

    def searched(self) -> str:
        if not self.roots:
            return ": CXR_DATA is not set"
        return f" in {' or '.join(map(str, self.roots))}"


def cure(part: Part) -> str:
    variable = paths.dataset_variable(part.dataset)
    return (
        f"Get it from https://physionet.org/content/{part.dataset}/, which needs credentials. Put "
        f"it in a folder named {part.dataset} inside CXR_DATA, or set {variable} to its folder."
    )


def survey(*also: str) -> Copy:
    """What MIMIC's two folders hold, and the folders of the datasets in `also`."""
    roots = tuple(dict.fromkeys(root for name in (JPG, DICOM, *also) if (root := _root(name))))
    files: dict[Part, Path] = {}
    trees: list[Path] = []
    for root in roots:
        for path in sorted(_finds(root), key=_precedence):
            if match := _PART.fullmatch(path.name):
                files.setdefault(_PARTS[int(str(match.lastgroup)[1:])], path)
            else:
                trees.append(path)
    return Copy(roots, files, tuple(dict.fromkeys(trees)))


def study_stem(patient: str, study: str) -> str:
    """In a tree, this is the folder of a study's images, and with .txt its report."""
    return f"p{patient[:2]}/p{patient}/s{study}"


def is_there(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # a folder on the way is closed to this user
        return False


def _root(name: str) -> Path | None:
    folder = paths.dataset_folder(name)
    if folder and not folder.exists():
        mirror = folder.parent / "physionet.org" / "files" / name  # wget was run in CXR_DATA
        return mirror if mirror.is_dir() else folder
    return folder


def _finds(root: Path) -> Iterator[Path]:
    """The published files and the trees under `root`."""
    for folder, files, inner in walk(root, _MAX_DEPTH):
        yield from (folder / name for name in files if _PART.fullmatch(name))
        if any(map(_PATIENT_GROUP.fullmatch, inner)):
            yield folder


def _precedence(path: Path) -> tuple[object, ...]:
    """The newest first; then CSV, the shallowest, and the publisher's own gzip or `files`."""
    name = path.name.lower()
    is_json, is_remade = ".json" in name, not (name.endswith(".gz") or name == "files")
    return _age(name), _age(str(path.parent)), is_json, len(path.parts), is_remade, path


def _age(text: str) -> tuple[int, ...]:
    versions = _VERSION.findall(text)
    return tuple(-int(number) for number in versions[-1]) if versions else (0,)
