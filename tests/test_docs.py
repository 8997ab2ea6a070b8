"""The manual's links, names and examples."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from cxr_tasks.cli import build_parser
from cxr_tasks.core import options
from cxr_tasks.core.dataset import DATASETS
from cxr_tasks.metrics.core import Pair
from cxr_tasks.tasks import definitions, questions, registry
from support import from_demo
from support.asking import samples
from support.replay import Replay
from support.scores import score_pairs
from support.studies import write_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text("utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^()\s]+)\)", text_of(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text_of(PAGES[0])] == []


def test_every_option_is_documented_and_every_name_exists():
    known = {f"cxr_{name}" for name in options._READERS}
    manual = " ".join(map(text_of, PAGES))
    written = set(re.findall(r"\bcxr_[a-z0-9_]+\b(?![*{/<]|\.\w)", manual))
    assert known <= written
    assert written - known - {*registry.names(), *registry.groups(), "cxr_tasks"} == set()


def test_every_command_parses():
    blocks = re.findall(r"```sh\n(.*?)```", "".join(map(text_of, PAGES)), re.DOTALL)
    commands = re.findall(r"^cxr-tasks (.+)", "".join(blocks), re.MULTILINE)
    assert commands
    parser = build_parser()
    for command in commands:
        parser.parse_args(shlex.split(command, comments=True))


def test_the_catalogue_is_current():
    script = runpy.run_path(ROOT / "scripts" / "catalogue.py")
    assert text_of(script["PAGE"]) == script["page"](), "run python scripts/catalogue.py"


@pytest.fixture
def examples(tmp_path):
    """The files in extending.md, each of which starts with its name."""
    blocks = re.findall(
        r"```\w+\n# (\S+)\n(.*?)```", text_of(ROOT / "docs/extending.md"), re.DOTALL
    )
    for name, content in blocks:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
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


def test_the_example_dataset(examples, monkeypatch):
    readers = runpy.run_path(examples / "cxr_tasks/datasets/ward.py")["READERS"]
    monkeypatch.setitem(DATASETS, "ward", readers["ward"])
    monkeypatch.setenv("CXR_DATA_WARD", str(examples))
    write_table(examples / "films.csv", [{"film": film, "edema": film % 2} for film in range(4)])
    task = registry.Task.from_config({"task": "ward", "dataset": "ward", "protocol": "present"})
    asked = questions.pose(task, options.Options()).questions
    assert sorted(question.reference for question in asked) == list("AABB")


def test_the_example_metric(examples):
    metrics = runpy.run_path(examples / "metrics/length.py")["metrics"]()
    pairs = [Pair("a", "One.", "Clear."), Pair("b", "No edema seen.", "Clear.")]
    words = score_pairs(metrics, pairs)["words"]
    assert (words.value, words.low, words.high) == (2, 1, 3)
