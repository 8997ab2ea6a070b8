import json
import shutil

import pytest
import torch
from hypothesis import given, strategies as st
from tokenizers.pre_tokenizers import ByteLevel
from transformers import AutoTokenizer, BartConfig, BartForSequenceClassification, BartModel

from cxr_tasks.metrics.catalogue import METRICS
from cxr_tasks.metrics.core import Pair, Runtime, UnavailableError
from cxr_tasks.metrics.networks import Network
from cxr_tasks.metrics.radfact import NliChecker, assess, exam
from cxr_tasks.metrics.radfact.checker import Claim
from cxr_tasks.text.phrases import phrases
from support.pretend_gpu import PretendGpu
from support.scores import score_pairs

CPU = Runtime("cpu")
F1 = METRICS["radfact_nli_logical_f1"]


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    """A tiny BART in the published layout, with a token for each byte."""
    folder = tmp_path_factory.mktemp("weights") / "facebook" / "bart-large-mnli"
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = BartConfig(
        vocab_size=len(tokens),
        d_model=16,
        init_std=1.0,
        id2label={0: "contradiction", 1: "neutral", 2: "entailment"},
        **{f"{half}_{name}": n for half in ("encoder", "decoder") for name, n in sizes.items()},
    )
    torch.manual_seed(1)
    model = BartForSequenceClassification(config).eval()
    model.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder, model


@pytest.fixture
def nli(seeded, monkeypatch):
    monkeypatch.setenv("CXR_WEIGHTS", str(seeded[0].parents[1]))
    return seeded


def test_evidence_is_what_the_model_entails_one_pair_at_a_time(nli):
    folder, model = nli
    tokeniser = AutoTokenizer.from_pretrained(folder)

    def entails(premise, phrase):
        with torch.no_grad():
            return model(**tokeniser(premise, phrase, return_tensors="pt")).logits.argmax() == 2

    items = exam.items()[::25]
    pair = Pair("a", " ".join(each.phrase for each in items), " ".join(i.premise for i in items))
    (result,) = assess([pair], NliChecker(), CPU)
    for own, other in [
        (result.prediction, result.reference),
        (result.reference, result.prediction),
    ]:
        for phrase in own:
            expected = tuple(n for n, each in enumerate(other) if entails(each.text, phrase.text))
            assert (phrase.evidence, phrase.entailed) == (expected, bool(expected))
    assert len({phrase.evidence for phrase in result.prediction}) > 2


def test_odd_texts_are_scored_cuts_are_counted_and_a_rerun_runs_no_model(nli, monkeypatch):
    odd = ["", "ok", "a </s> b <pad>", "\u80ba\u708e\u3002", "a\r\nb ||| \ud800", "long " * 200]
    pairs = [Pair(str(number), text, "Edema.") for number, text in enumerate(odd)]
    score = score_pairs([F1], pairs)[F1.name]
    assert score.notes == {
        "predictions with no phrase": 1,
        "phrases judged on text cut at the length limit": 2,
    }
    assert "scorer:radfact_nli.2@bart-large-mnli@" in score.signature
    monkeypatch.setattr(Network, "_load", None)
    assert score_pairs([F1], pairs)[F1.name] == score


def test_it_sits_the_exam(nli, cli):
    status, out, _ = cli("exam", "--nli", "--json", "--device", "cpu")
    assert (status, json.loads(out)["all"]["n"]) == (0, 256)


def test_a_pretended_gpu_gives_the_same_verdicts(nli, monkeypatch, tmp_path):
    claims = [Claim(item.phrase, (item.premise,)) for item in exam.items()[::25]]
    on_cpu = NliChecker().verify(claims, CPU)
    monkeypatch.setenv("CXR_HOME", str(tmp_path / "other"))
    NliChecker().prepare(CPU)
    with PretendGpu() as gpu:
        assert NliChecker().verify(claims, Runtime("cuda")) == on_cpu
    assert gpu.operations


def test_code_beside_the_weights_is_neither_offered_nor_run(seeded, tmp_path, monkeypatch):
    folder = shutil.copytree(seeded[0], tmp_path / "bart-large-mnli")
    monkeypatch.setenv("CXR_WEIGHTS", str(tmp_path))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoTokenizer": ["own.Tokeniser", None]}
    own = {"model_type": "own", "auto_map": classes, "attn_implementation": "own/kernel"}
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | own))
    (folder / "tokenizer_config.json").write_text(json.dumps({"auto_map": classes}))
    monkeypatch.setattr("builtins.input", lambda question: "y")
    assert NliChecker().verify([Claim("Edema.", ("Edema.",))], CPU)[0] is not None
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fault", "said"),
    [("no head", "is missing"), ("other classes", "no class entailment"), ("cut short", "damaged")],
)
def test_a_wrong_model_is_refused_before_generation(seeded, tmp_path, monkeypatch, fault, said):
    folder = shutil.copytree(seeded[0], tmp_path / "bart-large-mnli")
    monkeypatch.setenv("CXR_WEIGHTS", str(tmp_path))
    if fault == "no head":
        BartModel(seeded[1].config).save_pretrained(folder)
    elif fault == "other classes":
        config = (folder / "config.json").read_text()
        (folder / "config.json").write_text(config.replace("entailment", "joy"))
    else:
        (folder / "model.safetensors").write_bytes(b"\x10")
    with pytest.raises(UnavailableError, match=said):
        NliChecker().prepare(CPU)


def test_missing_weights_are_named():
    with pytest.raises(UnavailableError, match="bart-large-mnli"):
        NliChecker().prepare(CPU)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("A 2.5 cm mass at T11. Stable", "A 2.5 cm mass at T11.|Stable."),
        ("no edema, mass, or effusion is seen .", "No edema.|No mass.|No effusion."),
        ("No evidence of edema or mass.", "No evidence of edema.|No evidence of mass."),
        ("Clear without edema or mass.", "Clear without edema.|Clear without mass."),
        ("No edema, no mass.", "No edema.|No mass."),
        ("FINDINGS:\n1. Edema.\n2. Mass\n- Clips", "Edema.|Mass.|Clips."),
        (
            "There is no\r\nedema\r\nHeart is normal.Clips.",
            "There is no edema.|Heart is normal.|Clips.",
        ),
        ("Scar vs. mass, approx. 3 cm; no edema", "Scar vs. mass, approx. 3 cm.|No edema."),
        ("No pleural or pericardial effusion.", None),
        ("No edema, mild cardiomegaly.", None),
        ("No edema or mass, but the heart is large.", None),
        ("No change in the effusion or edema.", None),
        ("No edema or mass in the left lung.", None),
        ("Atelectasis or scarring.", None),
    ],
)
def test_splitting_by_rule(report, expected):
    assert "|".join(phrases(report)) == (expected or report)


@given(st.lists(st.sampled_from(["no", "or", ",", ".", "\n", "mass", "1.", "-", ";", "seen", ""])))
def test_splitting_loses_no_finding(words):
    found = phrases(" ".join(words))
    assert all(found)
    assert " ".join(found).lower().count("mass") >= words.count("mass")
