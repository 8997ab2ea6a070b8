import json
import shutil
from collections import Counter

import pytest

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding
from support.trees import rsna
from support.trees.parts import box, by_id, read, write_csv, write_image
from support.trees.rsna import name_of


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(tmp_path))
    rsna.write(tmp_path / "rsna")
    return tmp_path / "rsna"


def test_repeated_rows_make_one_study_with_each_box_once(folder):
    release = read("rsna")
    assert (release.name, release.counts) == ("rsna-train", {"images in the train set": 50})
    study = by_id("rsna")[name_of(2)]
    boxes = tuple(Box(*corners) for corners in sorted(box(2, place) for place in range(3)))
    assert study.grounded == (Finding("", boxes, "Lung Opacity"),)
    assert (study.images[0].projection, study.sex, study.age_years) == ("PA", "F", 27)
    assert study.patient is None
    for name, rows in zip((rsna.LABELS, rsna.DETAILS), rsna.tables(), strict=True):
        write_csv(folder / name, rows[::-1] + rows[:1], "utf-8-sig")
    assert read("rsna") == release


def test_an_image_without_a_box_may_still_be_abnormal_and_opaque(folder):
    studies = by_id("rsna")
    assert studies[name_of(0)].labels == {"No Finding": False, "Lung Opacity": True}
    assert studies[name_of(1)].labels == {"No Finding": True, "Lung Opacity": False}
    assert studies[name_of(3)].labels == {"No Finding": False}


def test_a_resized_png_copy_keeps_its_boxes_and_is_another_release(folder, caplog):
    before = read("rsna")
    shutil.rmtree(folder / "stage_2_train_images")
    for study in before.studies:
        write_image(folder / "png" / f"{study.id}.png", (8, 8))
    release = read("rsna")
    assert release.name == "rsna-train.without-headers"
    assert "50 of RSNA's images" in caplog.text
    assert [each.grounded for each in release.studies] == [each.grounded for each in before.studies]
    assert all(study.images[0].path.is_file() for study in release.studies)


def test_patients_come_from_the_map_to_nihs_names(folder):
    path = folder / "pneumonia-challenge-dataset-mappings_2018.json"
    items = [
        {"img_id": f"{n // 2:08}_00{n % 2}.png", "subset_img_id": name_of(n)} for n in range(50)
    ]
    path.write_text(json.dumps(items))
    studies = by_id("rsna")
    assert [studies[name_of(n)].patient for n in (1, 2, 3)] == ["00000000", "00000001", "00000001"]
    assert read("rsna").name == "rsna-train.patients"
    path.write_text(json.dumps(items[2:]))
    with pytest.raises(SetupError, match="lacks 2 of the images"):
        read("rsna")


@pytest.mark.parametrize(
    ("table", "cells", "message"),
    [
        (0, {"Target": 0}, "line 2: 'Target' contradicts the class"),
        (0, {"width": ""}, "line 2: the box lacks a number"),
        (1, {"class": "Pneumonia"}, "line 2: the class must be"),
        (1, {"patientId": "other"}, "has no class for 1 images"),
        (1, {"patientId": name_of(1)}, "line 3: 'class' differs from that on line 2"),
    ],
)
def test_a_bad_row_is_named(folder, table, cells, message):
    tables = rsna.tables()
    first, *rest = tables[table]
    if cells.get("patientId") == name_of(1):
        rest.append(first)
    write_csv(folder / (rsna.LABELS, rsna.DETAILS)[table], [first | cells, *rest])
    with pytest.raises(SetupError, match=message):
        read("rsna")


def test_the_real_subset_is_a_partial_copy(shared, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(shared / "data"))
    release = read("rsna")
    assert (release.name, len(release.studies), release.published_size) == (
        "rsna-train",
        40,
        26_684,
    )
    assert Counter(study.images[0].projection for study in release.studies) == {"AP": 23, "PA": 17}
    assert all(study.sex and study.age_years for study in release.studies)


def test_the_full_tables_have_the_published_counts(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA_RSNA", str(tmp_path))
    for table in (shared / "data" / "rsna" / "full").iterdir():
        shutil.copyfile(table, tmp_path / table.name)
    write_image(tmp_path / "0004cfab-14fd-4e49-80ba-63a80b6bddd6.png")
    studies = read("rsna").studies
    classes = Counter(study.labels.get("Lung Opacity") for study in studies)
    assert classes == {True: 6012, False: 8851, None: 11_821}
    boxes = Counter(len(each.boxes) for study in studies for each in study.grounded)
    assert boxes == {1: 2614, 2: 3266, 3: 119, 4: 13}
