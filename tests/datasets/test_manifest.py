import json

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.tasks import questions
from cxr_tasks.tasks.prompts import quoted
from cxr_tasks.tasks.registry import Task
from support.studies import write_manifest


def pose(manifest, **options):
    return questions.for_task(
        Task.named("cxr_findings_custom"), Options(manifest=manifest, **options)
    )


def test_json_lines_and_a_spreadsheets_csv_read_alike(tmp_path):
    study = {
        "id": "007",
        "patient": 3,
        "image": "x/a.png",
        "findings": "None",
        "indication": "Fièvre",
    }
    (tmp_path / "a.jsonl").write_text(json.dumps(study))
    (tmp_path / "b.csv").write_text(
        "My studies\nStudy ID;Subject ID;Image;Findings;Indication\n"
        "007;3;x\\a.png;None;Fièvre\n;;;;\n",
        "utf-16",
    )
    (question,) = pose(tmp_path / "a.jsonl").questions
    assert (question.id, question.patient, question.reference) == ("007", "3", "None")
    assert question.images[0].path == tmp_path / "x/a.png"
    assert pose(tmp_path / "b.csv").questions == [question]


def test_a_manifest_from_a_chinese_spreadsheet_is_read(tmp_path):
    findings = "Nodule 3×4 mm，right lung。No effusion。"
    text = f"id,image,findings,indication\r\na,img/1.png,{findings},T 38℃\r\n"
    (tmp_path / "m.csv").write_bytes(text.encode("gbk"))
    assert pose(tmp_path / "m.csv").questions[0].reference == findings


def test_ineligible_studies_are_counted(tmp_path, caplog):
    (tmp_path / "m.csv").write_text(
        "id,image,view,findings,indicaton\n1,a,PA,Clear.,\n2,b,,,\n3,,,Clear.,\n4,d,Lateral,Clear.,\n"
    )
    assert list(pose(tmp_path / "m.csv").counts.values()) == [4, 3, 2, 1]
    assert "not read: 'indicaton'" in caplog.text and "indication" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,image\n1,a\n", "findings"),
        ("id,image,findings\n1,a,x\n1,b,y\n", "duplicates"),
        ("id,image,findings,view\n1,a,x,oblique\n", "line 2: the view 'oblique'"),
        ("id,image,findings,format\n1,a,x,2\n", "line 2: .*Upgrade"),
        ("id,image,findings,patient\n1,a,x,1.23457E+11\n", "line 2: 'patient' .*lost digits"),
        ("id,image,findings,patient\n1,a,x,#REF!\n", "line 2: 'patient' .*#REF!.*a spreadsheet"),
        ("id,image,findings\n1,a,\n", "no study to ask about.* 0 with Findings"),
    ],
)
def test_a_bad_manifest_is_named(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(SetupError, match=message):
        pose(tmp_path / "m.csv")


@pytest.mark.parametrize("mark", ["NA", "nan", "#N/A", "<NA>", "NULL", "None"])
def test_a_mark_for_a_missing_value_is_no_patient_and_no_file(tmp_path, mark):
    columns = "patient,view,lateral,prior,prior_id,labels,Edema,grounded,progression"
    (tmp_path / "m.csv").write_text(f"id,image,findings,{columns}\n1,a,x{f',{mark}' * 9}\n")
    (question,) = pose(tmp_path / "m.csv").questions
    assert (question.patient, question.facts.has_prior) == (None, False)


def test_a_sex_or_age_that_is_not_understood_is_warned_of(tmp_path, caplog):
    (tmp_path / "m.csv").write_text("id,image,findings,sex,age\n1,a,x,2,0\n2,b,x,NA,>89\n")
    facts = [question.facts for question in pose(tmp_path / "m.csv").questions]
    assert [(each.sex, each.age_years) for each in facts] == [("", 0), ("", None)]
    assert "'sex' is taken as unknown on line 2." in caplog.text
    assert "'age' is taken as unknown on line 3." in caplog.text


def test_no_manifest_names_the_option():
    with pytest.raises(SetupError, match="cxr_manifest="):
        pose(None)


def test_skipping_changes_the_signature_only_if_something_is_skipped(tmp_path):
    manifest = write_manifest(tmp_path)
    assert pose(manifest, skip_bad_images=True).signature == pose(manifest).signature
    (tmp_path / "1.png").unlink()
    posed = pose(manifest, skip_bad_images=True)
    assert (len(posed.questions), posed.signature.benchmark["skipped"]) == (5, "1")


@given(
    st.lists(st.sampled_from(["<", ">", "<image>", "image", "im", "age", "|", " "])).map("".join)
)
def test_no_marker_enters_a_prompt(text):
    assert "<image>" not in quoted(text)


def test_only_control_tokens_leave_a_report():
    assert quoted("SpO2 <90%, age >65 <|image_pad|>\n{cough} [IMG]") == "SpO2 <90%, age >65 {cough}"


def test_options_are_read_from_text_or_json():
    metadata = {
        "cxr_metrics": "a, b",
        "cxr_skip_bad_images": "True",
        "cxr_image_max_side": 512,
        "token": "x",
    }
    assert Options.from_metadata(metadata) == Options(
        ("a", "b"), skip_bad_images=True, image_max_side=512
    )
    assert Options.from_metadata({"cxr_metrics": ["a"]}).metrics == ("a",)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"cxr_metric": "a"}, "Did you mean cxr_metrics"),
        ({"CXR-manifest": "a"}, "Did you mean cxr_manifest"),
        ({"cxr_metrics": ""}, "a list of names"),
        ({"cxr_skip_bad_images": "maybe"}, "true or false"),
        ({"cxr_image_max_side": -5}, "whole number"),
    ],
)
def test_a_bad_option_is_named(metadata, message):
    with pytest.raises(SetupError, match=message):
        Options.from_metadata(metadata)
