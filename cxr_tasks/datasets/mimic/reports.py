"""The reports of some studies, from the publisher's zip or from unpacked files."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.datasets.folders import is_there
from cxr_tasks.datasets.mimic import layout
from cxr_tasks.datasets.mimic.exams import Exam
from cxr_tasks.files.text import open_member, read_text

_MAX_REPORT_BYTES = 2**20
_REPORT_NAME = re.compile(r"(?:^|[/\\])s(\d+)\.txt$")
_NOT_WITH_JPG = (
    "MIMIC-CXR-JPG comes without report text, and this one file of MIMIC-CXR, packed or unpacked, "
    "is all that it lacks."
)


def read_reports(copies: layout.Copies, exams: Iterable[Exam]) -> dict[str, str]:
    """Read reports by study id. A missing one is an error: it would pass for one with no text."""
    names = {exam.id: f"{layout.study_stem(exam.patient, exam.id)}.txt" for exam in exams}
    archive = copies.find(layout.REPORTS)
    reports = _read_zipped(archive, names) if archive else {}
    for tree in copies.trees:
        for study in names.keys() - reports.keys():
            if is_there(path := tree / names[study]) and (text := read_text(path)).strip():
                reports[study] = text
    if missing := sorted(names[study] for study in names.keys() - reports.keys()):
        if not reports:
            copies.require(layout.REPORTS, _NOT_WITH_JPG)
        raise SetupError(
            f"{len(missing):,} of the {len(names):,} reports needed are missing or empty: "
            f"{some_of(missing, 3)}. Get {archive or layout.REPORTS.name}, which holds them all, "
            f"again from {copies.by_project[layout.DICOM].origin}."
        )
    return reports


def _read_zipped(path: Path, studies: Collection[str]) -> dict[str, str]:
    reports = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if (match := _REPORT_NAME.search(entry.filename)) and match[1] in studies:
                    if entry.file_size > _MAX_REPORT_BYTES:
                        raise zipfile.BadZipFile
                    with open_member(archive, entry) as report:
                        data = report.read(_MAX_REPORT_BYTES + 1)
                    reports[match[1]] = data.decode("utf-8-sig", "replace")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise SetupError(
            f"{path} is damaged, cut off or not a plain zip archive. Download it again."
        ) from None
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the file.") from None
    return reports
