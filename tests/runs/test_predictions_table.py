"""Choices, sets and boxes that come from a table or from Python."""

import json
import re
import subprocess
import sys
from dataclasses import astuple

import pytest

from cxr_tasks import Box, Finding, SetupError, score
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Kind, Sample, SentImage
from cxr_tasks.runs import predictions_table
from cxr_tasks.runs.pairs import answered
from support.studies import write_table

CHOICES = [
    {"prediction": "The answer is C", "reference": "C", "options": ["a", "b", "c"]},
    {"prediction": "A small effusion", "reference": "a", "options": ["Edema", "Mass", "Hernia"]},
]
SETS = [
    {"prediction": "Edema, enlarged heart", "reference": ["Cardiomegaly", "Edema"]},
    {"prediction": "Edema", "reference": ["Cardiomegaly", "Edema"]},
]
SIZE = {"width": 560, "height": 1120}
BOXES = [
    {"prediction": '{"bbox_2d": [0, 0, 280, 280]}', "reference": [[0, 0, 0.5, 0.25]], **SIZE},
    {"prediction": "I see none.", "reference": [[0, 0, 0.5, 0.25]], **SIZE},
]
GROUNDED = [
    {"prediction": text, "reference": [{"text": "Edema.", "boxes": [[0.1, 0.1, 0.5, 0.5]]}]}
    for text in ("Edema. [0.1, 0.1, 0.5, 0.5]", "Clear.")
]


def table(folder, rows, suffix=".jsonl"):
    rows = [{"id": place} | row for place, row in enumerate(rows)]
    path = folder / f"table{suffix}"
    if suffix == ".csv":
        return write_table(path, rows)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("rows", "metric", "flags"),
    [
        (CHOICES, "accuracy", ()),
        ([row | {"options": None} for row in CHOICES], "accuracy", ()),
        (SETS, "jaccard_acc", ()),
        (BOXES, "iou", ("--boxes", "qwen2.5-vl")),
        (GROUNDED, "rules_box_iou", ()),
    ],
)
def test_a_table_of_each_kind_is_scored(cli, tmp_path, rows, metric, flags, is_named, suffix):
    named = ("--metrics", metric) * is_named
    status, out, err = cli("score", table(tmp_path, rows, suffix), "--json", *flags, *named)
    assert status == 0, err
    assert json.loads(out)["scores"][metric]["value"] == 0.5


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (SETS, "--metrics jaccard,iou", "Score them apart"),
        (
            SETS,
            "--metrics bleu4",
            "bleu4 scores a text, but each answer here is a list of findings",
        ),
        (SETS, "--no-clean", "only on plain reports"),
        ([CHOICES[1] | {"options": "Edema, Mass"}], "", "only one option for 0"),
        ([{"prediction": "a", "reference": "Edema."}], "--boxes maira-2", "hold no boxes"),
        (CHOICES, "--metrics iou", "line 1: the reference must be a list of"),
        ([BOXES[0] | {"reference": [[0, 0, 280, 280]]}], "", "line 1: .* fractions of the image"),
        ([BOXES[0] | {"reference": [["0", "0", "0.5", "1"]]}], "", "line 1: .* Unquote its"),
        ([BOXES[0] | {"reference": "['0', '0', '0.5', '1']"}], "", "line 1: .* Unquote its"),
        ([{"prediction": "Edema.", "reference": "FINDINGS:"}], "", "no reference can be read as"),
        ([BOXES[0] | {"width": "wide"}], "", "line 1: the width and height"),
        ([BOXES[0] | {"height": "1.120"}], "", "line 1: the width and height"),
        ([SETS[0] | {"patient": "1.23457E+11"}], "", "line 1: the patient must be an id with all"),
        ([BOXES[0] | {"width": None, "height": None}], "--boxes qwen2.5-vl", "width and height"),
        (BOXES, "--boxes qwen25vl-x", "qwen2.5-vl"),
    ],
)
def test_a_table_that_cannot_be_scored_so_is_refused(cli, tmp_path, rows, flags, message):
    status, out, err = cli("score", table(tmp_path, rows), *flags.split())
    assert (status, out) == (2, "")
    assert re.search(message, err)


def test_the_missing_values_of_r_join_no_patients():
    sample = predictions_table.sample_of("a", "NA", "A", "NA", "NA", ("NA", "NA"))
    assert sample == Sample("a", "NA", "A", None, images=[])


def test_python_scores_each_kind():
    def value(rows, metric, **arguments):
        sides = ([row[side] for row in rows] for side in ("prediction", "reference"))
        return score(*sides, metric, **arguments)[metric].value

    assert value(CHOICES, "accuracy", choices=[row["options"] for row in CHOICES]) == 0.5
    assert value(SETS, "jaccard") == 0.75
    boxes = [row | {"reference": [Box(0, 0, 0.5, 0.25)]} for row in BOXES]
    assert value(boxes, "iou", sizes=[(560, 1120)] * 2, options={"cxr_boxes": "qwen2.5-vl"}) == 0.5
    edema = [Finding("Edema.", (Box(0.1, 0.1, 0.5, 0.5),))]
    raw = [row | {"reference": edema} for row in GROUNDED]
    assert value(raw, "rules_box_iou", options={"cxr_boxes": "fractions"}) == 0.5
    assert value([{"prediction": edema, "reference": edema}], "rules_box_iou") == 1
    with pytest.raises(SetupError, match="cxr_boxes"):
        value(raw, "rules_box_iou")


def test_a_back_ends_stretch_of_a_square_image_is_not_taken_for_padding():
    image = SentImage("a", "", "", size_px=(1024, 1024), sent_px=(896, 448))
    sample = Sample(
        "a", '{"box_2d": [300, 100, 700, 500]}', "[[0.1, 0.3, 0.5, 0.7]]", images=[image]
    )
    ((answer, _),) = answered(
        predictions_table.run_of([sample], Kind.BOXES, Options(boxes="medgemma"))
    )
    assert astuple(answer.findings[0].boxes[0]) == pytest.approx((0.1, 0.3, 0.5, 0.7))


def test_a_prediction_may_be_a_list_as_in_an_import(cli, tmp_path):
    def value(metric, *predictions, reference):
        rows = [{"prediction": each, "reference": reference} for each in predictions]
        status, out, err = cli("score", table(tmp_path, rows), "--json", "--metrics", metric)
        return err if status else json.loads(out)["scores"][metric]["value"]

    box, text = [[0, 0, 0.5, 0.25]], "Mild edema."
    assert value("iou", box, [[0, 0, 0.5, 0.5]], reference=box) == 0.75
    assert value("rougeL", [text], [{"caption": text}], [], [None], reference=text) == 0.5
    assert "line 1: 'prediction' holds more than one" in value("rougeL", [text, ""], reference=text)


def test_scoring_a_table_imports_no_dataset(tmp_path):
    path = table(tmp_path, [{"prediction": "Mild edema.", "reference": "Edema."}], ".csv")
    code = "import sys, cxr_tasks.cli as cli; status = cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", f"{code}; sys.exit(status)", "score", path]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "rougeL" in out and "cxr_tasks.runs.scoring" in out
    assert "cxr_tasks.datasets" not in out
