import os
import random
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from cxr_tasks.core import references
from cxr_tasks.core.dataset import DATASETS, Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Change, Image, Sample, Study, View
from cxr_tasks.core.signature import digest
from cxr_tasks.core.vocabulary import BROADER, NO_FINDING, broader_than
from cxr_tasks.runs.pairs import answered
from cxr_tasks.runs.run import Run
from cxr_tasks.tasks import prompts
from cxr_tasks.tasks.protocols.base import PROTOCOLS, Funnel
from cxr_tasks.tasks.protocols.closed.label_logic import spoken, surely_absent
from cxr_tasks.tasks.registry import Task, config_of
from support.paths import TESTS
from support.scores import score_pairs

CLOSED = ("present", "single", "multiple", "view", "match", "match-labels", "progression")
NAMES = list(BROADER)[:13]
BY_SPOKEN = {spoken(name): name for name in BROADER}


def study(name, labels=None, projection="", **more):
    image = Image(f"{name}-f", Path(f"{name}.png"), View.FRONTAL, projection)
    return Study(name, (image, *more.pop("images", ())), labels=labels or {}, **more)


def invented(count=200, blank=0.0):
    """Some findings are common and some rare, and so are the views and changes."""
    dice, studies = random.Random(0), []
    for number in range(count):
        labels = {name: dice.random() < 0.4 / (1 + place % 7) for place, name in enumerate(NAMES)}
        labels |= {wider: True for name in NAMES if labels[name] for wider in broader_than(name)}
        labels = {name: value for name, value in labels.items() if dice.random() >= blank}
        lateral = Image(f"{number}-l", Path("l.png"), View.LATERAL)
        change = dice.choice([*Change, Change.STABLE, Change.STABLE])
        report = " ".join(f"{'' if value else 'No '}{name}." for name, value in labels.items())
        studies.append(
            study(
                f"s{number}",
                labels,
                dice.choice(["PA", "AP", "AP", ""]),
                patient=f"p{number // 2}",
                images=[lateral] * (number % 3 == 0),
                findings=f"Case {number}. {report}",
                prior=study(f"before{number}"),
                progression={dice.choice(["Edema", "Pneumonia"]): change},
            )
        )
    return studies


DENSE, SPARSE = invented(), invented(blank=0.6)


def pose(protocol, studies, funnel=None, **settings):
    release = Release("invented", Path("invented"), studies)
    return replace(PROTOCOLS[protocol], **settings).questions(release, funnel or Funnel())


def prompt(question):
    return prompts.wordings([question.template])[question.template].filled(question.fields)


def answer(question):
    return question.facts.options[ord(question.reference) - ord("A")]


def study_of(question, studies):
    return next(each for each in studies if question.images[-1] in each.images)


def score(protocol, questions, reply, metrics):
    samples = [Sample(each.id, reply(each), each.reference, facts=each.facts) for each in questions]
    pairs = [pair for _, pair in answered(Run(samples, PROTOCOLS[protocol].parser, ()))]
    return [each.value for each in score_pairs(metrics, pairs).values()]


@pytest.mark.parametrize("studies", [DENSE, SPARSE], ids=["dense", "sparse"])
@pytest.mark.parametrize("protocol", CLOSED)
def test_the_best_blind_model_scores_at_chance(protocol, studies):
    questions = pose(protocol, studies)
    by_prompt = defaultdict(Counter)
    for question in questions:
        by_prompt[prompt(question)][question.reference] += 1
    best = sum(max(letters.values()) for letters in by_prompt.values())
    assert best == pytest.approx(sum(1 / len(each.facts.options) for each in questions))
    assert len({question.id for question in questions}) == len(questions) > 20


@pytest.mark.parametrize("protocol", CLOSED)
def test_a_size_is_a_prefix_and_any_prefix_is_balanced(protocol):
    questions = pose(protocol, DENSE)[:60]
    assert pose(protocol, DENSE, size=37) == questions[:37]
    for stop in range(1, 61):
        letters = Counter(question.reference for question in questions[:stop])
        assert max(letters.values()) - stop / len(questions[0].facts.options) < 1


def test_yes_and_no_are_balanced_for_each_finding_and_place():
    counts = Counter((q.facts.topic, answer(q), q.reference) for q in pose("present", DENSE))
    for name in NAMES:
        assert counts[name, "Yes", "A"] == counts[name, "No", "B"] > 0
        assert abs(counts[name, "Yes", "A"] - counts[name, "Yes", "B"]) <= 1


@pytest.mark.parametrize("studies", [DENSE, SPARSE], ids=["dense", "sparse"])
@pytest.mark.parametrize("protocol", ["single", "multiple"])
def test_only_the_right_option_is_true_and_the_others_are_labelled_false(protocol, studies):
    for question in pose(protocol, studies):
        labels = study_of(question, studies).labels
        for option in question.facts.options:
            values = [labels.get(BY_SPOKEN[name]) for name in option.split(", ")]
            assert all(values) if option == answer(question) else False in values


def test_a_blank_label_is_never_asked_about():
    for question in pose("present", SPARSE):
        labels = study_of(question, SPARSE).labels
        assert labels[question.facts.topic] == (answer(question) == "Yes")


@pytest.mark.parametrize(
    ("there", "arguable"),
    [
        (["Nodule"], {"Lung Lesion", "Lung Opacity", "Mass", "Calcification"}),
        (["Enlarged Cardiomediastinum"], {"Cardiomegaly"}),
        (["Lung Lesion"], {"Lung Opacity", "Nodule", "Mass"}),
        (["Pneumonia"], {"Lung Opacity", "Consolidation", "Infiltration"}),
        (["Lung Opacity", "Atelectasis"], set()),
        (["Fracture"], set()),
    ],
)
def test_what_is_arguably_true_is_no_distractor(there, arguable):
    labels = {name: name in there for name in BROADER}
    assert BROADER.keys() - surely_absent(labels) == {*there, *arguable}


def test_a_text_that_does_not_match_is_another_patients_and_contradicts_the_labels():
    questions = pose("match", SPARSE)
    for question in questions:
        shown = study_of(question, SPARSE)
        author = next(each for each in SPARSE if each.findings.strip() == question.fields["text"])
        if answer(question) == "Matched":
            assert author is shown
        else:
            assert author.patient != shown.patient
            assert any(shown.labels.get(name) is (not its) for name, its in author.labels.items())


def test_a_report_must_itself_state_the_contradiction():
    normal = study("a", {"Mass": False, "Edema": False}, findings="No edema. <image>")
    mass = study("b", {"Mass": True, "Edema": False}, findings="A mass.")
    with pytest.raises(SetupError, match="contradict each other"):
        pose("match", [normal, mass, replace(normal, id="c")])
    questions = pose("match", [replace(normal, findings="No mass. <image>"), mass])
    assert {question.fields["text"] for question in questions} == {"No mass.", "A mass."}
    assert PROTOCOLS["match"].identity != PROTOCOLS["match-labels"].identity


def test_views_are_projections_only_where_the_set_has_both():
    assert len(pose("view", DENSE)[0].facts.options) == 3
    bare = [
        replace(each, images=tuple(replace(image, projection="") for image in each.images))
        for each in DENSE
    ]
    for question in pose("view", bare):
        assert sorted(question.facts.options) == ["Frontal", "Lateral"]
        assert answer(question).lower() == question.images[0].view == question.facts.given[0]


def test_the_earlier_image_comes_first():
    for question in pose("progression", DENSE):
        later = study_of(question, DENSE)
        assert question.images == (later.prior.images[0], later.images[0])
        assert answer(question).lower() == later.progression[question.facts.topic]
    assert len(pose("progression", DENSE, balanced=False)) == len(DENSE)


def test_a_small_set_says_what_it_cannot_balance(caplog):
    funnel = Funnel()
    labels = [{"Edema": True, "Hernia": False}, {"Edema": False, "Hernia": False}]
    pose("present", [study(str(n), its) for n, its in enumerate(labels)], funnel, size=10)
    assert "too small to balance the answers for Hernia" in caplog.text
    assert "too small for 10 balanced questions. It gives 2." in caplog.text
    assert (funnel.counts["findings with both answers"], funnel.counts["questions"]) == (1, 2)
    pose("single", SPARSE, funnel)
    assert "have fewer" in caplog.text
    assert funnel.counts["of them with 2 options"]
    pose("progression", [each for each in DENSE if Change.STABLE not in each.progression.values()])
    assert "0 stable" in caplog.text


@pytest.mark.parametrize("protocol", [*CLOSED, "diseases"])
def test_nothing_to_ask_is_an_error(protocol):
    with pytest.raises(SetupError, match=r"invented gives no question.*That needs"):
        pose(protocol, [study("a", {"Edema": False}), study("b")])


@pytest.mark.parametrize("settings", [{"size": 0}, {"size": "9"}, {"options": 1}, {"options": 9}])
def test_wrong_settings(settings):
    with pytest.raises(SetupError, match="must be"):
        Task.from_config(config_of("cxr_demo_single") | {"settings": settings})


def test_open_questions_count_only_what_is_known_and_are_not_mostly_normal():
    normal = [study(f"n{number}", {NO_FINDING: True}) for number in range(500)]
    questions = pose("diseases", SPARSE + normal)
    [always_normal] = score("diseases", questions, lambda _: "No finding", ["jaccard"])
    assert 0.19 < always_normal <= 0.2
    for question in questions:
        labels = study_of(question, SPARSE + normal).labels
        true = references.names_in(question.reference)
        assert {*true} == {name for name in labels if labels[name]}
        if NO_FINDING in labels:
            assert {*question.facts.options} == {*NAMES} - {"Support Devices"}
        else:
            assert {*true} < {*question.facts.options} <= labels.keys()


@pytest.mark.parametrize("protocol", CLOSED)
def test_the_demo_reaches_the_ceiling_by_letter_and_by_text(protocol, demo):
    questions = pose(protocol, demo)
    for reply in (lambda each: each.reference, answer, lambda each: f"It is {answer(each)}."):
        assert score(protocol, questions, reply, ["accuracy", "accuracy_macro"]) == [1, 1]
    for reply in ["A", "yes"] if protocol in ("present", "match") else ["A"]:
        got = score(protocol, questions, lambda _, r=reply: r, ["accuracy", "accuracy_chance"])
        assert got[0] == pytest.approx(got[1])


@pytest.mark.parametrize("dataset", ["openi", "nih", "rsna"])
def test_real_subsets_give_questions(dataset, shared, monkeypatch):
    monkeypatch.setenv("CXR_DATA", str(shared / "data"))
    studies = DATASETS[dataset].read(Request(download=False)).studies
    for protocol in ("present", "view", "match-labels"):
        assert score(protocol, pose(protocol, studies), lambda _: "A", ["accuracy"]) == [0.5]
    questions = pose("diseases", studies)
    assert score("diseases", questions, lambda each: each.reference, ["jaccard"]) == [1]


def fingerprint(studies):
    asked = [each for name in (*CLOSED, "diseases") for each in pose(name, studies, size=60)]
    return digest([(each.id, prompt(each), each.reference, each.facts.options) for each in asked])


def test_questions_hang_on_neither_hash_seed_nor_file_order():
    pinned = "5ad78042bd79"  # a change here must raise the protocols' versions
    shuffled = [replace(each, labels=dict(reversed(each.labels.items()))) for each in SPARSE[::-1]]
    assert fingerprint(shuffled) == pinned
    code = "from tasks.test_closed import *; print(fingerprint(SPARSE))"
    child = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        cwd=TESTS,
        capture_output=True,
        text=True,
        check=True,
    )
    assert child.stdout.strip() == pinned
