"""Other programs' predictions, joined to a task."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.core.records import Image, Question, Study
from cxr_tasks.runs import record
from cxr_tasks.runs.exchange import matching
from cxr_tasks.runs.exchange.predictions import Prediction
from support import asking
from support.studies import REPORTS, write_manifest, write_table

TASK = "cxr_findings_custom"
REPLIES = {f"s{number}": f"Reply {number}." for number in range(len(REPORTS))}
ROWS = [{"id": key, "prediction": text} for key, text in REPLIES.items()]


@pytest.fixture
def imported(cli, tmp_path):
    """Gives the run, or None, and the messages. There are no images unless a test makes them."""
    manifest = write_manifest(tmp_path)
    for image in tmp_path.glob("*.png"):
        image.unlink()

    def run(content, *flags, task=TASK, manifest=manifest):
        path = content
        if not isinstance(content, Path):
            path = tmp_path / "theirs.json"
            path.write_text(json.dumps(content))
        more = ("--metadata", f"cxr_manifest={manifest}")
        status, out, error = cli("import", task, path, "--model", "theirs", *flags, *more)
        assert status == (0 if out else 2)
        return (record.read(Path(out.strip())) if out else None), error

    return run


def replies_of(run):
    return {sample.id: sample.reply for sample in run.samples}


@pytest.mark.parametrize(
    "content",
    [
        ROWS[::-1],
        REPLIES,
        {key: [text] for key, text in REPLIES.items()},
        {key: [{"caption": text}] for key, text in REPLIES.items()},
        {key: {"report": "Theirs.", "model_prediction": text} for key, text in REPLIES.items()},
        [{"image_id": key, "caption": text} for key, text in REPLIES.items()],
        {"annotations": [{"id": 1, "image_id": k, "caption": v} for k, v in REPLIES.items()]},
        [{"Study ID": k, "subject_id": 1, "report": v} for k, v in REPLIES.items()],
        [row | {"reference": "Theirs."} for row in ROWS],
    ],
)
def test_each_form_gives_the_same_run(imported, content):
    run, _ = imported(content)
    assert list(replies_of(run).items()) == list(REPLIES.items())
    assert [sample.reference for sample in run.samples] == REPORTS
    assert [sample.patient for sample in run.samples[:3]] == ["p0", "p0", "p1"]
    assert {sample.facts.given for sample in run.samples} == {None}
    assert run.signature.condition == {"prompt": "unknown"}
    assert run.signature.adapter == {"imported": "own-inputs"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({key: {"report": "A.", "context": "B"} for key in REPLIES}, "--prediction-column"),
        ([{"id": "s0", "pred": "A.", "reply": "B."}], "--prediction-column"),
        ([{"id": "s0", "instruction": "A.", "output": "B."}], "--prediction-column"),
        ([{"id": "s0", "query": "A.", "response": "B."}], "--prediction-column"),
        ([{"id": "s0", "said": "A."}], "--prediction-column"),
        ([{"name": "s0", "prediction": "A."}], "--id-column"),
        ({key: ["One beam.", "Another."] for key in REPLIES}, "more than one text"),
        ([*ROWS, {"id": None, "prediction": "A."}], "missing on item 7"),
        ({"elsewhere": "A."}, "no id matches"),
        (list(REPLIES.values()), "not a JSON object"),
        ({}, "no rows"),
    ],
)
def test_an_unclear_file_is_refused(imported, content, message):
    run, error = imported(content, "--missing", "empty")
    assert run is None and message in error


def test_columns_can_be_named(imported, tmp_path):
    rows = [{"id": 0, "name": k, "said": v, "prediction": "No."} for k, v in REPLIES.items()]
    path = write_table(tmp_path / "t.csv", rows)
    assert (
        replies_of(imported(path, "--id-column", "Name", "--prediction-column", "said")[0])
        == REPLIES
    )


def test_missing_ids_stop_the_import_or_show_in_the_signature(imported):
    rows = [*ROWS[:4], {"id": "s99", "prediction": "A."}]
    run, error = imported(rows)
    assert run is None and "2 of 6 ids are missing (s4, s5)" in error and "1 extra ids" in error
    whole, empty, skipped = (
        imported(*each)[0]
        for each in ([ROWS], [rows, "--missing", "empty"], [rows, "--missing", "skip"])
    )
    assert replies_of(empty) == REPLIES | {"s4": "", "s5": ""}
    assert empty.signature.benchmark == whole.signature.benchmark
    assert empty.signature.adapter["missing_as_empty"] == "2"
    assert (len(skipped.samples), skipped.signature.benchmark["missing_left_out"]) == (4, "2")


def test_duplicates(imported):
    run, error = imported([*ROWS, ROWS[0]])
    assert replies_of(run) == REPLIES and "1 duplicate rows" in error
    rows = [*ROWS, {"id": "s0", "prediction": "A secret."}]
    run, error = imported(rows)
    assert run is None and "s0 (item 1, item 7)" in error and "secret" not in error
    run, _ = imported(rows, "--duplicates", "first")
    assert replies_of(run) == REPLIES and run.signature.adapter["first_of_duplicates"] == "1"


def test_a_file_of_references_is_pointed_out(imported):
    references = {f"s{n}": [text.lower().replace(".", " .")] for n, text in enumerate(REPORTS)}
    assert "repeat their reference" in imported(references)[1]
    assert "repeat" not in imported(ROWS)[1]


def test_empty_predictions_are_counted(imported):
    assert "6 empty predictions" in imported([row | {"prediction": None} for row in ROWS])[1]


def test_a_record_is_not_imported(imported, home):
    imported(ROWS)
    assert "cxr-tasks score" in imported(next(home.rglob("*.jsonl")))[1]


def test_degraded_tasks_take_only_answers_to_our_pixels(imported):
    flags = ("--metadata", "cxr_degrade=mild")
    assert "--inputs exported" in imported(ROWS, *flags)[1]
    assert "degrade" in imported(ROWS, *flags, "--inputs", "exported")[0].signature.condition


def study(name, *images):
    return Study(name, tuple(Image(image, Path("files", f"{image}.jpg")) for image in images))


STUDIES = [
    study("CXR2384", "CXR2384_IM-0942-1001", "CXR2384_IM-0942-2001"),
    study("CXR1", "CXR1_1_IM-0001-4001"),
    study("CXR38_IM-1911", "CXR38_IM-1911/0.png"),
    study("CXR39_IM-1978", "CXR39_IM-1978/0.png"),
    study("50000001", "aa-bb", "cc-dd"),
    study("patient64541_study1", "patient64541_study1_view1_frontal"),
    *(study("Twin"), study("twin"), study("50000002_a")),
]


def joined(names, parts=("",), asked=STUDIES, any_view=True):
    questions = [
        Question(each.id + part, "", {}, each.images[:1], "") for each in asked for part in parts
    ]
    rows = [Prediction(name, name, "") for name in names]
    return matching.match(rows, questions, STUDIES, any_view=any_view)


@pytest.mark.parametrize(
    ("meant", "names"),
    [
        ("CXR2384", ["CXR2384_IM-0942", "cxr2384", "2384_IM-0942-2001.dcm.png"]),
        ("CXR2384", ["images\\CXR2384_IM-0942-1001.png", "CXR2384_IM-0942/0.png"]),
        ("CXR1", ["CXR1_1_IM-0001"]),
        ("CXR38_IM-1911", ["CXR38", "iu/images/CXR38_IM-1911/0.png", "CXR38_IM-1911-1001"]),
        ("50000001", ["s50000001", "p10000032_s50000001", "10000032_50000001", "50000001.0"]),
        ("50000001", ["tensor(50000001)", "files/p10/p10000032/s50000001/aa-bb.jpg", "cc-dd"]),
        ("patient64541_study1", ["valid/patient64541/study1/view1_frontal.jpg"]),
        ("patient64541_study1", ["patient64541/study1", "'patient64541_study1"]),
        ("twin", ["twin"]),
        (None, ["TWIN", "0.png", "2384", "1", "CXR238", "CXR23840_IM-1", "50000002_b", "s5000000"]),
    ],
)
def test_spellings(meant, names):
    for name in names:
        assert list(joined([name]).chosen) == [meant] * bool(meant), name


def test_the_shown_image_beats_the_other_views_of_its_study():
    found = joined(["cc-dd", "aa-bb"])
    assert (found.chosen["50000001"].id, len(found.outranked)) == ("aa-bb", 1)
    assert joined(["cc-dd"]).of_other_image
    assert joined(["cc-dd"], any_view=False).extra


def test_a_rival_that_is_not_asked_still_makes_a_name_ambiguous():
    asked = [each for each in STUDIES if each.id == "twin"]
    assert joined(["TWIN"], asked=asked).ambiguous
    assert joined(["Twin"], asked=asked).extra


def test_questions_on_one_study_need_their_part():
    found = joined(["s50000001", "s50000001/edema"], parts=("/edema", "/mass"))
    assert (list(found.chosen), len(found.ambiguous)) == (["50000001/edema"], 1)
    assert joined(["s50000001/mass"], parts=("/edema",)).extra
    assert joined(["s50000001"], parts=("/edema",)).chosen


PIECES = ["CXR2384", "_IM-0942", "s50000001", "/", "aa-bb", "twin", "Twin", ".png", "'", "0"]


@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)))
def test_every_row_is_accounted_for(names):
    found = joined(names)
    lost = (found.extra, found.ambiguous, found.outranked, found.repeated)
    rivals = sum(len(rows) - 1 for rows in found.conflicts.values())
    assert len(found.chosen) + rivals + sum(map(len, lost)) == len(names)
    assert found.chosen.keys() == joined(names[::-1]).chosen.keys()


def test_boxes_in_pixels_need_the_size_that_the_model_saw(imported, cli, tmp_path):
    grounded = [{"text": "A mass.", "boxes": [[0.5, 0.5, 1, 1]]}]
    manifest = asking.manifest(tmp_path, {"grounded": grounded}, {"grounded": grounded})

    def iou(rows, *flags):
        flags = ("--boxes", "pixels", "--missing", "empty", "--output", tmp_path / "r", *flags)
        run, error = imported(rows, *flags, task="cxr_phrase_custom", manifest=manifest)
        scores = run and json.loads(cli("score", tmp_path / "r", "--json")[1])["scores"]
        return scores["iou"]["value"] if run else error

    rows = [{"id": "s0", "prediction": [[30, 40, 60, 80]]}]
    assert "width and height" in iou(rows)
    assert iou(rows, "--inputs", "own") == 0.5
    (tmp_path / "0.png").unlink()
    (tmp_path / "r").unlink()
    assert iou([{"id": "s0", "prediction": "[5, 5, 10, 10]", "width": 10, "height": 10}]) == 0.5
    assert "item 1: the width" in iou([rows[0] | {"width": 10}])


def test_published_outputs_score_as_their_own_table_does(cli, shared, tmp_path, monkeypatch):
    outputs = shared / "data/openi-outputs/cvt2distilgpt2"
    (tmp_path / "data/openi").mkdir(parents=True)
    theirs = shutil.copy(next(shared.glob("data/openi-full/rexrank/*")), tmp_path / "data/openi")
    monkeypatch.setenv("CXR_DATA", str(tmp_path / "data"))

    def score(path):
        return json.loads(cli("score", path, "--metrics", "bleu4", "--json")[1])["scores"]["bleu4"]

    def run(path, task="cxr_findings_openi_rexrank"):
        return cli("import", task, path, "--model", "CvT2")

    made = run(outputs / "test_reports.csv")[1].strip()
    assert score(made)["value"] == score(outputs / "pairs.csv")["value"]
    other = run(outputs / "test_reports.csv", "cxr_findings_openi_r2gen")[1].strip()
    assert score(other)["value"] == score(made)["value"]
    assert run(theirs)[0] == 2  # its `report` is the reference
    assert cli("export", "predictions", made, "--into", theirs, "--output", tmp_path / "o")[0] == 0
    assert score(run(tmp_path / "o")[1].strip()) == score(made)


def test_the_output_of_a_training_file_is_no_prediction(imported):
    rows = [{"id": key, "output": "Theirs.", "predict": text} for key, text in REPLIES.items()]
    run, error = imported(rows)
    assert replies_of(run) == REPLIES
    assert "taken from 'predict'" in error


def test_a_fenced_object_of_texts_is_read(imported, tmp_path):
    (tmp_path / "chat.json").write_text(f"```json\n{json.dumps(REPLIES)}\n```\n")
    assert replies_of(imported(tmp_path / "chat.json")[0]) == REPLIES


def test_a_files_name_is_not_taken_for_another_studys_id(imported, tmp_path):
    files = {"1": "2.png", "2": "3.png", "3": "1.png"}
    rows = [{"id": key, "image": file, "findings": "Clear."} for key, file in files.items()]
    given = {"manifest": write_table(tmp_path / "crossed.csv", rows)}
    for column in ("id", "image_id"):
        run, _ = imported([{column: file, "prediction": file} for file in files.values()], **given)
        assert replies_of(run) == files
    assert replies_of(imported(files, **given)[0]) == files
    run, error = imported([{"image_id": key, "prediction": "A."} for key in files], **given)
    assert run is None and "3 ambiguous ids" in error


def test_imported_shards_merge_with_their_counts_added_up(imported, cli, tmp_path):
    shards = [tmp_path / f"shard{number}.jsonl" for number in range(4)]
    for number, path in enumerate(shards):
        flags = "--missing", "empty", "--output", path, "--metadata", f"cxr_shard={number}/4"
        imported(ROWS[:4], *flags)
    cli("merge", *shards, "--output", tmp_path / "whole.jsonl", "--metrics", "rougeL")
    whole, _ = imported(ROWS[:4], "--missing", "empty")
    assert record.read(tmp_path / "whole.jsonl").signature == whole.signature
    assert whole.signature.adapter["missing_as_empty"] == "2"
