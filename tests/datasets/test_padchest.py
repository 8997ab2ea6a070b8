import json
import logging
import shutil
from dataclasses import replace

import pytest

from cxr_tasks import images
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding, View
from cxr_tasks.core.vocabulary import present
from cxr_tasks.datasets.padchest import terms
from support.paths import FORMATS
from support.trees import padchest
from support.trees.padchest import image_id, patient_id, study_id
from support.trees.parts import by_id, read, write_csv, write_image

ROUNDED = ["1.2E+38", "1,23457E+38", "1.2345678901234567e+38", "123456789012345" + "0" * 24]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    padchest.write(data / "padchest")
    padchest.write_grounded(data / "padchest-gr")
    return data


@pytest.fixture
def data(written, tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(tmp_path / "data"))
    return shutil.copytree(written, tmp_path / "data")


@pytest.fixture
def grounded(data):
    return data / "padchest-gr" / padchest.GROUNDED


@pytest.fixture
def english(tmp_path):
    return padchest.write_references(tmp_path / "english.csv")


def set_first_report(grounded, **keys):
    first, *rest = padchest.reports()
    (grounded / padchest.REPORTS).write_text(json.dumps([first | keys, *rest]))


def sentence(text, *labels, **keys):
    return {"sentence_en": text, "abnormal": bool(labels), "labels": labels, **keys}


def set_table(data, rows):
    write_csv(data / "padchest" / padchest.TABLE, rows)


def test_the_splits_of_grounded(data):
    release = read("padchest-gr")
    assert (release.name, release.published_size) == ("padchest-gr-test", 915)
    assert release.counts == {"studies": 60, "in the test split": 48}
    assert set(by_id("padchest-gr-validation")) == set(map(study_id, range(48, 54)))
    assert set(by_id("padchest-gr-train")) == set(map(study_id, range(54, 60)))
    study = by_id("padchest-gr")[study_id(2)]
    assert (study.patient, study.sex, study.age_years) == (patient_id(2), "M", 82)
    assert (study.prior.id, study.prior.findings) == (study_id(102), "")
    for image in (*study.images, *study.prior.images):
        assert len(set(images.load(image.path).convert("L").tobytes())) > 100  # 16 bits, unclipped


def test_grounded_is_the_same_without_padchest_and_in_any_order(data, grounded):
    before = read("padchest-gr")
    assert all(len(study.images) == 1 for study in before.studies)
    shutil.rmtree(data / "padchest")
    (grounded / "master_table.csv.zip").unlink()
    write_csv(grounded / "master_table.csv", padchest.master_rows()[::-1], delimiter=";")
    numbered = [each | {"StudyID": int(each["StudyID"])} for each in padchest.reports()[::-1]]
    (grounded / padchest.REPORTS).write_text(json.dumps(numbered), "utf-8-sig")
    assert read("padchest-gr") == before


def test_sentences_boxes_and_labels(grounded):
    findings = [
        sentence("Band ", "laminar atelectasis", boxes=[[0.1, 0.2, 0.3, 1.004]]),
        sentence("Fluid or a mass.", "pleural effusion", "mass", extra_boxes=[[0, 0, 1, 1]]),
        {"sentence_en": "No nodule.", "abnormal": False, "labels": ["nodule"], "boxes": None},
    ]
    set_first_report(grounded, findings=findings)
    study = by_id("padchest-gr")[study_id(0)]
    assert study.findings == "Band. Fluid or a mass. No nodule."
    assert study.grounded == (
        Finding("Band", (Box(0.1, 0.2, 0.3, 1),), "Atelectasis"),
        Finding("Fluid or a mass."),
        Finding("No nodule."),
    )
    assert present(study.labels) == ("Atelectasis", "Pleural Effusion")
    assert study.labels["Nodule"] is study.labels["No Finding"] is False
    assert not study.labels.keys() & {"Mass", "Pneumonia", "Edema"}
    set_first_report(grounded, findings=findings[2:])
    assert present(by_id("padchest-gr")[study_id(0)].labels) == ("No Finding",)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"findings": "text"}, "item 1: 'findings' must be a list"),
        ({"findings": [{"sentence_en": None}]}, "item 1, finding 1: must have a text"),
        ({"findings": [sentence("A.", "x", boxes=[[1, 2, 3]])]}, "each box must be four numbers"),
        ({"findings": [sentence("A.", "x", boxes=[[9, 9, 50, 50]] * 9)]}, "in fractions"),
        ({"ImageID": "other.png"}, "has no row, and so no split, for the image of .*item 1"),
        ({"StudyID": 1.2e38}, "item 1: 'StudyID' .* 1.2e.38 was read as a number"),
        ({"StudyID": study_id(1)}, "'StudyID' has duplicates"),
    ],
)
def test_a_bad_report_is_named(grounded, keys, message):
    set_first_report(grounded, **keys)
    with pytest.raises(SetupError, match=message):
        read("padchest-gr")


def test_an_image_in_two_splits_is_refused(grounded):
    rows = padchest.master_rows()
    write_csv(grounded / "master_table.csv", [*rows, rows[0] | {"split": "train"}])
    with pytest.raises(SetupError, match="'split' differs from that on line 2"):
        read("padchest-gr")


def test_images_that_are_still_packed(grounded, caplog):
    shutil.rmtree(grounded / "PadChest_GR_progression_prior_studies")
    assert not by_id("padchest-gr")[study_id(0)].prior.images[0].path.exists()
    assert "Only tasks with a prior need it" in caplog.text
    shutil.rmtree(grounded / "PadChest_GR")
    with pytest.raises(SetupError, match=r"7z x PadChest_GR\.zip\.001"):
        read("padchest-gr")


def test_a_resized_jpeg_copy_keeps_its_boxes(grounded):
    before = read("padchest-gr").studies
    shutil.rmtree(grounded / "PadChest_GR")
    for study in before:
        write_image(grounded / "jpg" / f"{study.images[0].id}.jpg", (8, 8))
    after = read("padchest-gr").studies
    assert [study.grounded for study in after] == [study.grounded for study in before]
    assert all(study.images[0].path.is_file() for study in after)


def test_padchest_adds_laterals_and_projections_to_the_grounded_test_split(data, caplog):
    caplog.set_level(logging.INFO)
    release = read("padchest")
    assert (release.name, release.published_size) == ("padchest.gr-test", 915)
    assert release.counts == {"studies": 90, "with an English reference to score": 48}
    assert "stemmed Spanish" in caplog.text
    assert padchest.REPORTS in caplog.text
    for study, alone in zip(release.studies, read("padchest-gr").studies, strict=True):
        assert replace(study, images=(), prior=None) == replace(alone, images=(), prior=None)
        assert study.first(View.FRONTAL).id == alone.images[0].id
        assert all(image.path.is_file() for image in study.images)
    studies = by_id("padchest")
    assert [studies[study_id(n)].images[0].projection for n in range(4)] == ["AP", "PA", "PA", "AP"]
    assert studies[study_id(1)].first(View.LATERAL).path.name == image_id(1, "l")


def test_padchest_with_the_users_references(data, english, caplog):
    caplog.set_level(logging.INFO)
    release = read("padchest", references=english)
    assert (len(release.studies), release.published_size) == (60, 60)
    assert f"stemmed Spanish, so the references are the English ones of {english}" in caplog.text
    studies = {study.id: study for study in release.studies}
    study = studies[study_id(2)]
    assert (study.impression, study.prior.impression) == ("A summary.", "An earlier summary.")
    assert (study.age_years, study.grounded) == (82, ())
    assert [image.path.name for image in studies[study_id(1)].images] == [
        image_id(1, mark) for mark in "aml"
    ]
    set_table(data, padchest.table_rows()[::-1])
    assert read("padchest", references=english) == release
    english.write_text(english.read_text().replace("earlier", "older"))
    assert read("padchest", references=english).name not in (release.name, "padchest.gr-test")


def test_the_first_format_of_references_still_opens(data):
    table = FORMATS / "padchest-references-1.csv"
    (study,) = read("padchest", references=table).studies
    assert (study.impression, study.prior.findings) == ("Cardiomegaly.", "The lungs are clear.")


def test_the_prior_is_the_last_earlier_day_with_a_frontal(data):
    def visit(number, day, projection="PA"):
        return padchest.table_row(number, "m", projection) | {"StudyDate_DICOM": day}

    others = [visit(200, "2013-05-01"), visit(300, 20140101, "L"), visit(400, 20140915)]
    set_table(data, [*padchest.table_rows(), *others, visit(500, 20150101.0), visit(600, "")])
    assert by_id("padchest")[study_id(0)].prior.id == study_id(200)
    set_table(data, [*padchest.table_rows(), visit(200, "01/05/2013")])
    with pytest.raises(SetupError, match="'StudyDate_DICOM' must be a date such as 20140915"):
        read("padchest")


def test_without_english_references_both_ways_out_are_given(data):
    shutil.rmtree(data / "padchest-gr")
    with pytest.raises(SetupError, match=r"(?s)stemmed Spanish.*cxr_references=.*PadChest-GR"):
        read("padchest")


def test_references_of_unknown_studies_are_counted(data, english, caplog):
    rows = [{"study_id": name, "findings": "Clear."} for name in (study_id(0), "77")]
    release = read("padchest", references=write_csv(english, rows))
    assert (len(release.studies), release.published_size) == (1, 2)
    assert "1 of the 2 studies" in caplog.text
    with pytest.raises(SetupError, match="with all its digits"):
        read("padchest", references=write_csv(english, rows[1:]))


def test_a_mistyped_split_does_not_drop_its_study(data, english):
    english.write_text(english.read_text().replace(",test", ",tets", 1))
    with pytest.raises(SetupError, match="line 2: the split must be train, validation or test"):
        read("padchest", references=english)


@pytest.mark.parametrize("rounded", ROUNDED)
def test_ids_that_a_spreadsheet_rounded_are_named(data, grounded, english, rounded):
    write_csv(english, [{"StudyID": rounded, "findings": "Clear."}] * 2)
    with pytest.raises(SetupError, match=r"english\.csv, line 2: 'StudyID' .* lost digits"):
        read("padchest", references=english)
    set_table(data, [row | {"PatientID": rounded} for row in padchest.table_rows()])
    with pytest.raises(SetupError, match=r"\.csv\.gz, line \d+: 'PatientID' .* lost digits"):
        read("padchest")
    rows = [row | {"PatientID": rounded} for row in padchest.master_rows()]
    write_csv(grounded / "master_table.csv", rows)
    with pytest.raises(SetupError, match=r"master_table\.csv, line 2: 'PatientID' .* lost digits"):
        read("padchest-gr")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("", {}), ("['']", {}), ("['unchanged', ' nodule']", {"No Finding": False, "Nodule": True})],
)
def test_terms_that_do_not_mean_normal(data, english, cell, expected):
    set_table(data, [row | {"Labels": cell} for row in padchest.table_rows()])
    assert read("padchest", references=english).studies[0].labels == expected


def test_a_vague_or_narrower_term_is_no_negative():
    labels = terms.labels_of(["costophrenic angle blunting", "central venous catheter"])
    assert present(labels) == ("Venous Catheter",)
    assert not labels.keys() & {"Pleural Effusion", "Support Devices", "No Finding"}
    assert labels["Pneumothorax"] is False
    assert terms.name_of(["subcutaneous emphysema"]) is terms.name_of(["mass"]) is None
    assert terms.name_of(["NSG tube", "endotracheal tube"]) == "Support Devices"
