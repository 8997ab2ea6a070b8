"""What docs/how-to/extend.md promises: a package of one's own, or a folder of YAMLs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from PIL import Image

from cxr_tasks.tasks import definitions
from support import from_demo
from support.asking import samples
from support.chat_server import chat_server
from support.paths import ROOT
from support.replay import Replay
from support.studies import write_table

EXAMPLE = ROOT / "examples" / "ward-plugin"
IMPRESSIONS = ["Mild edema.", "Small left pleural effusion.", "Cardiomegaly.", "Mild edema."]
BY_FUNCTION = """
class: !function cxr_tasks.CxrTask
task: ward_handover
dataset: !function ward.WARD
protocol: !function ward.HANDOVER
settings: {most_words: 15}
metrics: [rougeL, !function ward.WORDS]
output_type: generate_until
generation_kwargs: {do_sample: false, max_gen_toks: 64}
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", folder / "site", source], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command beside the ward's data, and gives its output."""
    (ward := tmp_path / "ward").mkdir()
    rows = [{"film": n, "patient": n, "impression": it} for n, it in enumerate(IMPRESSIONS)]
    write_table(ward / "films.csv", rows)
    for row in rows:
        Image.new("L", (64, 64), 50 + row["film"]).save(ward / f"{row['film']}.png")
    monkeypatch.setenv("CXR_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(program, *arguments, status=0):
        command = [Path(sys.executable).with_name(program), *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.fixture
def folder(tmp_path):
    """The example's module beside a YAML that names its parts by !function."""
    (folder := tmp_path / "mine").mkdir()
    shutil.copy(EXAMPLE / "ward_plugin" / "ward.py", folder)
    (folder / "handover.yaml").write_text(BY_FUNCTION)
    return folder


def write_sweep(path, address, **more):
    model = {"name": "m", "args": {"model": "m", "base_url": address}}
    sweep = {"format": 1, "output": "swept", "tasks": ["ward_handover"], "controls": ["blank"]}
    sweep |= {"backend": "local-chat-completions", "models": [model], **more}
    path.write_text(yaml.safe_dump(sweep))
    return path


@pytest.mark.parametrize("door", ["package", "folder"])
def test_a_task_of_ones_own_goes_the_whole_way(door, request, run, tmp_path, monkeypatch):
    if door == "package":
        monkeypatch.setenv("PYTHONPATH", str(request.getfixturevalue("installed")), os.pathsep)
    flag = ["--include_path", request.getfixturevalue("folder")] if door == "folder" else []
    assert "Write one line for the next shift (The ward's" in run("cxr-tasks", "tasks", *flag)
    assert "4 with an Impression" in run("cxr-tasks", "check", "ward_handover", *flag)
    assert "in at most 15 words" in run("cxr-tasks", "show", "ward_handover", *flag)
    with chat_server("Mild edema.") as (address, requests):
        model = f"--model local-chat-completions --model_args model=m,base_url={address}".split()
        table = run("lm_eval", *model, "--apply_chat_template", "--tasks", "ward_handover", *flag)
        assert re.search(r"\|words *\|[^|]*\| *2\.0+\|", table), table
        assert re.search(r"\|rougeL *\|[^|]*\| *0\.50+\|", table), table
        run("cxr-tasks", "run", write_sweep(tmp_path / "sweep.yaml", address), *flag)
    pictures = [re.search(r"base64,([^\"]+)", json.dumps(each))[1] for each in requests]
    assert (len(pictures), len(set(pictures))) == (12, 5)  # four films twice, and four blanks
    (board,) = json.loads(run("cxr-tasks", "compare", "swept", "--format", "json", *flag))["boards"]
    assert board["rows"][0]["scores"]["words"]["value"] == 2
    assert "blank" in json.dumps(board["effects"])


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("most_words: 15", "most_wrods: 15", "most_words"),
        ("most_words: 15", "most_words: lots", "most_words"),
        ("rougeL", "rougeLL", "Did you mean rougeL?"),
        ("ward.WARD", "ward.read", "cxr_tasks.Dataset"),
        ("ward.WORDS", "ward.WRODS", "ward.WRODS"),
    ],
)
def test_a_dry_run_catches_a_mistake(run, folder, tmp_path, right, wrong, message):
    (folder / "handover.yaml").write_text(BY_FUNCTION.replace(right, wrong))
    sweep = write_sweep(tmp_path / "sweep.yaml", "http://127.0.0.1:9/v1", include_path="mine")
    assert message in run("cxr-tasks", "run", sweep, "--dry-run", status=2)


def test_no_other_metric_takes_the_name_of_one_of_ours(run, folder):
    module = folder / "ward.py"
    module.write_text(module.read_text().replace('Metric("words"', 'Metric("bleu4"'))
    error = run("cxr-tasks", "check", "ward_handover", "--include_path", folder, status=2)
    assert "a second metric named bleu4" in error


def test_a_broken_plugin_is_named_and_stops_nothing_else(run, installed, tmp_path, monkeypatch):
    site = shutil.copytree(installed, tmp_path / "site")
    (site / "ward_plugin" / "ward.py").write_text("import not_installed")
    monkeypatch.setenv("PYTHONPATH", str(site), os.pathsep)
    assert "bleu4" in run("cxr-tasks", "metrics", "bleu")
    assert "ward_plugin.ward:WARD is left out" in run(
        "cxr-tasks", "show", "ward_handover", status=2
    )
    assert "cxr_findings" in run("cxr-tasks", "tasks")


@pytest.fixture
def examples(tmp_path):
    """The manual's YAMLs, each saved under the name in its first line."""
    manual = (ROOT / "docs" / "how-to" / "extend.md").read_text("utf-8")
    for name, content in re.findall(r"```yaml\n# (\S+)\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    return tmp_path


def test_the_example_task_and_suite(examples, demo):
    from lm_eval import evaluator
    from lm_eval.tasks import TaskManager

    from cxr_tasks.harness.models.wrapper import CxrLM

    manifest = from_demo.write_manifest(demo, examples / "studies.jsonl")
    manager = TaskManager(
        include_defaults=False,
        include_path=[definitions.FOLDER, examples / "tasks"],
        metadata={"cxr_manifest": str(manifest)},
    )
    loaded = manager.load(["ward_impression", "hospital_suite"])
    results = evaluator.evaluate(CxrLM(Replay(), journal=False), loaded, log_samples=False)
    assert results["results"]["ward_impression"]["rougeL,none"] == 1
    assert results["results"]["cxr_demo_summary"]["rougeL,none"] == 1
    assert results["n-samples"]["cxr_demo_present"]["effective"] == 4


def test_the_example_dialect(examples, demo):
    asked = samples("cxr_demo_locate", "lab/WardNet-2", box_dialects=examples / "dialects.yaml")
    assert "<at>" in next(iter(asked.values())).prompt
