"""The reports of some studies, from the publisher's zip or from unpacked files."""

from collections.abc import Iterable

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.datasets.mimic import layout
from cxr_tasks.datasets.mimic.exams import Exam
from cxr_tasks.datasets.mimic.report_zip import read_zipped
from cxr_tasks.files.text import read_text


def read_reports(copy: layout.Copy, exams: Iterable[Exam]) -> dict[str, str]:
    """By study id. A missing report is an error, as it would pass for one without Findings."""
    names = {exam.id: f"{layout.study_stem(exam.patient, exam.id)}.txt" for exam in exams}
    reports = {}
    if archive := copy.files.get(layout.REPORTS):
        zipped = read_zipped(archive, names)
        reports = {study: data.decode("utf-8-sig", "replace") for study, data in zipped.items()}
    for tree in copy.trees:
        for study in names.keys() - reports.keys():
            if layout.is_there(path := tree / names[study]) and (text := read_text(path)).strip():
                reports[study] = text
    if names and not reports and not archive:
        raise SetupError(
            f"There is no {layout.REPORTS.name} with the reports, nor its unpacked files"
            f"{copy.searched()}. MIMIC-CXR-JPG comes without report text, and this one file of "
            f"MIMIC-CXR is all that it lacks. {layout.cure(layout.REPORTS)}"
        )
    if missing := sorted(names[study] for study in names.keys() - reports.keys()):
        raise SetupError(
            f"{len(missing):,} of the {len(names):,} reports needed are missing or empty"
            f"{copy.searched()}: {some_of(missing, 3)}. {layout.REPORTS.name} holds them all. "
            f"{layout.cure(layout.REPORTS)}"
        )
    return reports
