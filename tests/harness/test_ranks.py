"""Real processes: killed with SIGKILL, side by side, and as ranks that meet through gloo."""

import os
import signal
import socket

import pytest

from cxr_tasks.runs import record
from support.paths import TESTS
from support.processes import asked, finish, start
from support.studies import write_manifest

TASK = "cxr_findings_custom"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    """The fork server takes its path from the environment."""
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)


def outcome(folder):
    runs = sorted(map(record.read, folder.rglob("*.jsonl")), key=lambda run: run.task)
    return [(run.samples, run.scores, run.signature) for run in runs]


def test_a_run_killed_three_times_ends_with_the_uninterrupted_scores(tmp_path):
    options = {"cxr_manifest": str(write_manifest(tmp_path)), "cxr_metrics": "bleu1,rougeL"}
    whole, resumed = (options | {"cxr_records": str(tmp_path / name)} for name in ("a", "b"))
    assert finish(start(tmp_path / "whole", TASK, whole, journal=False)) == [0]
    logs = [tmp_path / f"log{number}" for number in range(4)]
    for log, dies_at in zip(logs, (2, 3, 4, 0), strict=True):
        status = -signal.SIGKILL if dies_at else 0
        assert finish(start(log, TASK, resumed, dies_at, chunk=2)) == [status]
    studies = ["".join(study[1] for _, _, study in asked(log)) for log in logs]
    assert studies == ["01", "012", "2345", "45"]
    assert outcome(tmp_path / "b") == outcome(tmp_path / "a") != []


def test_two_jobs_on_one_journal_leave_it_whole(tmp_path):
    options = {"cxr_manifest": str(write_manifest(tmp_path)), "cxr_metrics": "rougeL"}
    jobs = [start(tmp_path / "log", TASK, options, chunk=1, reuse_finished=True) for _ in range(2)]
    assert finish(*jobs) == [0, 0]
    assert finish(start(tmp_path / "third", TASK, options, reuse_finished=True)) == [0]
    assert asked(tmp_path / "third") == []


def test_two_ranks_give_the_scores_intervals_and_drops_of_one_process(tmp_path, demo):
    def options(name):
        return {"cxr_metrics": "bleu1,rougeL", "cxr_limit": 5, "cxr_records": str(tmp_path / name)}

    task = "cxr_demo_robustness"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    ranks = [
        start(
            tmp_path / "ranks",
            task,
            options("two"),
            environment=meeting | {"WORLD_SIZE": "2", "RANK": rank, "LOCAL_RANK": rank},
            chunk=2,
        )
        for rank in "01"
    ]
    assert finish(*ranks) == [0, 0]
    shares = [{each[2] for each in asked(tmp_path / "ranks") if each[0] == rank} for rank in "01"]
    assert (len(shares[0]), len(shares[1]), shares[0] & shares[1]) == (3, 2, set())

    assert finish(start(tmp_path / "alone", task, options("one"), journal=False)) == [0]
    assert len(outcome(tmp_path / "one")) == 3
    assert outcome(tmp_path / "two") == outcome(tmp_path / "one")
    table = (tmp_path / "alone.results").read_text()
    assert "rougeL_drop_stderr" in table
    assert (tmp_path / "ranks.results").read_text() == table

    assert finish(start(tmp_path / "next", task, options("again"))) == [0]
    assert len(asked(tmp_path / "next")) == 3 * 5, "each rank's replies are of a finished run"
