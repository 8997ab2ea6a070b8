"""No command writes over replies, and none loses another job's scores."""

import subprocess
import sys

import pytest

from cxr_tasks.core.records import Sample
from cxr_tasks.runs import record
from cxr_tasks.runs.run import Run
from support.studies import write_manifest
from support.sweeps import generate

TASK = "cxr_findings_custom"


@pytest.fixture
def manifest(tmp_path):
    return write_manifest(tmp_path)


@pytest.fixture
def commands(manifest, tmp_path):
    mine = generate(TASK, {"cxr_manifest": manifest, "cxr_metrics": "rouge1"}, "mine")
    rows = "".join(f"{sample.id},Mild edema.\n" for sample in record.read(mine).samples)
    (tmp_path / "new.csv").write_text(f"id,prediction\n{rows}")
    (tmp_path / "texts.csv").write_text(f"id,text\n{rows}")
    data = "--metadata", f"cxr_manifest={manifest}"
    return {
        "label": ["label", tmp_path / "texts.csv", "--labeller", "rules"],
        "import": ["import", TASK, tmp_path / "new.csv", "--model", "new", *data],
        "export inputs": ["export", "inputs", TASK, *data],
        "export predictions": ["export", "predictions", mine],
    }


def as_record(path):
    record.write(Run([Sample("a", "Hours of work.", "Edema.")], "report", ()), path)


def as_damaged_record(path):
    as_record(path)
    path.write_bytes(path.read_bytes()[:-20])


def as_table(path):
    path.write_text('{"id": "a", "prediction": "Hours of work."}\n')


def under_another_name(path):
    path.write_text('{"file": "a", "said": "B"}\n')


@pytest.mark.parametrize("write", [as_record, as_damaged_record, as_table, under_another_name])
@pytest.mark.parametrize("name", ["label", "import", "export inputs", "export predictions"])
def test_other_replies_are_never_replaced(cli, commands, tmp_path, name, write):
    write(theirs := tmp_path / "theirs.jsonl")
    before = theirs.read_bytes()
    status, _, err = cli(*commands[name], "--output", theirs)
    assert (status, theirs.read_bytes()) == (2, before) and "would be overwritten" in err


def test_a_command_may_replace_its_own_output(cli, commands, tmp_path):
    for place, command in enumerate(commands.values()):
        output = tmp_path / f"{place}.{'csv' if command[0] == 'label' else 'jsonl'}"
        assert [cli(*command, "--output", output)[0] for _ in range(2)] == [0, 0], command


def test_the_same_texts_do_not_make_it_the_same_run(cli, commands, tmp_path):
    output = tmp_path / "first.jsonl"
    assert cli(*commands["import"], "--output", output)[0] == 0
    assert cli(*commands["import"], "--model", "other", "--output", output)[0] == 2
    (copy := tmp_path / "copy.jsonl").write_bytes(output.read_bytes())
    assert cli("export", "predictions", output, "--output", copy)[0] == 2


def test_a_table_that_is_no_text_any_more_stops_a_comparison(cli, tmp_path):
    (folder := tmp_path / "runs").mkdir()
    as_record(folder / "a.jsonl")
    (folder / "b.csv").write_bytes(b"id,prediction,reference\na,Edema.,Ed" + bytes(4096))
    assert cli("compare", folder, "--metrics", "rouge1")[:2] == (2, "")


def test_jobs_that_save_at_once_keep_each_others_scores(tmp_path):
    as_record(path := tmp_path / "r.jsonl")
    # Each job dawdles between its reading and its writing, where the other would slip in.
    script = (
        "import sys, time; from cxr_tasks import cli; from cxr_tasks.runs import record; "
        "write = record.write; record.write = lambda *it: (time.sleep(1.5), write(*it)); "
        "sys.exit(cli.main(sys.argv[1:]))"
    )
    names = ("bleu1", "bleu2", "rouge1_nostem")
    start = [sys.executable, "-c", script, "score", path, "--save", "--metrics"]
    jobs = [subprocess.Popen([*start, name], stdout=subprocess.DEVNULL) for name in names]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert record.read(path).scores.keys() >= set(names)
