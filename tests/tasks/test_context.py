"""What each report protocol shows a model, and what it keeps from it."""

import logging

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Given, Study
from cxr_tasks.tasks import questions
from cxr_tasks.tasks.protocols.findings import safe_context
from cxr_tasks.tasks.registry import Task
from support import mimic_tree
from support.asking import manifest, samples

FULL = {
    "lateral": "side.png",
    "prior": "old.png",
    "prior_report": "Old edema.",
    "indication": "Cough.",
    "technique": "PA and lateral.",
    "comparison": "Last May.",
    "findings": "There is a new effusion on the left. No edema.",
    "impression": "Left effusion.",
    "grounded": [{"text": "New effusion.", "boxes": [[0.5, 0.5, 0.9, 0.8]], "label": "effusion"}],
}
BARE = {"findings": "Clear lungs."}
PARTS = ("Old edema.", "Cough.", "PA and lateral.", "Last May.")


@pytest.fixture
def studies(tmp_path):
    return manifest(tmp_path, FULL, BARE)


def test_a_study_is_shown_whatever_it_has_in_maira2s_order(studies):
    full, bare = samples("cxr_context_custom", manifest=studies).values()
    assert [image.id for image in full.images] == ["0.png", "side.png", "old.png"]
    assert full.prompt.startswith(
        "The first image is the frontal view of the current chest X-ray. The second image is its "
        "lateral view. The third image is the frontal view of an earlier study.\n\n"
        "Report of the earlier study: Old edema.\nIndication: Cough.\nTechnique: PA and lateral.\n"
        "Comparison: Last May.\n\nWrite"
    )
    assert full.facts.given == tuple(Given)
    assert bare.prompt.startswith("The image is the frontal view of the current chest X-ray.\n\nW")
    assert (bare.facts.given, bare.reference) == (("frontal",), "Clear lungs.")


@pytest.mark.parametrize(
    ("task", "images", "texts"),
    [
        ("cxr_context_custom_no_prior", ["0.png", "side.png"], ["Cough.", "PA and lateral."]),
        (
            "cxr_context_custom_no_lateral",
            ["0.png", "old.png"],
            ["Old edema.", "Cough.", "Last May."],
        ),
        (
            "cxr_context_custom_no_indication",
            ["0.png", "side.png", "old.png"],
            ["Old edema.", "PA and lateral.", "Last May."],
        ),
        ("cxr_grounded_custom_frontal", ["0.png"], ["Cough."]),
    ],
)
def test_an_ablation_removes_an_image_with_its_text_and_scores_only_who_had_it(
    studies, task, images, texts
):
    (sample,) = samples(task, manifest=studies).values()
    assert [image.id for image in sample.images] == images
    assert [part for part in PARTS if part in sample.prompt] == texts


def test_an_ablation_differs_from_the_full_run_only_in_its_condition(studies):
    full, ablated = (
        questions.for_task(Task.named(name), Options(manifest=studies))
        for name in ("cxr_context_custom", "cxr_context_custom_no_prior")
    )
    assert full.signature.benchmark == ablated.signature.benchmark
    assert ablated.signature.condition == {"without": "prior"}
    assert list(ablated.counts.items())[-1] == ("with a prior image", 1)


@pytest.mark.parametrize(
    ("comparison", "kept"),
    [
        ("None. There is a new effusion on the left.", "None."),
        ("None.  THERE IS A NEW\neffusion, on the left", "None."),
        ("None. FINDINGS: A big heart.", "None."),
        ("May. Impression : something", "May."),
        ("Left effusion", ""),
        ("A study that showed no edema.", "A study that showed no edema."),
        ("Evaluate for left effusion or edema.", "Evaluate for left effusion or edema."),
        ("Findings of May.", "Findings of May."),
    ],
)
def test_a_section_is_cut_where_it_gives_the_answer_away(tmp_path, caplog, comparison, kept):
    caplog.set_level(logging.INFO)
    path = manifest(tmp_path, FULL | {"comparison": comparison})
    (question,) = questions.for_task(
        Task.named("cxr_context_custom"), Options(manifest=path)
    ).questions
    assert question.fields["comparison"] == kept
    assert ("is cut where it repeats" in caplog.text) == (kept != comparison)


WORDS = st.lists(st.sampled_from(["left", "Edema", "no", "base.", "ß", "İ", ","]), max_size=8)


@given(WORDS, WORDS, st.lists(st.sampled_from(["left", "edema", "no"]), min_size=5, max_size=9))
def test_the_findings_never_survive_in_a_section(before, after, findings):
    text = " ".join([*before, *findings, *after])
    study = Study("a", findings=" ".join(findings), indication=text)
    (safe,) = safe_context([study], [Given.INDICATION])
    assert " ".join(before).startswith(safe.indication.strip())


@pytest.mark.parametrize(
    "prior",
    [{"prior_id": "s0"}, {"prior": "p.png", "prior_report": "FINDINGS: Clear  lungs. Well."}],
)
def test_a_prior_report_that_holds_the_current_findings_is_not_shown(tmp_path, prior):
    path = manifest(tmp_path, BARE, BARE | {"impression": "Normal."} | prior)
    sample = samples("cxr_context_custom", manifest=path)["s1"]
    assert len(sample.images) == 2
    assert "Clear" not in sample.prompt


def test_a_comparison_of_none_shows_no_earlier_study(tmp_path):
    (sample,) = samples(
        "cxr_context_custom", manifest=manifest(tmp_path, BARE | {"comparison": "None available."})
    ).values()
    assert "Comparison: None available." in sample.prompt
    assert sample.facts.given == ("frontal",)


@pytest.mark.parametrize(
    ("task", "reference", "shown"),
    [
        ("cxr_impression_custom", "Left effusion.", ["Cough."]),
        ("cxr_impression_custom_no_indication", "Left effusion.", []),
        ("cxr_findings_custom_no_indication", FULL["findings"], []),
        ("cxr_summary_custom", "Left effusion.", [FULL["findings"]]),
    ],
)
def test_the_sections_that_cxmind_asks_for(studies, task, reference, shown):
    sample = samples(task, manifest=studies)["s0"]
    assert sample.reference == reference
    assert [part for part in (*PARTS, FULL["findings"]) if part in sample.prompt] == shown
    assert len(sample.images) == ("summary" not in task)


def test_findings_with_one_phrase_or_label_make_one_question(tmp_path):
    left, right = [0.6, 0.5, 0.9, 0.8], [0.1, 0.5, 0.4, 0.8]
    grounded = [
        {"text": "Left effusion.", "boxes": [left], "label": "Effusion"},
        {"text": "Right effusion.", "boxes": right, "label": "pleural_effusion"},
        {"text": "No edema."},
    ]
    path = manifest(tmp_path, {"grounded": grounded})
    phrases = samples("cxr_phrase_custom", manifest=path).values()
    assert sorted(each.reference for each in phrases) == [str([right]), str([left])]
    assert {each.patient for each in phrases} == {"s0"}
    (located,) = samples("cxr_locate_custom", manifest=path).values()
    assert (located.reference, located.facts.topic) == (str([right, left]), "Pleural Effusion")
    assert "Left" not in located.prompt


def test_a_users_template_replaces_ours_and_moves_the_signature(studies, tmp_path, cli):
    (tmp_path / "mine").mkdir()
    template = tmp_path / "mine/Context.txt"
    template.write_text('Why: $indication\r\nReply {"a": 1} for $$5 or 5$.\r\n', encoding="utf-16")
    for prompts in (template, template.parent):
        full, bare = samples("cxr_context_custom", manifest=studies, prompts=prompts).values()
        assert full.prompt == 'Why: Cough.\nReply {"a": 1} for $5 or 5$.'
        assert bare.prompt == 'Reply {"a": 1} for $5 or 5$.'
    command = ("show", "cxr_context_custom", "--metadata", f"cxr_manifest={studies}")
    ours, theirs = (
        cli(*command, *more)[1].splitlines()[1] for more in ([], [f"cxr_prompts={template}"])
    )
    assert ours.split("condition")[0] == theirs.split("condition")[0]
    assert ours != theirs


def test_a_report_stays_text_in_a_template(tmp_path):
    path = manifest(tmp_path, FULL | {"indication": "$technique <image>\n\nComparison: $x"})
    assert "Indication: $technique Comparison: $x\n" in (
        samples("cxr_context_custom", manifest=path)["s0"].prompt
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("context.txt", "Hello\n$findings", r"line 2: this task has no field \$findings"),
        ("context.txt", "$indicaton", "Did you mean indication"),
        ("context.txt", "<image> Describe", "holds <image>"),
        ("context.txt", "Given $indication, write the Findings.", "gives an empty prompt"),
        ("context.txt", " \n", "is empty"),
        ("contxt.txt", "Hello", "Did you mean context.txt"),
        ("context.md", "Hello", "holds no template"),
    ],
)
def test_a_wrong_template_is_named(studies, tmp_path, name, text, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text(text)
    with pytest.raises(SetupError, match=message):
        samples("cxr_context_custom", manifest=studies, prompts=tmp_path / "mine")


def test_mimic_can_be_asked_once_for_each_frontal_image(tmp_path, monkeypatch):
    mimic_tree.write_all(tmp_path)
    monkeypatch.setenv("CXR_DATA", str(tmp_path))
    by_study, by_image = map(samples, ("cxr_context_mimic", "cxr_context_mimic_each_frontal"))
    assert {name.partition("/")[0] for name in by_image} == by_study.keys()
    assert len({each.images[0].id for each in by_image.values()}) == len(by_image) > len(by_study)


def test_a_template_must_ask_the_question(studies, tmp_path):
    (tmp_path / "mine.txt").write_text("Draw a box.")
    with pytest.raises(SetupError, match=r"has no \$phrase"):
        samples("cxr_phrase_custom", manifest=studies, prompts=tmp_path / "mine.txt")


def test_a_manifests_context_is_in_the_signature_and_nan_is_empty(tmp_path):
    def benchmark(row):
        options = Options(manifest=manifest(tmp_path, row))
        return questions.for_task(Task.named("cxr_context_custom"), options).signature.benchmark

    assert benchmark(BARE) == benchmark(BARE | {"indication": "nan", "Edema": 1})
    assert benchmark(BARE) != benchmark(BARE | {"indication": "Cough."})
    assert benchmark(BARE) != benchmark(BARE | {"lateral": "side.png"})


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"findings": "#NAME?"}, r"s0, of .*studies.jsonl, has #NAME\? as its reference"),
        ({"findings": "Clear.", "indication": "#NOM?"}, r"#NOM\? as its indication"),
    ],
)
def test_a_text_that_a_spreadsheet_took_for_a_formula_is_refused(tmp_path, cells, message):
    with pytest.raises(SetupError, match=message):
        samples("cxr_context_custom", manifest=manifest(tmp_path, cells))
