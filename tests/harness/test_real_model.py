"""The main job as a user runs it: the lm_eval command, a real model, then a rescore."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import smolvlm

BIN = Path(sys.executable).parent


def run(folder, *command, **environment):
    return subprocess.run(
        [BIN / command[0], *command[1:]],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.real_model
@pytest.mark.parametrize("task", ["cxr_findings", "cxr_demo"])
def test_smolvlm_is_scored_and_rescored(task, request, tmp_path, home):
    data = request.getfixturevalue("shared") / "data" if task == "cxr_findings" else tmp_path
    model = smolvlm.unsplit_copy(tmp_path / "model")
    arguments = (
        f"--model hf-multimodal --model_args pretrained={model},dtype=float32 --device cpu "
        f"--apply_chat_template --tasks {task} --limit 2 --gen_kwargs max_gen_toks=24"
    )
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    done = run(tmp_path, "lm_eval", *arguments.split(), CXR_DATA=str(data), **offline)
    assert done.returncode == 0, done.stderr
    rows = [line.split("|") for line in done.stdout.splitlines() if "±" in line]
    printed = {row[5].strip(): float(row[7]) for row in rows}
    (record,) = (home / "runs").rglob("*.jsonl")
    rescored = json.loads(run(tmp_path, "cxr-tasks", "score", record, "--json", **offline).stdout)
    assert {name: round(score["value"], 4) for name, score in rescored["scores"].items()} == printed
    assert rescored["outcomes"] == {"ok": 2}
    assert printed["rougeL"] > 0


def test_a_mistake_ends_lm_eval_with_one_message(tmp_path, monkeypatch):
    hook = "import sys; sys.excepthook = lambda *it: sys.__excepthook__(*it)"  # as Ray sets one
    (tmp_path / "sitecustomize.py").write_text(hook)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = run(tmp_path, "lm_eval", "--model", "cxr-baseline", "--tasks", "cxr_findings_custom")
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("cxr-tasks: This task reads your own studies")
