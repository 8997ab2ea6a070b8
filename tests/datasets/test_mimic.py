import gzip
import os
import shutil
import zipfile
from dataclasses import replace

import pytest

from cxr_tasks.core.dataset import DATASETS, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import View
from cxr_tasks.datasets import mimic
from cxr_tasks.tasks import questions
from cxr_tasks.tasks.registry import Task
from support import mimic_tree as tree
from support.mimic_tree import VISITS

TABLES = (tree.METADATA, tree.SPLIT, tree.CHEXPERT)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return tree.write_all(tmp_path_factory.mktemp("mimic"))


@pytest.fixture
def data(written, tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(tmp_path / "data"))
    return shutil.copytree(written, tmp_path / "data", copy_function=shutil.copyfile)


def read(name="mimic", **request):
    return DATASETS[name].read(Request(**request))


def by_number(name="mimic"):
    found = {study.id: study for study in read(name).studies}
    return {visit.number: found[visit.study] for visit in VISITS if visit.study in found}


def edit(path, study, **cells):
    rows = tree.read_csv(path)
    tree.write_csv(path, [row | cells if row["study_id"] == study.study else row for row in rows])


def contents(release):
    """All but where the files lie."""

    def moved(study):
        assert all(image.path.is_file() for image in study.images)
        images = tuple(replace(image, path=None) for image in study.images)
        return replace(study, images=images, prior=study.prior and moved(study.prior))

    return release.name, release.counts, [moved(study) for study in release.studies]


def test_each_split_has_its_studies_and_counts(data):
    for name, split, size in (("mimic", "test", 66), ("mimic-validate", "validate", 6)):
        release = read(name)
        assert release.counts == {"studies": 81, f"in the {split} split": size}
        expected = sorted(visit.study for visit in VISITS if visit.split == split)
        assert [study.id for study in release.studies] == expected
    assert by_number("mimic-train")[80].labels == {}


def test_the_funnel_reaches_the_questions_and_marks_a_partial_copy(data, caplog):
    task = Task.from_config({"task": "x", "dataset": "mimic", "protocol": "context"})
    posed = questions.for_task(task, Options())
    assert list(posed.counts.values()) == [81, 66, 62, 60]
    assert "66 of the 3,269" in caplog.text
    assert max(len(question.images) for question in posed.questions) == 3
    assert questions.check_images(posed.questions)


def test_sections_are_read_and_none_leaks(data):
    for number, study in by_number().items():
        visit = VISITS[number]
        assert study.patient == visit.patient
        assert study.findings == ("" if number in tree.WITHOUT_FINDINGS else visit.findings)
        assert study.indication == (
            "" if number in (29, 35) else visit.indication.replace("  ", " ")
        )
        assert "Marker" not in study.technique + study.comparison


def test_views_and_their_order(data):
    found = by_number()
    seen = {at: [VISITS[at].views[image.id] for image in found[at].images] for at in found}
    assert seen[2] == ["PA", "LL"]
    assert seen[4] == ["PA", "PA", "AP", "LL"]
    assert found[4].images[0].id < found[4].images[1].id
    assert seen[28][:2] == ["AP", "XTABLE LATERAL"]
    assert [image.view for image in found[28].images[2:]] == [View.UNKNOWN] * 3
    by_code = [(image.view, image.projection) for image in found[16].images]
    assert by_code == [(View.FRONTAL, "AP"), (View.LATERAL, "")]
    assert found[22].images[0].view is View.UNKNOWN


def test_the_prior_is_the_study_before_by_date_and_numeric_time(data):
    found = by_number()
    for number, study in found.items():
        assert study.prior == (replace(found[number - 1], prior=None) if number % 3 else None)


@pytest.mark.parametrize("time", ["143000", ""])
def test_a_study_that_may_not_be_earlier_is_no_prior(data, time):
    edit(data / tree.METADATA, VISITS[1], StudyTime=time)
    found = by_number()
    assert found[1].prior.id == found[2].prior.id == VISITS[0].study


def test_labels(data):
    blank = dict.fromkeys(tree.LABELS, "")
    pathologies = dict.fromkeys(set(tree.SENTENCES) - {"Support Devices"}, False)
    rows = [
        {"Edema": "1.0", "Fracture": "0.0", "Pneumonia": "-1.0"},
        {"No Finding": "1.0"},
        {"No Finding": "1.0", "Support Devices": "1.0", "Edema": "-1.0"},
        {"No Finding": "1.0", "Edema": "1.0"},
    ]
    for visit, row in zip(VISITS, rows, strict=False):
        edit(data / tree.CHEXPERT, visit, **blank | row)
    labels = [study.labels for study in by_number().values()]
    assert labels[0] == {"Edema": True, "Fracture": False}
    assert labels[1] == pathologies | {"No Finding": True}
    del pathologies["Edema"]
    assert labels[2] == pathologies | {"No Finding": True, "Support Devices": True}
    assert labels[3] == {"Edema": True}


def test_only_the_label_set_needs_the_label_table(data, caplog):
    (data / tree.CHEXPERT).unlink()
    assert not any(study.labels for study in read().studies)
    assert "have no labels" in caplog.text
    with pytest.raises(SetupError, match=r"no mimic-cxr-2.0.0-chexpert.csv.gz in .*physionet.org"):
        read("mimic-labels")


def test_a_jpg_download_serves_labels_but_not_reports(data):
    with_reports = by_number()
    shutil.rmtree(data / "mimic-cxr")
    with pytest.raises(
        SetupError, match=r"no mimic-cxr-reports.zip.*without report text.*/mimic-cxr/"
    ):
        read()
    for name, size in (("mimic-labels", 66), ("mimic-radiologist", 60)):
        found = by_number(name)
        assert all(found[at].labels == with_reports[at].labels for at in range(size))
        assert all(found[at].images == with_reports[at].images for at in range(size))
    assert list(read("mimic-radiologist").counts.values()) == [63, 61]


def test_studies_by_image_come_from_any_split(data):
    (data / tree.SPLIT).unlink()
    visits = sorted((VISITS[2], VISITS[76]), key=lambda visit: visit.study)
    release = read("mimic-any", image_ids=frozenset(["unknown", *(it.frontal for it in visits)]))
    found = [(study.findings, len(study.images), study.prior) for study in release.studies]
    assert found == [(visit.findings, len(visit.views), None) for visit in visits]
    assert not read("mimic-any", image_ids=frozenset(["unknown"])).studies
    with pytest.raises(SetupError, match="list their images"):
        read("mimic-any")


def without_versions(data):
    for part in (tree.JPG, tree.DICOM):
        (data / part).rename(data / "moved")
        (data / "moved").replace(data / part.parent)


def as_wget_leaves_it(data):
    for name in ("mimic-cxr", "mimic-cxr-jpg"):
        (data / name).rename(data / "moved")
        os.renames(data / "moved", data / name / "physionet.org/files" / name)


def as_wget_leaves_it_in_the_data_folder(data):
    for name in ("mimic-cxr", "mimic-cxr-jpg"):
        os.renames(data / name, data / "physionet.org/files" / name)


def with_the_zip_beside_the_images(data):
    (data / tree.REPORTS).rename(data / tree.JPG / tree.REPORTS.name)


def with_reports_unpacked(data, folder=tree.DICOM / "mimic-cxr-reports"):
    shutil.unpack_archive(data / tree.REPORTS, data / folder)
    (data / tree.REPORTS).unlink()


def with_reports_among_the_images(data):
    with_reports_unpacked(data, tree.JPG)


def with_reports_zipped_again(data):
    with zipfile.ZipFile(data / tree.REPORTS, "w") as archive:
        for visit in VISITS:
            archive.writestr(f"s{visit.study}.txt", visit.report)


def with_an_older_release_too(data):
    tree.write_csv(data / "mimic-cxr-jpg/2.0.0" / tree.SPLIT.name, tree.split_rows()[:9])


def with_tables_unpacked_and_reversed(data):
    for table in TABLES:
        tree.write_csv((data / table).with_suffix(""), tree.read_csv(data / table)[::-1])
        (data / table).unlink()


def with_tables_from_a_spreadsheet(data):
    for table in TABLES:
        rows = tree.read_csv(data / table)
        for row in rows:
            row["study_id"] += ".0"
            if date := row.get("StudyDate"):
                row["StudyDate"] = f"{date[:4]}-{date[4:6]}-{date[6:]}"
        lines = [";".join(rows[0]).upper(), *(";".join(row.values()) for row in rows), ";;", ""]
        text = "My copy\r\n" + "\r\n".join(lines).replace(".", ",")
        (data / table).with_suffix("").write_text(text, "utf-16", newline="")
        (data / table).unlink()


@pytest.mark.parametrize(
    "rearrange",
    [
        without_versions,
        as_wget_leaves_it,
        as_wget_leaves_it_in_the_data_folder,
        with_the_zip_beside_the_images,
        with_reports_unpacked,
        with_reports_among_the_images,
        with_reports_zipped_again,
        with_an_older_release_too,
        with_tables_unpacked_and_reversed,
        with_tables_from_a_spreadsheet,
    ],
)
def test_every_arrangement_reads_the_same(data, rearrange):
    expected = contents(read())
    rearrange(data)
    assert contents(read()) == expected


def test_no_patient_folder_is_listed_and_no_other_report_opened(data, monkeypatch):
    with_reports_unpacked(data)
    for visit in VISITS[66:]:
        next(data.rglob(f"s{visit.study}.txt")).write_bytes(b"\0 would be refused")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    assert len(read().studies) == 66
    assert listed
    assert not [folder for folder in listed if "files" in folder.relative_to(data).parts[:-1]]


def test_missing_and_empty_reports_are_named(data):
    with_reports_unpacked(data)
    next(data.rglob(f"s{VISITS[0].study}.txt")).unlink()
    next(data.rglob(f"s{VISITS[1].study}.txt")).write_text("")
    with pytest.raises(SetupError, match=rf"2 of the 66 reports .*{VISITS[0].folder}.txt"):
        read()


@pytest.mark.parametrize(
    "damage",
    [lambda it: it[:-200], lambda it: it.replace(b"Marker 3 ", b"Marker 4 "), lambda it: b""],
)
def test_a_damaged_zip_is_named(data, damage):
    tree.write_reports(data / tree.REPORTS, zipfile.ZIP_STORED)
    (data / tree.REPORTS).write_bytes(damage((data / tree.REPORTS).read_bytes()))
    with pytest.raises(SetupError, match=r"reports.zip: is damaged"):
        read()


def test_a_zip_whose_expansion_cannot_be_bounded_is_refused(data):
    tree.write_reports(data / tree.REPORTS, zipfile.ZIP_BZIP2)
    with pytest.raises(SetupError, match="not a plain zip"):
        read()


@pytest.mark.parametrize(
    ("table", "cells", "message"),
    [
        (tree.METADATA, {"subject_id": "1E+07"}, r"line 2: 'subject_id' must be an id with all"),
        (tree.CHEXPERT, {"study_id": "5,04E+07"}, r"line 2: 'study_id' must be an id with all"),
        (tree.METADATA, {"StudyDate": "5/6/2180"}, r"line 2: 'StudyDate' must be a date"),
        (tree.METADATA, {"study_id": VISITS[1].study}, r"metadata.csv.gz lacks 2 of the images"),
        (tree.METADATA, {"study_id": VISITS[5].study}, r"is listed for two patients"),
        (tree.METADATA, {"dicom_id": "abcde"}, r"more than one row has the dicom_id abcde"),
        (tree.METADATA, {"dicom_id": "../../x"}, r"'dicom_id' must be"),
        (tree.SPLIT, {"split": "holdout"}, r"line 2: the split must be train, validation or test"),
        (tree.SPLIT, {"study_id": VISITS[80].study}, r"lacks 2 of the images"),
        (tree.CHEXPERT, {"Edema": "2"}, r"line 2: 'Edema' must be 1, 0, -1 for uncertain"),
    ],
)
def test_faulty_cells_are_named(data, table, cells, message):
    edit(data / table, VISITS[0], **cells)
    with pytest.raises(SetupError, match=message):
        read()


def test_a_stray_quote_swallows_no_rows(data):
    text = gzip.decompress((data / tree.CHEXPERT).read_bytes()).replace(b"\n", b",\n")
    lines = text.replace(b",\n", b",note\n", 1).split(b"\n")
    lines[5] += b'"'
    (data / tree.CHEXPERT).write_bytes(gzip.compress(b"\n".join(lines)))
    with pytest.raises(SetupError, match="line 6: a quote is never closed"):
        read()


@pytest.mark.parametrize("lost_bytes", [4, 300])
def test_a_cut_off_table_is_named(data, lost_bytes):
    (data / tree.SPLIT).write_bytes((data / tree.SPLIT).read_bytes()[:-lost_bytes])
    with pytest.raises(SetupError, match="cut-off gzip"):
        read()


def test_another_split_does_not_pass_for_the_official_one(data, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(mimic._PUBLISHED_STUDIES, "test", 65)
        with pytest.raises(SetupError, match="not the official split"):
            read()
    first, *others = tree.split_rows()
    tree.write_csv(data / tree.SPLIT, [first | {"split": "train"}, *others])
    with pytest.raises(SetupError, match="not the official split"):
        read()


def test_without_any_data_the_cure_is_given():
    with pytest.raises(SetupError, match=r"CXR_DATA is not set.*CXR_DATA_MIMIC_CXR_JPG"):
        read()


def test_dicom_is_used_only_without_jpg(data, caplog):
    for image in (data / tree.JPG).rglob("*.jpg"):
        copy = (data / tree.DICOM / image.relative_to(data / tree.JPG)).with_suffix(".dcm")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.hardlink_to(image)
    assert (read().name, caplog.text) == ("mimic-test.1-jpg", "")
    shutil.rmtree(data / tree.JPG / "files")
    assert contents(read())[0] == "mimic-test.1-dcm"
    assert "DICOM files" in caplog.text


@pytest.mark.parametrize(
    ("size_px", "suffix", "mark", "warning"),
    [
        ((20, 24), ".jpg", "jpg-resized-20x24", "is a resized copy"),
        ((16, 16), ".png", "png-resized-16x16", "is a resized copy"),
        (tree.SIZE_PX, ".png", "png", "someone converted"),
    ],
)
def test_other_pixels_are_warned_of_and_marked(data, caplog, size_px, suffix, mark, warning):
    shutil.rmtree(data / tree.JPG / "files")
    tree.write_images(data / tree.JPG / "files", size_px, suffix)
    assert contents(read())[0] == f"mimic-test.1-{mark}"
    assert warning in caplog.text


def test_a_resized_copy_beside_the_original_is_passed_over(data):
    tree.write_images(data / tree.JPG / "256", (20, 24))
    assert read().name == "mimic-test.1-jpg"


def test_reports_can_be_read_without_images(data):
    shutil.rmtree(data / tree.JPG / "files")
    first = by_number()[0].images[0]
    assert first.path == data / tree.JPG / "files" / VISITS[0].folder / f"{first.id}.jpg"
