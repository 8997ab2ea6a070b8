"""MAIRA-2's back end over a stand-in processor, which takes the real one's arguments."""

from types import SimpleNamespace

import pytest
import torch
import transformers

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness.models.maira2 import Maira2LM
from support.evaluation import evaluate, stored, text_task

END = 2
BOXED = "<obj>Edema.<box><x10><y20><x50><y60></box></obj>"
TRUSTED = {"trust_remote_code": True, "any_transformers": True}


class Processor:
    tokenizer = SimpleNamespace(eos_token_id=END)

    def __init__(self):
        self.calls = []

    def format_and_preprocess_reporting_input(
        self,
        current_frontal,
        current_lateral,
        prior_frontal,
        indication,
        technique,
        comparison,
        prior_report,
        get_grounding,
        return_tensors,
    ):
        self.calls.append(SimpleNamespace(**locals()))
        return transformers.BatchFeature({"input_ids": torch.tensor([[7, int(get_grounding)]])})

    def format_and_preprocess_phrase_grounding_input(self, frontal_image, phrase, return_tensors):
        self.calls.append(SimpleNamespace(**locals()))
        return transformers.BatchFeature({"input_ids": torch.tensor([[7, 1]])})

    def decode(self, tokens, skip_special_tokens):
        return "".join(chr(each) for each in tokens if each != END or not skip_special_tokens)


class Network(torch.nn.Module):
    device, dtype = torch.device("cpu"), torch.float32

    def generate(self, input_ids, max_new_tokens, use_cache, do_sample):
        reply = [*map(ord, BOXED if input_ids[0, 1] else " Clear."), END]
        return torch.cat([input_ids, torch.tensor([reply[:max_new_tokens]])], 1)


@pytest.fixture
def calls(monkeypatch, demo):
    processor = Processor()
    monkeypatch.setattr(transformers.AutoProcessor, "from_pretrained", lambda *_, **__: processor)
    monkeypatch.setattr(
        transformers.AutoModelForCausalLM, "from_pretrained", lambda *_, **__: Network()
    )
    return processor.calls


def run(task_list, options=None, model="maira-2", model_args=None, **arguments):
    options = {"cxr_score_later": True, "cxr_limit": 3} | (options or {})
    given = TRUSTED | (model_args or {})
    return evaluate(model, task_list, options, model_args=given, device="cpu", **arguments)


def test_each_image_and_section_reaches_its_own_argument(calls, demo):
    from cxr_tasks.core.records import View
    from cxr_tasks.images import load

    record = stored(run(["cxr_demo_context"], {"cxr_limit": len(demo)}))
    frontals = {load(each.first(View.FRONTAL).path).tobytes(): each for each in demo}
    assert len(calls) == len(record.samples)
    for call in calls:
        study = frontals[call.current_frontal.convert("L").tobytes()]
        for sent, image in (
            (call.current_frontal, study.first(View.FRONTAL)),
            (call.current_lateral, study.first(View.LATERAL)),
            (call.prior_frontal, study.prior and study.prior.first(View.FRONTAL)),
        ):
            assert (sent and sent.convert("L").tobytes()) == (image and load(image.path).tobytes())
        assert (call.indication, call.get_grounding) == (study.indication or None, False)
        assert bool(call.prior_report) == bool(study.prior)
    assert any(call.prior_frontal for call in calls)
    assert any(call.current_lateral for call in calls)
    assert {(each.reply, each.cut_off) for each in record.samples} == {(" Clear.", False)}
    assert record.signature.adapter["prompt_by"] == "maira-2"


def test_a_prior_is_not_taken_for_a_lateral(calls):
    run(["cxr_demo_context_no_lateral"], {"cxr_limit": 99})
    assert any(call.prior_frontal for call in calls)
    assert not any(call.current_lateral for call in calls)


def test_grounded_reports_and_phrases_are_asked_for_and_read_in_its_dialect(calls):
    results = run(["cxr_demo_grounded", "cxr_demo_phrase"], apply_chat_template=True)
    assert [call.get_grounding for call in calls[:3]] == [True] * 3
    phrases = stored(results, "cxr_demo_phrase")
    for sample in phrases.samples:
        assert any(f": {call.phrase}\n" in sample.prompt for call in calls[3:])
        assert sample.reply == BOXED
    assert phrases.box_dialect["name"] == "maira-2"


def test_it_resumes_inside_the_wrapper_and_remembers_what_was_cut_off(calls):
    arguments = {"model_args": {"backend": "maira-2"}, "gen_kwargs": {"max_gen_toks": 3}}
    arguments["model_args"]["reuse_finished"] = True
    for _ in range(2):
        samples = stored(run(["cxr_demo"], model="cxr", **arguments)).samples
        assert [(each.reply, each.cut_off) for each in samples] == [(" Cl", True)] * 3
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        ("cxr_demo_impression", {}, "no prompt for cxr_demo_impression"),
        (text_task([], output_type="loglikelihood"), {}, "no prompt for theirs"),
        ("cxr_demo_phrase", {"options": {"cxr_boxes": "pixels"}}, "cxr_boxes=maira-2"),
        ("cxr_demo_phrase", {"system_instruction": "Be brief."}, "writes its prompts"),
    ],
)
def test_what_it_cannot_do_is_refused_before_generation(calls, task, arguments, message):
    with pytest.raises(SetupError, match=message):
        run(["cxr_demo", task], **arguments)
    assert calls == []


def test_its_code_is_loaded_only_on_request_and_under_its_own_transformers(monkeypatch):
    monkeypatch.setattr(transformers.AutoProcessor, "from_pretrained", lambda *_, **__: 1 / 0)
    with pytest.raises(SetupError, match="trust_remote_code=true"):
        Maira2LM()
    for version, error in (("4.52.0", SetupError), ("4.51.3", ZeroDivisionError)):
        found = SimpleNamespace(version=lambda _, version=version: version)
        monkeypatch.setattr("cxr_tasks.harness.models.maira2.metadata", found)
        with pytest.raises(error):
            Maira2LM(trust_remote_code=True, device="cpu")
