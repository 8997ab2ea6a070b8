"""PhysioNet's files, which may lie in either of MIMIC's two folders and in several versions."""

import re
from dataclasses import dataclass
from pathlib import Path

from cxr_tasks.datasets.folders import find_copy

JPG, DICOM = "mimic-cxr-jpg", "mimic-cxr"

_PATIENT_GROUPS = [f"p{number}" for number in range(10, 20)]
_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)")


@dataclass(frozen=True)
class PublishedFile:
    project: str  # on PhysioNet, and also the name of its folder in CXR_DATA
    name: str
    other_formats: tuple[str, ...] = ()

    @property
    def patterns(self) -> list[str]:
        """They match its other versions too."""
        name = Path(_VERSION.sub("*[0-9]", self.name).removesuffix(".gz"))
        return [name.stem + suffix for suffix in (name.suffix, *self.other_formats)]


METADATA = PublishedFile(JPG, "mimic-cxr-2.0.0-metadata.csv.gz")
SPLIT = PublishedFile(JPG, "mimic-cxr-2.0.0-split.csv.gz")
CHEXPERT = PublishedFile(JPG, "mimic-cxr-2.0.0-chexpert.csv.gz")
RADIOLOGIST = PublishedFile(JPG, "mimic-cxr-2.1.0-test-set-labeled.csv")
REPORTS = PublishedFile(DICOM, "mimic-cxr-reports.zip")
MS_CXR = PublishedFile("ms-cxr", "MS_CXR_Local_Alignment_v1.1.0.csv", (".json",))
MS_CXR_T = PublishedFile("ms-cxr-t", "MS_CXR_T_temporal_image_classification_v1.0.0.csv")


class Copies:
    """The user's copies of MIMIC's two projects and of `others`, which are searched in turn."""

    def __init__(self, *others: str) -> None:
        self.by_project = {
            name: find_copy(name, f"https://physionet.org/content/{name}/, which needs credentials")
            for name in (JPG, DICOM, *others)
        }
        self.trees = [  # the folders that hold p10 to p19
            tree
            for copy in self.by_project.values()
            for tree in sorted(copy.holding(_PATIENT_GROUPS), key=_precedence)
        ]

    def find(self, file: PublishedFile) -> Path | None:
        for copy in self.by_project.values():
            if found := copy.find_all(*file.patterns):
                return min(found, key=_precedence)
        return None

    def require(self, file: PublishedFile, note: str = "") -> Path:
        if path := self.find(file):
            return path
        raise self.by_project[file.project].lacks(file.name, note)


def study_stem(patient: str, study: str) -> str:
    """Return the folder of a study's images within a tree. With .txt, it is the report."""
    return f"p{patient[:2]}/p{patient}/s{study}"


def _precedence(path: Path) -> tuple[object, ...]:
    """Sort the newest first; then CSV, the shallowest, and the publisher's own gzip or `files`."""
    name = path.name.lower()
    is_json, is_remade = ".json" in name, not (name.endswith(".gz") or name == "files")
    return _age(name), _age(str(path.parent)), is_json, len(path.parts), is_remade, path


def _age(text: str) -> tuple[int, ...]:
    versions = _VERSION.findall(text)
    return tuple(-int(number) for number in versions[-1]) if versions else (0,)
