"""Tables of format 1, as users have written them. Never edit these files: add new ones."""

import json

import pytest

from cxr_tasks.core.dataset import DATASETS, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Box, Change, Finding, Image, Study, View
from cxr_tasks.runs import inputs
from cxr_tasks.tasks.protocols import tiers
from support.paths import FORMATS


def image(name, view=View.FRONTAL, projection=""):
    return Image(f"images/{name}", FORMATS / "images" / name, view, projection)


def read_manifest(path):
    return DATASETS["custom"].read(Request(path)).studies


@pytest.mark.parametrize("name", ["manifest-1.csv", "manifest-1.jsonl"])
def test_a_manifest(name, caplog):
    first = Study(
        "007",
        (image("a.png", projection="PA"), image("a-side.png", View.LATERAL)),
        "p1",
        findings="The lungs are clear.",
        impression="No acute disease.",
        indication="Cough, fever.",
        technique="PA and lateral.",
        comparison="None",
        labels={"No Finding": True, "Edema": False, "Cardiomegaly": False, "Pneumothorax": False},
        sex="F",
        age_years=57,
    )
    second = Study(
        "008",
        (image("b.dcm", projection="AP"),),
        "p1",
        findings="Mild edema.\nThe heart is enlarged – 30° rotation.",
        impression="Edema.",
        indication="Dyspnoea.",
        technique="Portable.",
        comparison="2024-03-15",
        grounded=(Finding("Mild edema.", (Box(0.1, 0.2, 0.8, 0.7),), "Edema"),),
        prior=first,
        labels={"No Finding": False, "Edema": True, "Cardiomegaly": True},
        progression={"Edema": Change.WORSENED, "Pleural Effusion": Change.STABLE},
        sex="F",
        age_years=58,
    )
    third = Study(
        "009",
        (image("c.jpg"),),
        "p2",
        findings="A small right pneumothorax.",
        prior=Study("009-prior", (image("c-old.jpg"),), "p2", "No pneumothorax."),
        labels={"Pneumothorax": True},
        sex="M",
    )
    assert read_manifest(FORMATS / name) == [first, second, third]
    assert caplog.text == ""


def test_a_tier_file():
    file = tiers.read(FORMATS / "tiers-1.csv")
    assert file.is_estimated
    assert {name: entry.tier for name, entry in file.entries.items()} == {
        "images/a.png": "standard",
        "images/b.dcm": "mild",
        "images/c.jpg": "severe",
        "images/d.png": "auxiliary",
    }


def test_a_table_of_reports_and_references():
    samples = inputs.read(FORMATS / "predictions-1.csv", Options()).samples
    assert [(it.id, it.patient, it.reply, it.reference) for it in samples] == [
        ("007", "p1", "No effusion, no edema.", "The lungs are clear."),
        ("008", "p1", 'Findings:\nA 5 mm "nodule".', "Mild edema – 30° rotation."),
        ("009", None, "", "A small right pneumothorax."),
    ]


@pytest.mark.parametrize(
    ("name", "flags", "metric", "value"),
    [
        ("predictions-choices-1.csv", (), "accuracy", 0.5),
        ("predictions-sets-1.json", (), "jaccard", 0.75),
        ("predictions-boxes-1.jsonl", ("--boxes", "qwen2.5-vl"), "iou", 0.5),
    ],
)
def test_a_table_of_other_answers(cli, name, flags, metric, value):
    status, out, err = cli("score", FORMATS / name, "--json", *flags)
    assert status == 0, err
    assert json.loads(out)["scores"][metric]["value"] == value


def test_a_table_of_reports_to_label(cli, tmp_path):
    output = tmp_path / "labels.csv"
    cli("label", FORMATS / "reports-1.csv", "--labeller", "rules", "--output", output)
    assert output.read_text().splitlines()[1:] == ["007,,,,,,1,,,,0,,,,", "008,,,,,,,,-1,,,,,,"]


def test_a_report_that_a_spreadsheet_replaced_is_not_labelled(cli, tmp_path):
    (tmp_path / "r.csv").write_text("id,text\n1,#2 rib fracture!\n2,#NAME?\n")
    status, _, err = cli(
        "label", tmp_path / "r.csv", "--labeller=rules", "--output", tmp_path / "l"
    )
    assert status == 2
    assert "line 3: 'text' must be a text, but is #NAME?" in err


@pytest.mark.parametrize(
    ("read", "table"),
    [
        (read_manifest, "id,image,format\n1,a,{}"),
        (lambda path: tiers.read(path).entries, "image,tier,format\na,mild,{}"),
    ],
)
def test_only_a_number_in_the_column_format_is_a_version(tmp_path, read, table):
    path = tmp_path / "t.csv"
    for mark in ("", "1", "1.0", "DICOM"):
        path.write_text(table.format(mark))
        assert len(read(path)) == 1
    path.write_text(table.format(2))
    with pytest.raises(SetupError, match=r"line 2: .*version as 2.*Upgrade"):
        read(path)
