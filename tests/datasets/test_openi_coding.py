import csv
import shutil
from collections import Counter

import pytest

from cxr_tasks.core.vocabulary import present, standard_name
from cxr_tasks.datasets.openi.coding import labels_of
from support.trees.parts import by_id


@pytest.mark.parametrize(
    "codes", [[], [""], ["No Indexing"], ["Technical Quality of Image Unsatisfactory "]]
)
def test_a_report_that_was_not_coded_is_unknown(codes):
    assert labels_of(codes) == {}


def test_normal_denies_only_what_the_coding_can_say():
    labels = labels_of(["normal"])
    assert (present(labels), len(labels)) == (("No Finding",), 19)
    assert "Enlarged Cardiomediastinum" not in labels


@pytest.mark.parametrize(
    ("code", "name", "expected"),
    [
        ("Cardiomegaly/mild", "Cardiomegaly", True),
        ("Cardiomegaly/borderline", "Cardiomegaly", None),
        ("Cardiac Shadow/enlarged", "Cardiomegaly", None),
        ("Cardiomegaly", "No Finding", False),
        ("Spine/degenerative", "No Finding", None),
        ("Catheters, Indwelling/right", "No Finding", None),
        ("Thickening/pleura/apex", "Pleural Thickening", True),
        ("Thickening/lung/bronchi", "Pleural Thickening", None),
        ("Opacity/lung/base/left", "Lung Opacity", True),
        ("Opacity/ribs/left", "Lung Opacity", None),
        ("Pulmonary Atelectasis/base", "Lung Opacity", None),
        ("Airspace Disease/lung", "Consolidation", None),
        ("Mass/mediastinum", "Mass", None),
        ("Pericardial Effusion", "Pleural Effusion", False),
        ("Costophrenic Angle/left/blunted", "Pleural Effusion", None),
        ("Hydropneumothorax/right", "Pneumothorax", True),
        ("Subcutaneous  Emphysema", "Emphysema", False),
        ("Cystic Fibrosis", "Fibrosis", False),
        ("Fractures, Bone/ribs/healed", "Fracture", True),
    ],
)
def test_head_terms_and_qualifiers(code, name, expected):
    assert labels_of([code]).get(name) is expected


def test_a_plain_code_outweighs_a_vague_one():
    assert labels_of(["Cardiac Shadow/enlarged", "Cardiomegaly"])["Cardiomegaly"] is True


@pytest.fixture
def kaggle(shared, monkeypatch):
    monkeypatch.setenv("CXR_DATA_OPENI", str(shared / "data" / "openi-full" / "kaggle"))
    return by_id("openi-kaggle")


def test_nlms_files_and_kaggles_table_give_the_same_labels(kaggle, shared, tmp_path, monkeypatch):
    real = shared / "data" / "openi"
    shutil.copytree(real / "ecgen-radiology", tmp_path / "openi", copy_function=shutil.copyfile)
    (tmp_path / "openi").chmod(0o700)
    (tmp_path / "openi" / "CXR0_none.png").touch()  # spares the telling of views
    monkeypatch.setenv("CXR_DATA_OPENI", str(tmp_path / "openi"))
    studies = [study for study in by_id("openi").values() if study.id in kaggle]
    assert sum(bool(study.labels) for study in studies) > 90
    assert all(study.labels == kaggle[study.id].labels for study in studies)


def test_agreement_with_negbios_reading_of_the_codes(kaggle, shared):
    """The figures of docs/verification.md."""
    with (shared / "data" / "openi-labels" / "openi_gld_std14.csv").open() as file:
        theirs = {row.pop("filename"): row for row in csv.DictReader(file)}
    verdicts = [
        (name, kaggle[study].labels[name] == (cell == "1"))
        for study, row in theirs.items()
        for column, cell in row.items()
        if (name := standard_name(column)) in kaggle[study].labels
    ]
    differing = Counter(name for name, agree in verdicts if not agree)
    assert differing == {"Hernia": 46, "Pleural Effusion": 5, "Pneumothorax": 4, "Emphysema": 4}
    assert len(verdicts) == 52_820
    assert sum(not study.labels for study in kaggle.values()) == 98
