"""A user's own tasks and groups in a sweep, with every child run in this process."""

import pytest

from support.sweeps import Bench, flag

WARD = """class: !function cxr_tasks.CxrTask
task: ward
dataset: custom
protocol: findings
settings: {indication: false}
metrics: [bleu2]
generation_kwargs: {do_sample: false, max_gen_toks: 64}
"""


@pytest.fixture
def bench(tmp_path, cli, monkeypatch):
    bench = Bench(tmp_path, cli, monkeypatch)
    bench.sweep.update(tasks=["ward"], include_path="own")
    write(bench, "own/ward.yaml", WARD)
    return bench


def write(bench, name, text):
    path = bench.file.parent / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path.parent


def folders_started(bench):
    return [flag(words, "--include_path").rpartition("/")[2] for words in bench.started]


def test_it_gets_conditions_shards_and_records_and_shares_our_process(bench):
    bench.sweep.update(tasks=["cxr_findings_custom", "ward"], controls="blank", degradations="mild")
    assert [bench.run("--shard", f"{number}/2") for number in range(2)] == [0, 0]
    assert bench.tasks_started() == ["cxr_findings_custom,ward"] * 3
    for name in ("ward", "ward.blank", "ward.mild"):
        run = bench.records()[f"one/{name}"]
        assert len(run.samples) == 6 and "bleu2" in run.scores
    assert (bench.run(), bench.started) == (0, [])
    assert bench.run(command="fetch") == 0 and "one: cxr_findings_custom, ward" in bench.out


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("indication: false", "indication: true"),
        ("max_gen_toks: 64", "max_gen_toks: 65"),
        ("metrics:", "description: Be brief.\nmetrics:"),
        ("metrics:", "gen_prefix: 'Findings:'\nmetrics:"),
        ("metrics:", "degrade: mild\nmetrics:"),
        ("metrics:", "metadata: {cxr_image_max_side: 40}\nmetrics:"),
        ("metrics:", "metadata: {cxr_limit: 3}\nmetrics:"),
    ],
)
def test_what_changes_the_request_changes_the_key(bench, old, new):
    bench.run()
    write(bench, "own/ward.yaml", WARD.replace(old, new))
    assert (bench.run(), len(bench.started)) == (0, 1)
    assert len(list(bench.output.glob(".stale/one/ward.*"))) == 1


def test_another_metric_a_comment_or_another_folder_generates_nothing(bench):
    del bench.sweep["metrics"]
    bench.run()
    write(bench, "moved/w.yaml", f"# Ours.\n{WARD.replace('[bleu2]', '[bleu2, bleu1]')}")
    bench.sweep["include_path"] = "moved"
    assert (bench.run(), bench.started, bench.scored) == (0, [], [["bleu1"]])


def test_a_setting_that_yaml_reads_as_a_date_gives_no_traceback(bench):
    write(bench, "own/ward.yaml", WARD.replace("do_sample: false", "until: [2024-01-01]"))
    assert bench.run("--dry-run") == 0


def test_a_folder_does_not_change_the_keys_of_our_tasks(bench):
    bench.sweep["tasks"] = ["cxr_findings_custom"]
    bench.run()
    del bench.sweep["include_path"]
    assert (bench.run(), bench.started) == (0, [])


def test_each_model_sees_its_own_folder(bench):
    write(bench, "other/ward.yaml", WARD.replace("indication: false", "indication: true"))
    bench.sweep["models"].append({"name": "two", "include_path": "other"})
    assert (bench.run(), folders_started(bench)) == (0, ["own", "other"])
    one, two = (bench.records()[f"{name}/ward"].samples[0].prompt for name in ("one", "two"))
    assert "Indication" in two and "Indication" not in one


def test_each_folder_of_the_command_line_takes_a_process(bench):
    more = write(bench, "more/clinic.yaml", WARD.replace("ward", "clinic"))
    bench.sweep["tasks"].append("clinic")
    assert (bench.run("--include_path", more), folders_started(bench)) == (0, ["own", "more"])
    assert sorted(bench.records()) == ["one/clinic", "one/ward"]


def test_a_groups_token_limit_reaches_only_its_tasks(bench):
    member = "{task: cxr_findings_custom, generation_kwargs: {max_gen_toks: 77}}"
    write(bench, "own/g.yaml", f"group: both\ntask: [{member}, ward]")
    bench.sweep["tasks"] = ["both"]
    assert bench.run() == 0
    assert [flag(words, "--gen_kwargs") for words in bench.started] == [{"max_gen_toks": 77}, {}]


@pytest.mark.parametrize(
    "rest",
    [
        "task: [ward, quiz]",
        "task: [{task: ward, settings: {indication: true}}]",
        "task: [ward]\ndescription: Be brief.",
        "task: [ward]\naggregate_metric_list: [{metric: bleu2}]",
        "task: [{task: ward, generation_kwargs: {do_sample: true}}]",
    ],
)
def test_a_group_that_cannot_be_split_is_run_whole_and_says_so(bench, rest):
    write(bench, "own/g.yaml", f"group: suite\n{rest}")
    bench.sweep["tasks"] = ["suite"]
    assert (bench.run(), bench.tasks_started(), folders_started(bench)) == (0, ["suite"], ["own"])
    assert "lm-eval runs the group suite whole" in bench.err


def test_a_server_is_not_asked_again_for_what_lm_eval_ran_whole(bench):
    bench.run()
    assert "reuse_finished" not in flag(bench.started[0], "--model_args")
    (bench.output / ".work/one/suites/ward").mkdir(parents=True)
    next(bench.output.glob("one/ward.*")).unlink()
    bench.run()
    assert flag(bench.started[0], "--model_args")["reuse_finished"]


@pytest.mark.parametrize("listed", ["ward", "suite"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("false}\nm", '"no"}\nm', "ward.yaml, line 5: The task ward has a mistake: settings.ind"),
        ("[bleu2]", "[blue2]", "Did you mean bleu2?"),
        ("metrics:", "metrcs:", "ward.yaml, line 6"),
        ("dataset: custom", "dataset: a: b", "ward.yaml, line 3"),
    ],
)
def test_a_dry_run_catches_its_mistakes(bench, listed, old, new, message):
    write(bench, "own/g.yaml", "group: suite\ntask: [ward, quiz]")
    write(bench, "own/ward.yaml", WARD.replace(old, new))
    bench.sweep["tasks"] = [listed]
    assert bench.run("--dry-run") == 2 and message in bench.err
    bench.sweep["tasks"] = ["cxr_findings_custom"]
    assert bench.run("--dry-run") == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_gen_toks", "max_new_tokens", "would beat max_tokens"),
        ("metrics:", "metadata: {cxr_judge: hf}\nmetrics:", "sets cxr_judge in its YAML"),
    ],
)
def test_what_the_sweep_would_not_follow_is_refused(bench, old, new, message):
    write(bench, "own/ward.yaml", WARD.replace(old, new))
    bench.model["max_tokens"] = 9
    assert bench.run() == 2 and message in bench.err
