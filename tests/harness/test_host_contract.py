"""Each private part of lm-eval on which we rely. A failure here names the part that has changed."""

import inspect
import re
import sys
from pathlib import Path

import pytest
from lm_eval import evaluator, evaluator_utils
from lm_eval.api.instance import Instance
from lm_eval.api.registry import get_model
from lm_eval.models import api_models, openai_completions
from lm_eval.tasks import TaskManager
from PIL import Image

from cxr_tasks import harness
from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness import backends, host
from cxr_tasks.harness.backends import Backend
from cxr_tasks.tasks import definitions, registry
from support import tiny_vlm, vllm_engine
from support.chat_server import chat_server
from support.host import Model, evaluate, text_task
from support.studies import REPORTS, write_manifest

TASK = "cxr_findings_custom"
GREEDY = {"until": [], "max_gen_toks": 2}


@pytest.fixture(autouse=True)
def unchecked():
    host._code.cache_clear()
    yield
    host._code.cache_clear()


@pytest.fixture
def options(tmp_path):
    return {"cxr_manifest": str(write_manifest(tmp_path)), "cxr_metrics": "rougeL"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(tiny_vlm.write(tmp_path_factory.mktemp("vlm")))


def requests(prompt, with_image, settings=GREEDY):
    media = [{"visual": [Image.new("RGB", (9, 9))]}] * with_image
    return [Instance("generate_until", {}, (prompt, dict(settings), *media), 0)]


@pytest.mark.parametrize("function", host.PARTS)
def test_the_function_has_the_names_that_we_use(function):
    assert host._code(function).co_name == re.split("[.:]", function)[-1]


@pytest.mark.parametrize("place", backends.PARTS)
def test_the_back_end_has_its_class(place):
    module, _, name = place.partition(".")
    source = Path(api_models.__file__).with_name(f"{module}.py").read_text("utf-8")
    assert f"\nclass {name}(" in source


def test_only_two_modules_touch_the_hosts_private_parts():
    private = r"f_locals|f_back|api_models|cache_hook\.|(?<!self)(?<!first)(?<!baseline)\._[a-z]"
    folder = Path(harness.__file__).parent
    touching = {path.name for path in folder.rglob("*.py") if re.search(private, path.read_text())}
    assert touching - {"hook.py", "backport.py"} == {"host.py", "backends.py"}


def test_a_task_sees_the_evaluation_and_a_metric_its_task(options):
    seen = {}

    def metric(references, predictions):
        seen["metric"] = host.calling_task()
        return 0

    def aggregation(items):
        seen["aggregation"] = host.calling_task()
        return 0

    model = Model(lambda _: seen.setdefault("evaluation", host.current_evaluation()) and "")
    listed = [{"metric": metric, "aggregation": aggregation, "higher_is_better": True}]
    evaluate(model, [text_task(listed, ["a"])])
    evaluation = seen["evaluation"]
    assert (evaluation.model, evaluation.generating) == (model, {"theirs"}), "evaluate's variables"
    assert seen["metric"] is evaluation.tasks["theirs"], "the caller of a metric"
    assert seen["aggregation"] is evaluation.tasks["theirs"], "the caller of an aggregation"


def test_tasks_that_are_loaded_together_share_their_data(options):
    manager = TaskManager(include_defaults=False, include_path=definitions.FOLDER, metadata=options)
    config = registry.config_of(TASK) | {"class": type(manager.load([TASK])["tasks"][TASK])}
    loaded = manager.load([TASK, config | {"task": "other", "metadata": options}])["tasks"]
    assert loaded[TASK]._posed.release is loaded["other"]._posed.release, "TaskManager's frames"


@pytest.mark.parametrize("with_image", [False, True])
def test_transformers_loop_passes_our_taps(folder, with_image, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)
    tiny_vlm.script(monkeypatch, lambda _: ["<loc_100>", "</s>"])
    model = get_model("hf-multimodal")(folder, device="cpu", max_length=99)
    backend, events, prompt = Backend.of(model), [], "<image>" * with_image + "lungs"
    assert backend.loop == "transformers", "the module of generate_until"
    with (
        backend.telling(lambda given, reply: events.append((given is prompt, reply))),
        backend.watching_transformers(events.append),
        backend.keeping_special_tokens(),
    ):
        model.generate_until(requests(prompt, with_image))
    assert events == [True, (True, "<loc_100>")], "_model_*generate, tok_decode, then cache_hook"


@pytest.mark.parametrize("with_image", [False, True])
def test_vllms_loop_passes_our_taps(folder, with_image):
    with vllm_engine.installed(lambda *_: ("Clear", "length")):
        model = sys.modules["lm_eval.models.vllm_vlms"].VLLM_VLM(folder)
        backend, events, prompt = Backend.of(model), [], "lungs"
        assert backend.loop == "vllm", "the module of generate_until"
        with (
            backend.telling(lambda given, reply: events.append((given is prompt, reply))),
            backend.watching_vllm(events.append),
        ):
            model.generate_until(requests(prompt, with_image))
    assert events == ["length", (True, "Clear")], "_*model_generate, then cache_hook"


@pytest.mark.parametrize("concurrency", [1, 2])
def test_the_servers_loop_passes_our_taps(concurrency, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with chat_server("Clear") as (address, _):
        given = {"base_url": address, "num_concurrent": concurrency}
        model = get_model("local-chat-completions")(**given)
        backend, events = Backend.of(model), []
        assert (backend.loop, backend.at_once) == ("server", concurrency), "_concurrent"
        prompt = model.apply_chat_template([{"role": "user", "content": "lungs"}])
        with (
            backend.telling(lambda given, reply: events.append((given is prompt, reply))),
            backend.watching_server(lambda parse, body: parse(outputs=body), lambda *_: ["400"]),
        ):
            model.generate_until(requests(prompt, False))
            model.generate_until(requests(prompt, False, GREEDY | {"until": ["<image>"]}))
    assert events == [(True, "Clear"), (True, "400")], "*model_call, parse_generations, cache_hook"


@pytest.mark.parametrize("name", ["gpt-4", "gpt-5", "o1", "o3-mini", "o4", "medgemma"])
def test_we_know_the_names_for_which_the_host_samples(name, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    model = get_model("openai-chat-completions")(model=name, base_url="http://127.0.0.1")
    payload = model._create_payload([], gen_kwargs={})
    assert Backend.of(model).forces_sampling == bool(payload["temperature"]), "_create_payload"


def test_the_guards_of_the_image_back_ends_are_still_needed():
    from lm_eval.models.hf_vlms import HFMultimodalLM

    with vllm_engine.installed(None):
        vllm = sys.modules["lm_eval.models.vllm_vlms"].VLLM_VLM
        under_ray = inspect.getsource(vllm._multimodal_model_generate).partition("ray.shutdown")[0]
        assert "num_gpus" not in under_ray, "Ray's workers now get a GPU each"
        for kind in (vllm, HFMultimodalLM):
            assert "chat_template_args" not in inspect.getsource(kind.apply_chat_template), kind
            assert "think_end_token" not in inspect.getsource(kind.generate_until), kind


def test_a_changed_function_stops_the_run_before_generation(options, monkeypatch):
    monkeypatch.setattr(evaluator_utils, "_compute_task_aggregations", lambda its_task: None)
    model = Model()
    with pytest.raises(SetupError, match=r"has changed task in .*:_compute_task_aggregations"):
        evaluate(model, [TASK], options)
    assert model.seen == []


def test_requests_that_the_host_builds_elsewhere_stop_the_run(options):
    manager = TaskManager(include_defaults=False, include_path=definitions.FOLDER, metadata=options)
    task = manager.load([TASK])["tasks"][TASK]
    with pytest.raises(SetupError, match="has changed the function that builds the requests"):
        eval("task.build_all_requests()", {"__name__": evaluator.__name__, "task": task})
    task.build_all_requests()  # someone's own loop
    assert len(task.instances) == len(REPORTS)


@pytest.mark.parametrize("part", ["max_images", "create_image_prompt", "LocalChatCompletion"])
def test_a_changed_back_end_stops_the_run_before_generation(options, monkeypatch, part):
    with chat_server("Clear") as (address, asked):
        model = get_model("local-chat-completions")(base_url=address)
        owners = (model, api_models, openai_completions)
        monkeypatch.delattr(next(each for each in owners if hasattr(each, part)), part)
        with pytest.raises(SetupError, match=rf"has changed .*\.{part}, .*pip install"):
            evaluate(model, [TASK], options, apply_chat_template=True)
    assert asked == []
