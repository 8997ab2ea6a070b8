import gzip
import shutil
from collections import Counter

import pytest

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding
from cxr_tasks.core.vocabulary import present
from support.trees import nih
from support.trees.parts import by_id, read, write_csv, write_image

FIRST = "00000001_000.png"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(tmp_path))
    nih.write(tmp_path / "nih")
    return tmp_path / "nih"


def edit_first(folder, cells):
    first, *rest = nih.entries()
    write_csv(folder / nih.TABLE, [first | cells, *rest])


def set_boxes(folder, *rows):
    (folder / "BBox_List_2017.csv").write_text("\n".join([nih.BOX_HEADER, *rows]))


def test_the_test_list_is_read_from_kaggles_folders(folder):
    edit_first(folder, {"Finding Labels": "Effusion|Pleural_Thickening", "View Position": "AP"})
    release = read("nih")
    assert release.counts == {"images in the table": 68, "in the test list": 60}
    assert (release.name, release.published_size) == ("nih-test.2020", 25_596)
    assert all(study.images[0].path.is_file() for study in release.studies)
    study = release.studies[0]
    assert (study.id, study.patient, study.sex, study.age_years) == ("00000001_000", "1", "F", 22)
    assert study.images[0].projection == "AP"
    assert present(study.labels) == ("Pleural Effusion", "Pleural Thickening")
    assert study.labels["No Finding"] is study.labels["Hernia"] is False
    assert "Fracture" not in study.labels


def test_priors_follow_the_follow_up_number_and_not_the_name(folder):
    studies = by_id("nih")
    priors = [studies[f"00000002_00{n}"].prior for n in range(3)]
    assert [prior and prior.id for prior in priors] == ["00000002_002", None, "00000002_001"]


def test_a_visit_that_was_cut_from_the_table_is_not_replaced_by_an_older_one(folder):
    rows = [row for row in nih.entries() if row["Image Index"] != "00000002_002.png"]
    write_csv(folder / nih.TABLE, rows)
    assert by_id("nih")["00000002_000"].prior is None


def test_boxes_are_of_1024_pixels_whatever_the_size_of_the_copy(folder):
    set_boxes(folder, f"{FIRST},Infiltrate,256,512,128,256", "00000099_000.png,Mass,1,1,9,9")
    expected = Finding("", (Box(0.25, 0.5, 0.375, 0.75),), "Infiltration")
    assert by_id("nih")["00000001_000"].grounded == (expected,)


@pytest.mark.parametrize("box", ["0.2,0.2,0.5,0.5", "900,900,700,700", "300,300,-5,20"])
def test_boxes_of_another_scale_are_refused(folder, box):
    set_boxes(folder, f"{FIRST},Mass,{box}")
    with pytest.raises(SetupError, match=r"BBox_List_2017.csv, line 2\. Boxes must be in pixels"):
        read("nih")


@pytest.mark.parametrize(
    ("cell", "years"), [("040Y", 40), ("018M", 1), ("5.7E+01", 57), (414, None), ("", None)]
)
def test_ages(folder, cell, years):
    edit_first(folder, {"Patient Age": cell})
    assert read("nih").studies[0].age_years == years


def test_a_resaved_and_resorted_table_reads_the_same(folder):
    before = read("nih")
    rows = [
        {name.replace("Gender", "Sex"): cell for name, cell in row.items()} | {"": ""}
        for row in reversed(list(nih.entries()))
    ]
    write_csv(folder / nih.TABLE, rows, "utf-8-sig", delimiter=";")
    listed = (folder / "test_list.txt").read_text().split()
    (folder / "test_list.txt").write_bytes("\r\n".join([*listed[::-1], listed[0], ""]).encode())
    assert read("nih") == before


def test_the_older_table_is_another_release(folder, caplog):
    (folder / nih.TABLE).rename(folder / "Data_Entry_2017.csv")
    assert read("nih").name == "nih-test.2017"
    assert "has since corrected" in caplog.text
    write_csv(folder / nih.TABLE, list(nih.entries()))
    assert read("nih").name == "nih-test.2020"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"Finding Labels": "Fracture"}, "line 2: 'Fracture' is not one of NIH's labels"),
        ({"Finding Labels": ""}, "line 2: 'Finding Labels' is empty"),
        ({"Follow-up #": 0}, "line 3: has the patient and 'Follow-up #' of line 2"),
        ({"Patient ID": "x"}, "line 2: 'Patient ID' must be a whole number"),
    ],
)
def test_a_bad_row_is_named(folder, cells, message):
    edit_first(folder, cells)
    with pytest.raises(SetupError, match=message):
        read("nih")


def test_a_missing_image_keeps_its_study_for_the_check_to_name(folder):
    next(folder.rglob(FIRST)).unlink()
    assert read("nih").studies[0].images[0].path == folder / "images_001" / "images" / FIRST


def test_the_real_subset_is_a_partial_copy(shared, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(shared / "data"))
    release = read("nih")
    assert (len(release.studies), release.published_size) == (15, 25_596)
    assert sum(bool(study.grounded) for study in release.studies) == 12
    assert all(study.images[0].path.is_file() for study in release.studies)


def test_the_full_tables_have_the_published_counts(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA_NIH", str(tmp_path))
    real = shared / "data" / "nih"
    for name in (nih.TABLE, "test_list.txt"):
        shutil.copyfile(real / "full" / f"{name}.gz", tmp_path / f"{name}.gz")
    shutil.copyfile(real / "BBox_List_2017.csv", tmp_path / "BBox_List_2017.csv")
    write_image(tmp_path / "images" / "00000003_000.png")
    release = read("nih")
    assert release.counts == {"images in the table": 112_120, "in the test list": 25_596}
    boxed = [study for study in release.studies if study.grounded]
    assert len(boxed) == 880
    assert sum(len(each.boxes) for study in boxed for each in study.grounded) == 984
    assert all(study.labels[each.label] for study in boxed for each in study.grounded)
    assert release.studies[0].prior.id == "00000003_007"
    first_visits = Counter(study.patient for study in release.studies if not study.prior)
    assert set(first_visits.values()) == {1}

    everything = gzip.decompress((real / "full" / "train_val_list.txt.gz").read_bytes())
    (tmp_path / "test_list.txt").write_bytes(everything)
    with pytest.raises(SetupError, match="has 86,524 studies, but NIH's test list has 25,596"):
        read("nih")
