"""Inputs, predictions and aggregates for other people."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from cxr_tasks.core.records import Answer, Facts, Sample, SentImage
from cxr_tasks.core.signature import Signature
from cxr_tasks.metrics.compute import Score
from cxr_tasks.runs import record
from cxr_tasks.runs.run import Run
from support.studies import REPORTS, write_manifest

TASK = "cxr_findings_custom"
MARK = "MARKER"


@pytest.fixture
def export(cli, tmp_path):
    """Gives the text that was written, or else the message."""

    def run(*arguments):
        status, _, error = cli("export", *arguments, "--output", tmp_path / "exported")
        return error if status else (tmp_path / "exported").read_text()

    return run


@pytest.fixture
def manifest(tmp_path):
    return "--metadata", f"cxr_manifest={write_manifest(tmp_path)}"


def saved(run, folder):
    record.write(run, folder / "run.jsonl")
    return folder / "run.jsonl"


def test_inputs_hold_no_reference_unless_asked(export, manifest, tmp_path):
    for form in ("jsonl", "rexrank"):
        arguments = ("inputs", TASK, "--format", form, *manifest)
        assert not any(report in export(*arguments) for report in REPORTS)
        assert all(report in export(*arguments, "--with-references") for report in REPORTS)
    line = json.loads(export("inputs", TASK, *manifest).splitlines()[1])
    assert (line["format"], line["id"], line["context"]) == (1, "s1", {"indication": "Cough."})
    assert (line["images"], line["sizes_px"]) == ([str(tmp_path / "1.png")], [[48, 64]])
    assert json.loads(export("inputs", TASK, "--format", "rexrank", *manifest))["s1"] == {
        "key_image_path": "1.png",
        "image_path": ["1.png"],
        "frontal_lateral": ["Frontal"],
        "context": "Indication: Cough.",
    }


def test_exports_that_would_mislead_are_refused(export, demo):
    assert "--images" in export("inputs", "cxr_demo_robustness_mild")
    assert "--images" in export("inputs", "cxr_demo", "--metadata", "cxr_control=blank")
    assert "--images" in export("inputs", "cxr_demo_locate", "--boxes", "qwen2.5-vl")
    assert "holds reports on images" in export("inputs", "cxr_demo_single", "--format", "rexrank")


def test_answers_are_held_to_the_inputs_that_they_answer(export, cli, manifest, tmp_path):
    lines = [json.loads(line) for line in export("inputs", TASK, *manifest).splitlines()]

    def error(*flags, answered=6, **more):
        rows = [line | more | {"prediction": "Clear."} for line in lines[:answered]]
        (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows + lines[answered:])))
        return cli("import", TASK, tmp_path / "a.jsonl", "--model", "m", *manifest, *flags)[2]

    assert "Imported 6" in error()
    assert "2 of 6 ids are missing" in error(answered=4)
    assert "Repeat the task and options" in error("cxr_degrade=mild")
    assert "later release" in error(format=2)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("cxr_demo_context", {"cxr_metrics": "bleu4,rules_f1_macro14"}),
        ("cxr_demo_grounded", {"cxr_boxes": "maira-2"}),
        ("cxr_demo_locate", {"cxr_boxes": "qwen2.5-vl", "cxr_degrade": "severe"}),
        ("cxr_demo_phrase", {"cxr_boxes": "paligemma"}),
        ("cxr_demo_single", {"cxr_control": "shuffled"}),
        ("cxr_demo_diseases", {}),
        ("cxr_demo_summary", {"cxr_metrics": "rougeL"}),
        ("cxr_demo_cmeee", {}),
    ],
)
def test_a_round_trip_gives_the_scores_of_lm_evals_run(task, options, export, cli, demo, tmp_path):
    from support.evaluation import evaluate
    from support.replay import Replay, perfect_reply

    options = options | {"cxr_limit": 4, "cxr_image_max_side": 200}
    replies = []

    def reply(doc):  # every other reply answers the question before
        replies.append(replies[-1] if len(replies) % 2 else perfect_reply(doc))
        return replies[-1]

    def seen(prompt, images):
        pixels = tuple(image.convert("L").tobytes() for image in images)
        return prompt.replace("<image>", ""), pixels

    model = Replay(reply=reply)
    ours = record.read(Path(evaluate(model, [task], options)["configs"][task]["cxr"]["record"]))
    known = {
        seen(args[0], args[2]["visual"] if args[2:] else ()): text
        for args, text in zip(model.seen, replies, strict=True)
    }
    flags = ("--metadata", json.dumps(options))
    text = export("inputs", task, "--images", tmp_path / "pixels", *flags)
    answers = [
        line | {"prediction": known[seen(line["prompt"], map(Image.open, line["images"]))]}
        for line in map(json.loads, text.splitlines())
    ]
    (tmp_path / "answers.json").write_text(json.dumps(answers))
    path = cli("import", task, tmp_path / "answers.json", "--model", "m", *flags)[1].strip()
    assert cli("score", path, "--save")[0] == 0

    def benchmark(run):
        return {
            name: replace(score, signature_parts=Signature(score.signature_parts.benchmark))
            for name, score in run.scores.items()
        }

    assert benchmark(record.read(Path(path))) == benchmark(ours)
    assert any(0 < (score.value or 0) < 1 for score in ours.scores.values())


def test_predictions_in_rexranks_form(export, tmp_path):
    sample = Sample("50000001", "<think>Hm.</think>Findings: Clear.", "Normal.", "10000032")
    path = saved(Run([sample], "report", (), dataset="mimic"), tmp_path)
    key = "p10000032_s50000001"
    assert json.loads(export("predictions", path)) == {key: {"model_prediction": "Clear."}}
    entry = json.loads(export("predictions", path, "--with-references"))[key]
    assert (entry["section_findings"], entry["section_impression"]) == ("Normal.", "")
    theirs = tmp_path / "test.json"
    theirs.write_text(json.dumps({"s50000001": {"context": "Cough."}}))
    (tmp_path / "exported").unlink()  # its ids are others, so it would not be replaced
    assert json.loads(export("predictions", path, "--into", theirs)) == {
        "s50000001": {"context": "Cough.", "model_prediction": "Clear."}
    }
    theirs.write_text(json.dumps({key: {}, "s50000002": {}}))
    assert "1 of the 2 studies" in export("predictions", path, "--into", theirs)


def marked_run(patients=12):
    facts = Facts((MARK,), MARK, (MARK,), MARK, 987654, MARK)
    image = SentImage(MARK, f"/{MARK}", MARK, (987654, 1), (987654, 1))
    sample = Sample("", MARK, MARK, "", MARK, [image], MARK, Answer(MARK), None, facts, MARK)
    samples = [
        replace(
            sample,
            id=f"{MARK}{number}",
            patient=f"{MARK}{number % patients}",
            facts=replace(facts, topic="Mass" if number % patients == 0 else MARK),
        )
        for number in range(144)
    ]
    settings = {"decoding": MARK, MARK: "1", "boxes": f"/home/{MARK}", "max_side": "1024"}
    per_label = {
        MARK: {"value": 1, "n": 132},
        "Mass": {"value": 1, "n": 12},  # all of one patient
        "Hernia": {"f1": 1, "support": 10},
        "Edema": {"f1": 0.5, "support": 11, MARK: 1},
    }
    signed = Signature({"data": "mimic.1", "file": MARK, "scorer": f"a/{MARK}"}, {"x": MARK})
    score = Score(0.25, signed, 0.2, 0.3, 0.01, per_label, {MARK: 1})
    return Run(
        samples,
        "report",
        [MARK],
        Signature(settings, settings, settings),
        task=MARK,
        task_version=f"/{MARK}",
        dataset=MARK,
        model={"name": f"/home/{MARK}/ours/", "peft": MARK},
        box_dialect={"name": MARK},
        created=MARK,
        software={MARK: MARK},
        counts={MARK: 987654},
        scores={"bleu4": score, MARK: score},
        unscored={MARK: MARK},
    )


def test_aggregates_hold_nothing_of_a_patient(export, tmp_path):
    text = export("aggregates", saved(marked_run(), tmp_path))
    assert not re.search(f"{MARK}|987654|{tmp_path.name}", text, re.IGNORECASE)
    (run,) = json.loads(text)["runs"]
    score = run["scores"]["bleu4"]
    assert (run["model"], run["n"], score["value"], score["high"]) == ("ours+peft", 144, 0.25, 0.3)
    assert (list(score["per_label"]), score["labels_withheld"]) == (["Edema"], 3)
    assert "data:mimic.1" in score["signature"] and "max_side:1024" in score["signature"]


def test_aggregates_need_scores_and_enough_patients(export, tmp_path):
    assert "covers 10 patients" in export("aggregates", saved(marked_run(10), tmp_path))
    shard = replace(marked_run(), shard=(0, 2), whole=(288, "hash"))
    assert "is a shard" in export("aggregates", saved(shard, tmp_path))
    assert "--save" in export("aggregates", saved(replace(marked_run(), scores={}), tmp_path))


def test_an_export_never_overwrites_its_source(cli, tmp_path):
    path = saved(marked_run(), tmp_path)
    for what in ("predictions", "aggregates"):
        assert "overwrite" in cli("export", what, path, "--output", path)[2]


def test_aggregates_keep_models_apart(export, tmp_path):
    models = [
        {"name": "a/final"},
        {"name": "b/final"},
        {"name": "a/final", "peft": "runs/lora/"},
        {"name": "a/final", "label": "tuned"},
    ]
    texts = [export("aggregates", saved(replace(marked_run(), model=m), tmp_path)) for m in models]
    runs = [json.loads(text)["runs"][0] for text in texts]
    assert [run["model"] for run in runs] == ["final", "final", "final+peft", "tuned"]
    assert len({run["model_hash"] for run in runs}) == 4
