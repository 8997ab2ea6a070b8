import shutil

import pytest

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding
from cxr_tasks.core.vocabulary import present
from support.trees import cxr_al14
from support.trees.cxr_al14 import annotation
from support.trees.parts import read

CORNERS, BOX = (500, 600.0, 1000, 1800), Box(0.25, 0.25, 0.5, 0.75)
NODULE = annotation([("Nodule", CORNERS)])


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(tmp_path))
    cxr_al14.write(tmp_path / "cxr-al14")
    return tmp_path / "cxr-al14" / "CXR-AL14-2022"


def first_with(root, text, encoding="utf-8"):
    (root / "Annotations" / "000000.xml").write_text(text, encoding)
    return read("cxr-al14").studies[0]


def test_every_annotated_image_is_read_whatever_the_lists_say(root):
    (root / "project.xml").write_text("<project/>")
    release = read("cxr-al14")
    assert release.counts == {"annotated images": 50}
    assert all(study.images[0].path.is_file() for study in release.studies)
    assert len({name for study in release.studies for name in present(study.labels)}) == 15


def test_boxes_are_of_the_stated_size_and_not_of_a_resized_image(root):
    objects = [("Effusion", CORNERS), ("Venipuncture", CORNERS), ("effusion", (0, 0, 2010, 1200))]
    study = first_with(root, annotation(objects))
    assert study.grounded == (
        Finding("", (Box(0, 0, 1, 0.5), BOX), "Pleural Effusion"),
        Finding("", (BOX,), "Venous Catheter"),
    )
    assert present(study.labels) == ("Pleural Effusion", "Venous Catheter")
    assert study.labels["No Finding"] is study.labels["Nodule"] is False
    assert "Cardiomegaly" not in study.labels


def test_no_object_is_no_finding_and_a_device_alone_leaves_that_open(root):
    assert present(first_with(root, annotation([], None)).labels) == ("No Finding",)
    assert "No Finding" not in first_with(root, annotation([("Venipuncture", CORNERS)])).labels


@pytest.mark.parametrize("size", [None, (0, 0)])
def test_without_a_size_the_images_own_is_used(root, size):
    assert first_with(root, annotation([("Mass", (10, 12, 20, 36))], size)).grounded[0].boxes == (
        BOX,
    )
    (root / "JPEGImages" / "000000.jpg").unlink()
    with pytest.raises(SetupError, match=r"000000\.xml gives no <size>"):
        read("cxr-al14")


@pytest.mark.parametrize(
    ("declared", "encoding"), [("", "gbk"), ("GBK", "gbk"), ("", "utf-16"), ("", "utf-8-sig")]
)
def test_encodings_of_labelling_tools(root, declared, encoding):
    start = f'<?xml version="1.0" encoding="{declared}"?>' if declared else ""
    study = first_with(root, start + NODULE.replace("elsewhere", "胸片"), encoding)
    assert study.grounded == (Finding("", (BOX,), "Nodule"),)


def test_a_rare_box_without_area_is_counted_and_its_label_kept(root, caplog):
    study = first_with(root, annotation([("Nodule", (5, 5, 5, 90))]))
    assert (study.grounded, study.labels["Nodule"]) == ((), True)
    assert "1 of " in caplog.text
    assert "000000.xml, object 1" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NODULE[:-9], r"Cannot read .*000000\.xml"),
        ("<html/>", "is not a Pascal VOC annotation"),
        (NODULE.replace("Nodule", "Edema"), "object 1: 'Edema' is not one of"),
        (NODULE.replace("500", "nan"), "object 1: <bndbox> must have"),
        (annotation([("Mass", CORNERS)] * 9, (512, 512)), "9 of .* boxes have no area or reach"),
    ],
)
def test_a_bad_file_is_named(root, text, message):
    with pytest.raises(SetupError, match=message):
        first_with(root, text)


def test_two_annotations_of_one_name_are_refused(root):
    shutil.copytree(root / "Annotations", root.parent / "other" / "Annotations")
    with pytest.raises(SetupError, match="are for images of one name"):
        read("cxr-al14")
