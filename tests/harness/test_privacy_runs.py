"""Restricted data under lm-eval. Trackers are stand-ins, and servers are on loopback."""

import json
import stat
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from lm_eval import evaluator
from lm_eval.__main__ import cli_evaluate
from lm_eval.api import registry
from lm_eval.loggers import EvaluationTracker
from lm_eval.models import api_models
from lm_eval.tasks import TaskManager

from cxr_tasks.core.errors import SetupError
from cxr_tasks.tasks import definitions
from support.chat_server import chat_server, redirecting
from support.evaluation import Model, evaluate, text_task, values
from support.network import closed_network  # noqa: F401
from support.replay import Replay
from support.studies import REPORTS, write_manifest

TASK = "cxr_findings_custom"
JUDGE = {"cxr_judge": "https://outside.test/v1", "cxr_judge_model": "any"}


@pytest.fixture
def options(tmp_path, monkeypatch):
    for name in ("requests", "ClientSession"):  # so that the refusal of redirects ends here
        monkeypatch.setattr(api_models, name, getattr(api_models, name))
    return {"cxr_manifest": str(write_manifest(tmp_path)), "cxr_metrics": "rougeL"}


def tracker_in(folder, **settings):
    with mock.patch.object(EvaluationTracker, "_api", lambda *_: mock.Mock()):
        return EvaluationTracker(str(folder), hub_results_org="us", **settings)


@pytest.mark.parametrize(
    ("backend", "arguments", "named"),
    [
        ("local-chat-completions", {"base_url": "https://outside.test/v1"}, "outside.test"),
        ("openai-chat-completions", {}, "api.openai.com"),
        ("litellm", {"base_url": "http://127.0.0.1"}, "litellm"),
        ("cxr", {"backend": "openai-chat-completions"}, "api.openai.com"),
        ("cxr", {"backend": "litellm"}, "litellm"),
    ],
)
def test_a_public_model_is_refused(backend, arguments, named, options, monkeypatch):
    monkeypatch.setitem(sys.modules, "litellm", SimpleNamespace())
    with pytest.raises(SetupError, match=f'"cxr_allow_public": "{named}"'):
        given = {"model": "m", **arguments}
        evaluate(backend, [TASK], options, model_args=given, apply_chat_template=True)


def test_someone_elses_back_end_is_known_by_its_client(options, demo):
    model = Replay()
    model.client = SimpleNamespace(base_url="https://outside.test/")
    with pytest.raises(SetupError, match=r"outside\.test"):
        evaluate(model, ["cxr_demo", TASK], options, limit=1)
    assert model.seen == []
    evaluate(model, ["cxr_demo"], options, limit=1)
    evaluate(model, [TASK], options | {"cxr_allow_public": "outside.test"}, limit=1)
    assert len(model.seen) == 2


def test_a_public_judge_is_refused_before_generation(options):
    model, judged = Model(), options | JUDGE | {"cxr_metrics": "radfact_logical_f1"}
    for task in (TASK, text_task([{"metric": "radfact_logical_f1"}])):
        with pytest.raises(SetupError, match=r"The judge is at outside\.test"):
            evaluate(model, [task], judged)
    assert model.seen == []


@pytest.mark.parametrize(("concurrent", "wrapped"), [(1, False), (2, False), (2, True)])
def test_a_redirect_is_not_followed(options, concurrent, wrapped):
    def run(address):
        given = {"model": "m", "base_url": address, "num_concurrent": concurrent, "max_retries": 1}
        given |= {"backend": "local-chat-completions"} if wrapped else {}
        more = {"model_args": given, "apply_chat_template": True, "limit": 1}
        return evaluate("cxr" if wrapped else "local-chat-completions", [TASK], options, **more)

    with chat_server(REPORTS[0]) as (final, requests), redirecting(final) as first:
        with pytest.raises(SetupError, match="redirect"):
            run(first)
        assert requests == []
        assert values(run(final), TASK)["rougeL"] == 1


@pytest.mark.parametrize("push", ["push_results_to_hub", "push_samples_to_hub"])
def test_the_hub_needs_its_name(push, options, tmp_path):
    model, tracker = Model(), tracker_in(tmp_path / "out", **{push: True})
    with pytest.raises(SetupError, match='"cxr_allow_public": "hub"'):
        evaluate(model, [TASK], options, evaluation_tracker=tracker)
    assert model.seen == []
    evaluate(model, [TASK], options | {"cxr_allow_public": "hub"}, evaluation_tracker=tracker)


@pytest.fixture
def command(options, monkeypatch, tmp_path):
    """lm-eval's own command line, with our tasks alone and with stand-ins for the trackers."""
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr("lm_eval.loggers.WandbLogger", mock.Mock())
    monkeypatch.setattr("lm_eval.loggers.TrackioLogger", mock.Mock())
    monkeypatch.setattr(evaluator, "add_env_info", mock.Mock())
    monkeypatch.setattr(evaluator, "get_git_commit_hash", str)
    monkeypatch.setattr(registry, "get_model", lambda _: factory)
    start = TaskManager.__init__

    def ours_alone(self, metadata=None, **_):
        start(self, include_defaults=False, include_path=definitions.FOLDER, metadata=metadata)

    monkeypatch.setattr(TaskManager, "__init__", ours_alone)
    factory = mock.Mock(
        **{f"create_from_arg_{how}.return_value": Model() for how in ("obj", "string")}
    )

    def run(*flags):
        words = ["--model", "test", "--tasks", TASK, "--metadata", json.dumps(options), *flags]
        monkeypatch.setattr(sys, "argv", ["lm_eval", *map(str, words)])
        cli_evaluate()

    return run


@pytest.mark.parametrize(
    ("flags", "name", "local"),
    [
        (("--wandb_args", "project=p"), "wandb", ("--wandb_args", "project=p,mode=offline")),
        (("--trackio_args", "space_id=us/s"), "trackio", ("--trackio_args", "project=p")),
    ],
)
def test_trackers_need_their_names(command, flags, name, local, home):
    with pytest.raises(SetupError, match="cxr_allow_public") as raised:
        command(*flags)
    assert not home.exists()
    cure = str(raised.value).rpartition("--metadata '")[2].removesuffix("'.")
    assert name in cure
    command(*flags, "--metadata", cure)
    command(*local)


def test_lm_evals_files_are_private_and_are_not_uploaded_later(command, demo, home, tmp_path):
    out, cache = tmp_path / "out", tmp_path / "replies"
    command("--log_samples", "--output_path", out / "run.json", "--use_cache", cache)
    written = [out, *out.iterdir(), *tmp_path.glob("replies*"), *(home / "runs").rglob("*")]
    assert len(written) == 6
    assert {stat.S_IMODE(path.stat().st_mode) for path in written} == {0o600, 0o700}
    tracker = tracker_in(out / "later.json", push_samples_to_hub=True)
    with pytest.raises(SetupError, match=f"also upload .*samples_{TASK}"):
        evaluate(Replay(), ["cxr_demo"], evaluation_tracker=tracker, limit=1)


def test_no_report_enters_the_cache_of_datasets(options, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    evaluate(Model(), [TASK], options)
    assert not (tmp_path / "datasets").exists()
