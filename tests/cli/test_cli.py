import json
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, strategies as st
from PIL import Image

from cxr_tasks.core.records import Sample
from cxr_tasks.metrics.labellers import LABELLERS
from cxr_tasks.runs import record
from cxr_tasks.runs.run import Run
from support.studies import write_manifest, write_table

HEADER = "id,prediction,reference\n"


@pytest.fixture
def table(tmp_path):
    rows = ['a,"**Findings:** Mild edema.",Mild edema.', "b,,Clear.", "c,None,None", "NA,No.,No."]
    (tmp_path / "p.csv").write_text(HEADER + "\n".join(rows))
    return tmp_path / "p.csv"


@pytest.fixture
def stored(tmp_path):
    samples = [Sample("a", "Edema.", "Edema."), Sample("b", "", "Clear.")]
    record.write(Run(samples, "report", ["rouge1"]), tmp_path / "r.jsonl")
    return tmp_path / "r.jsonl"


def test_json_output_has_the_stated_shape(table, cli):
    status, out, _ = cli("score", table, "--metrics", "rouge1", "--json")
    printed = json.loads(out)
    score = printed["scores"].pop("rouge1")
    assert (status, printed) == (
        0,
        {"format": 1, "n": 4, "scores": {}, "outcomes": {"ok": 3, "empty": 1}},
    )
    assert list(score) == ["value", "low", "high", "signature", "answered"]
    assert score["low"] < score["value"] == 0.75 < score["high"]


def test_the_table_shows_outcomes_and_distinct_replies(table, cli):
    status, out, err = cli("score", table, "--per-label")
    lines = [line.split() for line in out.splitlines()]
    assert status == 0
    assert out.startswith("4 replies (3 ok, 1 empty)")
    assert ["replies_distinct", "1.0000"] in lines
    assert ["Edema", "1.0000", "1.0000", "1.0000", "1", "1"] in lines
    assert "Leaving out chexbert_f1_macro14" in err


def test_no_clean_scores_the_text_as_written(table, cli):
    score = json.loads(cli("score", table, "--metrics", "rouge1", "--json", "--no-clean")[1])[
        "scores"
    ]["rouge1"]
    assert score["value"] == pytest.approx((0.8 + 0 + 1 + 1) / 4)
    assert "parser:verbatim" in score["signature"]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (HEADER + "a,x,y\na,x,y\n", [], "duplicates: 'a' (line 2, line 3)"),
        (HEADER + "a,x,y\n,x,y\n", [], "missing on line 3"),
        ("id,prediction\na,x\n", [], "reference"),
        (HEADER + "a,x,\n", [], "every reference is empty"),
        (HEADER + "a,x,y\n", ["--metrics", "blue4"], "Did you mean bleu4"),
        (HEADER + "a,x,y\n", ["--metrics", "chexbert_f1_macro14"], "CXR_WEIGHTS"),
        (HEADER + "a,x,y\n", ["--save"], "only on a run record"),
        (HEADER + "a,x,y\nTotal,,\n", [], "line 3: has neither a prediction nor a reference"),
        (HEADER + "a,#NAME?,y\n", [], "line 2"),
        ("id,prediction,reference,format\na,x,y,2\n", [], "pgrade"),
        ("id,indication,findings\na,x,y\n", [], "'findings'. Rename"),
        ('{\n"results": {}, "configs": {}}', [], "no replies"),
        ('{"results": {}, "configs": {"a": {"cxr": {"record": "r.jsonl"}}}}', [], ": r.jsonl"),
        ('{"doc_id": 0, "target": "a", "filtered_resps": [[-1.5, false]]}', [], "generate_until"),
    ],
)
def test_a_mistake_gives_status_2_and_one_message(tmp_path, cli, text, arguments, message):
    (tmp_path / "p").write_text(text)
    status, out, err = cli("score", tmp_path / "p", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_crashed_scorer_gives_status_1_and_the_other_scores(table, cli, monkeypatch):
    monkeypatch.setattr(LABELLERS["rules"], "label", lambda *_: 1 / 0)
    status, out, _ = cli("score", table, "--metrics", "rouge1,rules_f1_micro14", "--json")
    assert (status, list(json.loads(out)["scores"])) == (1, ["rouge1"])


def test_reasoning_that_a_template_opened_and_that_never_ends_is_not_scored(tmp_path, cli):
    (tmp_path / "p.csv").write_text(HEADER + "a,Hm.</think>Edema.,Edema.\nb,Is it edema,Edema.")
    printed = json.loads(cli("score", tmp_path / "p.csv", "--metrics", "rouge1", "--json")[1])
    assert printed["scores"]["rouge1"]["value"] == 0.5


def test_someone_elses_samples_log_is_scored(tmp_path, cli):
    lines = [
        {"doc_id": n, "doc": {}, "target": "a b", "filtered_resps": [r]}
        for n, r in enumerate(["a b", "c"])
    ]
    (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, lines)))
    out = cli("score", tmp_path / "s.jsonl", "--metrics", "rouge1", "--json")[1]
    assert json.loads(out)["scores"]["rouge1"]["value"] == 0.5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: text.rindex("\n", 0, -1)], "1 of its 2 replies"),
        (lambda text: text[:-20], "line 3"),
        (lambda text: f"[{','.join(text.splitlines())}]", "another layout"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
        (lambda text: text.replace('"reply": ""', '"reply": null'), "line 3: a field"),
        (lambda text: text.replace('"id": "b"', '"id": "a"'), "duplicate ids: a"),
    ],
)
def test_a_damaged_record_is_refused(stored, cli, damage, message):
    stored.write_text(damage(stored.read_text()))
    status, _, err = cli("score", stored)
    assert status == 2
    assert message in err


@given(
    st.text(
        st.characters(exclude_categories=["Cs"]) | st.sampled_from("\r\n\u2028\x00\ufeff\ud83d")
    )
)
def test_a_record_keeps_any_reply_exactly(tmp_path_factory, reply):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    run = Run([Sample("a", reply, "Clear.")], "report", ("bleu4",))
    record.write(run, path)
    assert record.read(path) == run


def test_a_failed_write_leaves_the_old_record(stored):
    before = stored.read_text()
    with pytest.raises(TypeError):
        record.write(replace(record.read(stored), samples=[Sample("a", object(), "")]), stored)
    assert (stored.read_text(), list(stored.parent.iterdir())) == (before, [stored])


def test_a_folder_is_sent_to_compare(tmp_path, cli):
    assert "cxr-tasks compare" in cli("score", tmp_path)[2]


def test_a_flag_cannot_be_shortened(table, cli):
    with pytest.raises(SystemExit, match="2"):
        cli("score", table, "--metric", "rouge1")


def test_label_writes_chexperts_table(tmp_path, cli):
    rows = [
        {"id": "01", "text": "Cardiomegaly. No pneumothorax. Possible edema."},
        {"id": "=1+1", "text": ""},
    ]
    reports, output = write_table(tmp_path / "r.csv", rows), tmp_path / "l.csv"
    status, _, err = cli("label", reports, "--labeller", "rules", "--output", output)
    header, *lines = output.read_text().splitlines()
    assert header.startswith("id,No Finding,Enlarged Cardiomediastinum,Cardiomegaly,Lung Opacity")
    assert (status, lines) == (0, ["01,,,1,,,-1,,,,0,,,,", "'=1+1,,,,,,,,,,,,,,"])
    assert "left blank: 1" in err
    assert cli("label", reports, "--labeller", "rules", "--output", reports)[0] == 2


def test_check_prints_counts_and_every_problem(tmp_path, cli):
    arguments = (
        "check",
        "cxr_findings_custom",
        "--metadata",
        f"cxr_manifest={write_manifest(tmp_path)}",
    )
    status, out, _ = cli(*arguments)
    assert status == 0
    assert "6 with a frontal image" in out
    assert "lacking  chexbert_f1_macro14" in out
    (tmp_path / "2.png").unlink()
    status, out, _ = cli(*arguments, "cxr_metrics=bleu4,chexbert_f1_macro14")
    assert (status, out.count("PROBLEM")) == (2, 2)
    assert "Did you mean cxr_findings?" in cli("check", "cxr_finding")[2]


def test_check_takes_wildcards_as_the_host_does(demo, cli):
    status, out, _ = cli("check", "cxr_demo_context_no_[lp]*")
    checked = [line.split()[0] for line in out.splitlines() if line.startswith("cxr_")]
    assert (status, checked) == (0, ["cxr_demo_context_no_lateral", "cxr_demo_context_no_prior"])


def test_a_manifest_that_the_task_does_not_read_is_warned_of(tmp_path, demo, cli):
    option = "--metadata", f"cxr_manifest={write_manifest(tmp_path)}"
    assert "not your manifest" in cli("show", "cxr_demo", *option)[2]
    assert cli("show", "cxr_findings_custom", *option)[::2] == (0, "")


def test_show_prints_what_the_model_is_given(tmp_path, cli):
    metadata = json.dumps({"cxr_manifest": str(write_manifest(tmp_path)), "cxr_image_max_side": 32})
    out = cli(
        "show",
        "cxr_findings_custom",
        "--limit",
        1,
        "--images",
        tmp_path / "seen",
        "--metadata",
        metadata,
    )[1]
    assert "0.png (frontal, 48 x 64, sent as 24 x 32)" in out
    assert "Prompt:\nIndication: Cough.\n\nWrite the Findings" in out
    assert out.endswith("Reference:\nThe lungs are clear. No pleural effusion or pneumothorax.\n")
    assert Image.open(tmp_path / "seen/1-1.png").size == (24, 32)


@pytest.mark.parametrize(
    ("command", "printed"),
    [("--help", "examples:"), ("score p.csv --metrics bleu4,rougeL,rules_f1_macro14", "macro14")],
)
def test_help_and_lexical_scoring_import_neither_torch_nor_the_host(table, command, printed):
    code = """
import sys
from cxr_tasks.cli import main
try:
    sys.exit(main())
finally:
    assert not {"torch", "lm_eval", "transformers"} & sys.modules.keys()"""
    arguments = [sys.executable, "-c", code, *command.split()]
    done = subprocess.run(arguments, cwd=table.parent, capture_output=True, text=True)
    assert (done.returncode, printed in done.stdout) == (0, True), done.stderr


def test_no_command_lists_the_commands(cli):
    status, out, err = cli()
    assert (status, out) == (2, "")
    assert "commands:" in err


def test_the_list_of_tasks_opens_with_a_few_and_describes_each(cli):
    first, every = cli("tasks")[1].split("All tasks:\n")
    lines = dict(line.split(maxsplit=1) for line in every.splitlines())
    assert {line.split()[0] for line in first.splitlines()[1:-1]} < lines.keys()
    assert lines["cxr_locate_rsna"] == "Box a named finding (RSNA Pneumonia)"
    assert "Cannot be run" not in every
