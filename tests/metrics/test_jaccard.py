import json
from fractions import Fraction

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Facts, Sample
from cxr_tasks.core.signature import Signature
from cxr_tasks.core.vocabulary import BROADER
from cxr_tasks.judges.server import ServerJudge
from cxr_tasks.metrics import catalogue, compute, jaccard
from cxr_tasks.metrics.core import Runtime
from cxr_tasks.runs.pairs import answered
from cxr_tasks.runs.run import Run
from support.judge_server import MODEL, judge_server
from support.scores import score_pairs

LUNG = ("Lung Opacity", "Edema", "Pneumonia", "Lung Lesion", "Cardiomegaly")


def pairs_of(*rows, options=()):
    samples = [
        Sample(str(place), reply, json.dumps(true), facts=Facts(options))
        for place, (reply, true) in enumerate(rows)
    ]
    return [pair for _, pair in answered(Run(samples, "diseases", ()))]


def scored(reply, true, options=()):
    scores = score_pairs(["jaccard", "jaccard_acc"], pairs_of((reply, true), options=options))
    return scores["jaccard"].value, scores["jaccard_acc"].value


@pytest.mark.parametrize(
    ("reply", "true", "expected"),
    [
        ("Edema", ["Edema", "Mass"], (0.5, 0)),
        ("Edema, hernia, mass, fracture", ["Edema", "Mass"], (0.5, 0)),
        ("Edema, hernia, mass", ["Edema", "Mass"], (2 / 3, 1)),
        ("Normal", [], (1, 1)),
        ("Normal", ["No Finding"], (1, 1)),
        ("Normal", ["Edema"], (0, 0)),
        ("Scoliosis", [], (0, 0)),
        ("Edema, bulla", ["Bulla"], (0.5, 0)),
        ("", [], (0, 0)),
        ("I cannot help with that.", [], (0, 0)),
        ("This is a picture.", [], (0, 0)),
    ],
)
def test_with_no_options_every_name_counts(reply, true, expected):
    assert scored(reply, true) == expected


@pytest.mark.parametrize(
    ("reply", "true", "jaccard"),
    [
        ("Edema, fracture", ["Edema"], 1),
        ("Edema, cardiomegaly", ["Edema"], 0.5),
        ("Edema", ["Edema", "Lung Opacity"], 1),
        ("Edema, opacity", ["Edema"], 1),
        ("Opacity", ["Edema", "Lung Opacity"], 0.5),
        ("Pneumonia", ["Edema", "Lung Opacity"], 0),
        ("Nodule", ["Lung Lesion", "Lung Opacity"], 1),
        ("Nodule", [], 0),
    ],
)
def test_options_say_which_names_count(reply, true, jaccard):
    assert scored(reply, true, LUNG)[0] == jaccard


@pytest.mark.parametrize(
    ("reply", "true", "jaccard"),
    [
        ("Lung cancer, rib fracture", [], 0),
        ("Lung opacity", [], 0),
        ("Large right lung tumor", [], 0),
        ("Rib fracture", [], 0),
        ("No finding, pacemaker", [], 1),
        ("Cardiomegaly, lung opacity", ["Cardiomegaly"], 1),  # unknown is not negative
        ("Edema, lung opacity", ["Edema"], 1),
        ("Cardiomegaly, rib fracture, endotracheal tube", ["Cardiomegaly"], 1),
    ],
)
def test_an_unlabelled_name_hides_no_false_disease(reply, true, jaccard):
    labelled = ("Mass", "Nodule", "Edema", "Cardiomegaly", "Venous Catheter")
    assert scored(reply, true, labelled)[0] == jaccard


NAMES = st.sets(st.sampled_from(list(BROADER)), min_size=1)


@given(NAMES, NAMES)
def test_it_is_the_jaccard_index(ours, theirs):
    exact = Fraction(len(ours & theirs), len(ours | theirs))
    assert scored(", ".join(ours), sorted(theirs)) == (float(exact), exact > Fraction(1, 2))
    assert scored(", ".join(theirs), sorted(theirs), tuple(ours | theirs)) == (1, 1)


@pytest.fixture
def server(monkeypatch):
    known = {"心脏增大": ["cardiomegaly"], "Fine.": [], "Hello there.": None, "Edema": ["Edema"]}

    def reply(question):
        text = json.loads(question)["answer"]
        if text not in known and question != jaccard.TRIAL.question:
            return "I would rather not."
        names = known.get(text)
        return json.dumps({"findings": names or [], "normal": names == []})

    with judge_server(reply=reply) as running:
        running.judge = ServerJudge(running.address, MODEL, {}, 2, 10, False)
        yield running


def test_a_judge_names_the_findings_once(server):
    pairs = pairs_of(
        ("心脏增大", ["Cardiomegaly", "Edema"]),
        ("心脏增大", ["Cardiomegaly"]),
        ("Fine.", []),
        ("Hello there.", []),
        ("", []),
        options=LUNG,
    )
    for _ in range(2):
        scores = score_pairs(["jaccard_llm", "jaccard_llm_acc"], pairs, server.judge)
        assert [score.value for score in scores.values()] == [0.5, 0.4]
    assert len([each for each in server.questions if each != jaccard.TRIAL.question]) == 3
    assert scores["jaccard_llm"].notes == {"replies in which the judge finds no answer": 1}
    assert "literal" in scores["jaccard_llm"].signature


def test_judge_failures_stop_the_score_unless_they_are_accepted(server):
    pairs = pairs_of(("Mass", []), *[("Edema", ["Edema"])] * 19)
    score = score_pairs(["jaccard_llm"], pairs, server.judge, "all")["jaccard_llm"]
    assert (score.value, score.notes) == (0.95, {"judge failures, scored 0": 1})
    plan = compute.plan(catalogue.find(["jaccard_llm"]), Runtime(judge=server.judge), required=True)
    scores, failed = compute.compute(plan, pairs, Signature())
    assert not scores
    assert "no usable reply to 1 of" in failed["jaccard_llm"]


def test_no_judge_is_a_fault_of_the_set_up():
    with pytest.raises(SetupError, match="cxr_judge"):
        score_pairs(["jaccard_llm"], pairs_of(("Edema", [])))
