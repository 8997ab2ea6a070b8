import json
import shutil

import pytest

from cxr_tasks.core.dataset import DATASETS, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Change, Finding, View
from support import mimic_tree as tree

COCO = tree.MS_CXR.with_suffix(".json")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Without reports, which neither set needs."""
    folder = tree.write_all(tmp_path_factory.mktemp("mimic"))
    shutil.rmtree(folder / "mimic-cxr")
    return folder


@pytest.fixture
def data(written, tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(tmp_path / "data"))
    return shutil.copytree(written, tmp_path / "data", copy_function=shutil.copyfile)


def read(name):
    return DATASETS[name].read(Request())


def write_boxes(data, *changes):
    first = tree.ms_cxr_rows()[0]
    tree.write_csv(data / tree.MS_CXR, [first | change for change in changes])


def test_each_image_is_a_study(data):
    test, whole = read("ms-cxr"), read("ms-cxr-all")
    rows = tree.ms_cxr_rows()
    expected = {row["dicom_id"] for row in rows if row["split"] == "test"}
    assert [study.id for study in test.studies] == sorted(expected)
    assert test.counts == {"images": len(whole.studies), "in the test split": len(expected)}
    assert sum(len(it.boxes) for study in whole.studies for it in study.grounded) == len(rows)
    images = [study.first(View.FRONTAL) for study in whole.studies]
    assert all(image.path.is_file() for image in images)
    assert {image.projection for image in images} == {"PA", "AP"}


def test_boxes_are_grouped_by_phrase_and_kept_inside_the_image(data):
    both = {"label_text": " Basal  edema", "category_name": "edema", "y": 12, "w": 10, "h": 24}
    write_boxes(data, both | {"x": 35}, both | {"x": -2}, both | {"x": 35})
    (study,) = read("ms-cxr").studies
    boxes = (Box(0, 0.25, 0.2, 0.75), Box(0.875, 0.25, 1, 0.75))
    assert study.grounded == (Finding("Basal edema", boxes, "Edema"),)
    assert (study.labels, study.patient) == ({"Edema": True}, tree.VISITS[0].patient)


def test_the_coco_file_and_another_order_read_the_same(data):
    expected = read("ms-cxr").studies
    tree.write_csv(data / tree.MS_CXR, tree.ms_cxr_rows()[::-1])
    assert read("ms-cxr").studies == expected
    (data / tree.MS_CXR).unlink()
    assert (read("ms-cxr").source, read("ms-cxr").studies) == (data / COCO, expected)


@pytest.mark.parametrize(("size_px", "is_reshaped"), [((20, 24), False), ((32, 32), True)])
def test_boxes_do_not_move_on_a_resized_copy(data, caplog, size_px, is_reshaped):
    expected = read("ms-cxr").studies
    tree.write_images(data / tree.JPG / "files", size_px)
    assert read("ms-cxr").studies == expected
    assert "-resized-" in read("ms-cxr").name
    assert ("cropped or padded" in caplog.text) == is_reshaped
    assert "-resized-" in read("ms-cxr-t").name


def test_the_images_alone_are_enough_even_in_its_own_folder(data):
    (data / tree.JPG / "files").rename(data / "ms-cxr" / "files")
    shutil.rmtree(data / "mimic-cxr-jpg")
    assert all(study.images[0].path.is_file() for study in read("ms-cxr").studies)


def test_an_older_release_has_no_test_split(data):
    rows = [{key: row[key] for key in row if key != "split"} for row in tree.ms_cxr_rows()]
    tree.write_csv(data / "ms-cxr" / "MS_CXR_Local_Alignment_v1.0.0.csv", rows)
    expected = read("ms-cxr-all")
    assert expected.source == data / tree.MS_CXR
    shutil.rmtree(data / tree.MS_CXR.parent)
    assert read("ms-cxr-all").studies == expected.studies
    with pytest.raises(SetupError, match=r"no split.*v1\.1\.0.*ms-cxr-all"):
        read("ms-cxr")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": 0.3}, "empty or outside"),
        ({"x": 40}, "empty or outside"),
        ({"image_width": 0}, "empty or outside"),
        ({"h": "NaN"}, "'h' must be a number"),
        ({"x": "1,204"}, "'x' must be a number"),
        ({"category_name": "Gout"}, "not one of"),
        ({"label_text": "nan"}, "'label_text' is empty"),
        ({"path": "a.jpg"}, "'path' must be a path"),
        ({"split": ""}, "split must be"),
        ({"split": "val"}, "another path, size or split"),
    ],
)
def test_a_faulty_box_is_named(data, change, message):
    write_boxes(data, {}, change)
    with pytest.raises(SetupError, match=f"csv, line 3: .*{message}"):
        read("ms-cxr")


def test_a_faulty_coco_file_is_named(data):
    (data / tree.MS_CXR).unlink()
    coco = tree.as_coco(tree.ms_cxr_rows())
    del coco["annotations"][1]["bbox"]
    for content, message in ((coco, "annotation 2: .*'bbox' is missing"), ([], "COCO format")):
        (data / COCO).write_text(json.dumps(content))
        with pytest.raises(SetupError, match=message):
            read("ms-cxr")


def test_each_pair_is_a_study_with_labels_of_every_quality(data):
    rows, studies = tree.ms_cxr_t_rows(), read("ms-cxr-t").studies
    assert len({study.id for study in studies}) == len(rows)
    assert len({study.images for study in studies}) < len(rows)
    labels = [row[f"{name}_progression"] for row in rows for name in tree.TEMPORAL]
    changes = [change for study in studies for change in study.progression.values()]
    assert [changes.count(it) for it in Change] == [
        labels.count(it) for it in ("improving", "stable", "worsening")
    ]
    before, now = tree.VISITS[:2]
    (study,) = (it for it in studies if it.id == f"{now.frontal}_{before.frontal}")
    assert study.progression == {"Consolidation": "improved", "Pleural Effusion": "worsened"}
    assert (study.patient, study.first(View.FRONTAL).projection) == (now.patient, "AP")
    prior = study.prior.first(View.FRONTAL)
    assert prior.path == data / tree.JPG / "files" / before.folder / f"{before.frontal}.jpg"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edema_progression": "better"}, "must be improving, stable"),
        ({"consolidation_progression": "Stable "}, "contradicts"),
        ({"previous_dicom_id": ""}, "'previous_dicom_id' must be a path"),
        ({"dicom_id": "p11/p11000001/s50000001/a"}, "two patients"),
    ],
)
def test_a_faulty_pair_is_named(data, change, message):
    first = tree.ms_cxr_t_rows()[0]
    tree.write_csv(data / tree.MS_CXR_T, [first, first | change])
    with pytest.raises(SetupError, match=f"line 3: .*{message}"):
        read("ms-cxr-t")
