"""Controls change the pixels and nothing else, and never show a patient their own image."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, strategies as st
from PIL import Image

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.harness.generation import keys
from cxr_tasks.images import LazyImage
from cxr_tasks.tasks import controls, presentation, questions
from cxr_tasks.tasks.registry import Task
from support.asking import manifest, samples

REPORT = {"findings": "Clear lungs."}
CUSTOM = "cxr_context_custom"


def renderings(task, model="", **options):
    task, options = Task.named(task), Options(**options)
    asked = questions.for_task(task, options).questions
    shown, sizes = presentation.for_task(task, options, asked, model), questions.check_images(asked)
    return {each.id: shown.renderings(each, sizes) for each in asked}


def shown_files(task, **options):
    found = samples(task, control="shuffled", **options)
    return {name: [image.replaced_by for image in found[name].images] for name in found}


@given(st.lists(st.sampled_from("abcde"), max_size=30))
def test_a_draw_is_from_another_patient_and_even_where_it_can_be(owners):
    patients = {str(number): patient for number, patient in enumerate(owners)}
    drawn = controls.from_other_patients(patients, "seed")
    assert drawn.keys() == (patients.keys() if len(set(owners)) > 1 else set())
    assert all(patients[each] != patients[other] for each, other in drawn.items())
    assert drawn == controls.from_other_patients(dict(reversed(patients.items())), "seed")
    if drawn and 2 * max(Counter(owners).values()) <= len(owners):
        assert sorted(drawn.values()) == sorted(patients)


@pytest.mark.parametrize("control", ["blank", "shuffled"])
@pytest.mark.parametrize("degrade", [None, "tilt:severe"])
@pytest.mark.parametrize("model", ["Qwen2.5-VL", "medgemma-1.5"])
def test_only_the_pixels_change(demo, control, degrade, model):
    settings = {"degrade": degrade, "limit": 4, "image_max_side": 200}
    real = samples("cxr_demo_locate", model, **settings)
    for name, sample in samples("cxr_demo_locate", model, control=control, **settings).items():
        images = [replace(image, replaced_by=None) for image in sample.images]
        assert replace(sample, images=images) == real[name] != sample
    for name, (sent,) in renderings("cxr_demo_locate", model, control=control, **settings).items():
        assert sent.pixels().size == real[name].images[0].sent_px
        assert (sent.pixels().getextrema() == (0, 0)) == (control == "blank")


@pytest.mark.parametrize("task", ["cxr_demo_context", "cxr_demo_progression", "cxr_demo_match"])
def test_images_come_from_another_patient_in_the_same_role_and_view(demo, task):
    studies = [*demo, *(study.prior for study in demo if study.prior)]
    owner = {image.path: study.patient for study in studies for image in study.images}
    asked = questions.for_task(Task.named(task), Options(control="shuffled")).questions
    offered = {(each.images, each.facts.given[: len(each.images)]) for each in asked}
    for each in asked:
        assert each.patient not in {owner[image.path] for image in each.donors}
        assert [it.view for it in each.donors] == [it.view for it in each.images]
        assert (each.donors, each.facts.given[: len(each.images)]) in offered


def test_the_view_is_not_kept_where_it_is_the_answer(demo):
    asked = questions.for_task(Task.named("cxr_demo_view"), Options(control="shuffled")).questions
    assert 0 < sum(each.donors[0].view is each.images[0].view for each in asked) < len(asked)


def test_the_draw_hangs_on_no_limit_shard_or_order(tmp_path):
    path = manifest(tmp_path, *[REPORT] * 9)
    whole = shown_files(CUSTOM, manifest=path)
    assert whole["s0"] == [str(tmp_path / "8.png")]  # else raise CONTROLS_VERSION
    path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    for part in ({}, {"limit": 1}, {"shard": (1, 4)}, {"limit": 5, "shard": (0, 2)}):
        assert shown_files(CUSTOM, manifest=path, **part).items() <= whole.items()


def test_the_file_in_the_record_is_the_one_shown_at_the_size_of_the_one_replaced(tmp_path):
    path = manifest(tmp_path, REPORT, REPORT)
    Image.new("L", (300, 100), 200).save(tmp_path / "1.png")
    assert shown_files(CUSTOM, manifest=path)["s0"] == [str(tmp_path / "1.png")]
    (sent,) = renderings(CUSTOM, manifest=path, control="shuffled")["s0"]
    assert sent.pixels().getcolors() == [(60 * 80, 200)]


def test_a_donor_is_degraded_too(demo):
    clean, degraded = (
        renderings("cxr_demo", control="shuffled", limit=1, degrade=degrade)["demo-01"][0]
        for degrade in (None, "mild")
    )
    assert clean.path == degraded.path
    assert clean.pixels().tobytes() != degraded.pixels().tobytes()


@pytest.mark.parametrize(
    "rows",
    [
        [{}],
        [{"patient": "p"}, {"patient": "p"}],
        [{"image": "same.png"}, {"image": "same.png"}],
        [{}, {"prior": "0.png"}, {"prior": "1.png"}],
    ],
)
def test_one_patient_is_an_error_even_where_only_the_files_tell(tmp_path, rows):
    path = manifest(tmp_path, *(REPORT | row for row in rows))
    assert samples(CUSTOM, manifest=path, control="blank")
    with pytest.raises(SetupError, match="on one patient"):
        shown_files(CUSTOM, manifest=path)


def test_a_combination_that_no_one_else_has_is_made_up_and_a_missing_view_reported(
    tmp_path, caplog
):
    rows = [{"lateral": "l0.png", "prior": "p0.png"}, {"lateral": "l1.png"}, {"prior": "p2.png"}]
    path = manifest(tmp_path, *(REPORT | row for row in rows))
    assert shown_files(CUSTOM, manifest=path)["s0"][1:] == [
        str(tmp_path / name) for name in ("l1.png", "p2.png")
    ]
    assert "no other patient" not in caplog.text
    path = manifest(tmp_path, REPORT | rows[0], REPORT)
    assert shown_files(CUSTOM, manifest=path)["s0"] == [str(tmp_path / "1.png")] * 3
    assert "for 1 questions no other patient has an image in the same role" in caplog.text


def test_a_bad_donor_stops_the_run_or_is_not_drawn(tmp_path):
    path = manifest(tmp_path, *[REPORT] * 5)
    (donor,) = shown_files(CUSTOM, manifest=path)["s0"]
    (tmp_path / donor).write_bytes(b"broken")
    with pytest.raises(SetupError, match="is not an image"):
        shown_files(CUSTOM, manifest=path, limit=1)
    whole = shown_files(CUSTOM, manifest=path, skip_bad_images=True)
    assert [donor] not in whole.values()
    assert whole.keys() == samples(CUSTOM, manifest=path, skip_bad_images=True).keys()
    assert shown_files(CUSTOM, manifest=path, skip_bad_images=True, limit=1) == {"s0": whole["s0"]}


def test_the_option_is_checked_as_it_is_read():
    assert Options.from_metadata({"cxr_control": " Blank"}).control == "blank"
    assert Options.from_metadata({"cxr_control": "none"}).control is None
    with pytest.raises(SetupError, match="Did you mean shuffled"):
        Options.from_metadata({"cxr_control": "shuffle"})


def test_a_text_only_task_warns_and_is_not_marked(demo, cli):
    status, printed, warned = cli("show", "cxr_demo_summary", "--metadata", "cxr_control=shuffled")
    assert (status, "control:" in printed) == (0, False)
    assert "cxr_control does nothing" in warned


def test_show_names_and_saves_what_is_sent(demo, cli, tmp_path):
    _, printed, _ = cli("show", "cxr_demo", "--metadata", "cxr_control=blank", "--images", tmp_path)
    assert "condition(control:blank.1|" in printed
    assert printed.count("Replaced by: blank") == 3
    assert Image.open(tmp_path / "1-1.png").getextrema() == (0, 0)


def test_the_journal_tells_every_condition_apart(tmp_path):
    path = manifest(tmp_path, REPORT, REPORT)

    def key(**options):
        images = list(map(LazyImage, renderings(CUSTOM, manifest=path, **options)["s0"]))
        request = SimpleNamespace(args=("?", {}, {"visual": images}), task_name="t", doc_id=0)
        return keys.of_requests([request], None, bool)[0]

    conditions = [(it, by) for it in (None, "blank", "shuffled") for by in (None, "mild", "severe")]
    found = [key(control=control, degrade=degrade) for control, degrade in conditions]
    assert len(set(filter(None, found))) == len(conditions)
    assert key(control="shuffled") in found
    Image.new("L", (60, 80), 9).save(tmp_path / "1.png")
    assert key(control="shuffled") not in found


def test_through_lm_eval_and_one_journal_the_benchmark_stays_and_the_replies_change(tmp_path):
    from cxr_tasks.harness.models.wrapper import CxrLM
    from support.evaluation import Model, evaluate, stored

    options = {"cxr_manifest": str(manifest(tmp_path, *[REPORT] * 3)), "cxr_metrics": "rougeL"}
    model = CxrLM(Model(str), weights_id="test")
    real, blank, shuffled = (
        stored(evaluate(model, [CUSTOM], options | {"cxr_control": it}, limit=2))
        for it in ("none", "blank", "shuffled")
    )
    assert [[each.reply for each in run.samples] for run in (real, blank)] == [
        ["0", "1"],
        ["0"] * 2,
    ]
    for sample in shuffled.samples:
        assert sample.images[0].replaced_by == str(tmp_path / f"{sample.reply}.png")
        assert sample.images[0].replaced_by != sample.images[0].path
    for run, name in (blank, "blank.1"), (shuffled, "shuffled.1"):
        assert run.signature == real.signature.with_condition(control=name)
        benchmarks = {each.scores["rougeL"].signature.split()[0] for each in (run, real)}
        assert len(benchmarks) == 1
