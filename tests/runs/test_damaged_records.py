"""A damaged record or samples log is refused, with its file and line."""

import copy
import gzip
import json
import math

import pytest

from cxr_tasks.core.errors import SetupError
from cxr_tasks.runs import record
from support.paths import FORMATS

RECORD, LOG = FORMATS / "record-box-1.jsonl", FORMATS / "samples_log-1.jsonl"
GONE = object()


def lines_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def changed(lines, place, value):
    holder = lines = copy.deepcopy(lines)
    for key in place[:-1]:
        holder = holder[key]
    if value is GONE:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    return lines


def saved(lines, folder):
    (folder / "damaged.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return folder / "damaged.jsonl"


def refusal(cli, path):
    status, out, err = cli("score", path)
    assert (status, out, err.count("\n")) == (2, "", 1)
    return err.removeprefix(f"cxr-tasks: {path}")


def test_no_field_may_be_missing_or_of_another_type(tmp_path):
    lines = lines_of(RECORD)
    header, sample = lines[:2]
    places = [
        *((0, key) for key in header if key != "kind"),
        *((0, "signature", key) for key in header["signature"]),
        *((0, "scores", "iou", key) for key in header["scores"]["iou"]),
        *((1, key) for key in sample),
        *((1, part, key) for part in ("facts", "answer") for key in sample[part]),
        *((1, "images", 0, key) for key in sample["images"][0]),
    ]
    for place in places:
        for value in (GONE, [[]], math.inf):
            with pytest.raises(SetupError, match=rf"jsonl, line {place[0] + 1}: .*{place[-1]}"):
                record.read(saved(changed(lines, place, value), tmp_path))


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((0, "format"), 2, " is in format 2, from a later release"),
        ((0, "format"), "1", ", line 1: a field is wrong: format"),
        ((0, "parser"), "new", " needs the parser 'new'"),
        ((0, "n"), 5, " ends at line 5, with 4 of its 5 replies"),
        ((0, "shard"), [2, 2], ", line 1: a field is wrong: shard"),
        ((0, "box_dialect"), None, ", line 1: a field is wrong: box_dialect.name"),
        ((0, "box_dialect", "grid"), GONE, ", line 1: a field is wrong: box_dialect.grid"),
        ((0, "box_dialect", "order"), "zzzz", ": The run's box dialect is damaged"),
        ((2, "images", 0, "sent_px"), [0, 448], ", line 3: a field is wrong: images"),
        ((2, "images", 0, "sent_px"), [math.nan, 448], ", line 3: a field is wrong: images[0]"),
        ((2, "images", 0, "padding_px"), [0, 0, 504, 0], ", line 3: a field is wrong: images"),
        ((2, "images"), [], ": The boxes of demo-04/pneumothorax need its image's size"),
        ((2, "cut_off"), "false", ", line 3: a field is wrong: cut_off must be true or false"),
        (
            (0, "scores", "iou", "signature"),
            "iou",
            ", line 1: a field is wrong: scores.iou.signature",
        ),
        ((0, "scores", "iou", "value"), True, ", line 1: a field is wrong: scores.iou.value"),
        ((0, "scores", "iou", "low"), "0.5", ", line 1: a field is wrong: scores.iou.low"),
        ((2, "facts", "age_years"), 40.0, ", line 3: a field is wrong: facts.age_years"),
        ((2, "facts", "options"), "ab", ", line 3: a field is wrong: facts.options"),
        ((2, "answer", "outcome"), "fine", ", line 3: a field is wrong: answer.outcome"),
        ((2,), [], ", line 3: it must be"),
        ((2, "reference"), "[[1, 2]]", ": The reference of demo-04/pneumothorax must be"),
    ],
)
def test_each_fault_is_named(place, value, message, cli, tmp_path):
    path = saved(changed(lines_of(RECORD), place, value), tmp_path)
    assert refusal(cli, path).startswith(message)


def test_a_message_shows_no_value_and_no_key_that_may_be_a_report(cli, tmp_path):
    report = "There is a PRIVATE mass in the left lung."
    for place, value in (((0, "counts"), {report: report}), ((2, "answer", "outcome"), report)):
        message = refusal(cli, saved(changed(lines_of(RECORD), place, value), tmp_path))
        assert place[-1] in message and "PRIVATE" not in message


def test_half_an_emoji_and_whole_numbers_come_back_as_they_were(tmp_path):
    lines = changed(lines_of(RECORD), (1, "reply"), "cut \ud83d")
    lines = changed(lines, (0, "scores", "iou", "per_label"), {"Mass": {"value": 1.0, "n": 2}})
    run = record.read(saved(lines, tmp_path))
    assert run.samples[0].reply == "cut \ud83d"
    assert json.dumps(run.scores["iou"].per_label) == '{"Mass": {"value": 1.0, "n": 2}}'


@pytest.mark.parametrize("path", [RECORD, LOG], ids=["record", "log"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_file_that_is_cut_off_names_its_last_line(path, share, cli, tmp_path):
    text = path.read_text("utf-8")
    (tmp_path / "cut.jsonl").write_text(kept := text[: int(share * len(text))])
    assert refusal(cli, tmp_path / "cut.jsonl").startswith(f", line {len(kept.splitlines())}")


@pytest.mark.parametrize("path", [RECORD, LOG], ids=["record", "log"])
def test_a_file_in_another_layout_is_known_for_what_it_is(path, cli, tmp_path):
    for text in (json.dumps(lines_of(path), indent=2), f"```json\n{path.read_text('utf-8')}```\n"):
        (tmp_path / "saved.jsonl").write_text(text)
        assert "in another layout" in refusal(cli, tmp_path / "saved.jsonl")


def test_a_log_holds_all_the_lines_of_one_run(cli, tmp_path):
    lines = lines_of(LOG)
    header = json.loads(lines[0]["doc"]["cxr"])

    def headed(line, **changes):
        return changed(line, ("doc", "cxr"), json.dumps(header | changes))

    assert "3 of its 4 replies" in refusal(cli, saved(lines[:3], tmp_path))
    mixed = [*lines[:3], headed(lines[3], model={"name": "another"})]
    assert "line 4: is from another run" in refusal(cli, saved(mixed, tmp_path))
    later = [headed(line, format=2) for line in lines]
    assert "later release" in refusal(cli, saved(later, tmp_path))
    assert "line 1: is damaged" in refusal(cli, saved(changed(lines, (0, "doc"), GONE), tmp_path))
    assert "doc_id must be" in refusal(cli, saved(changed(lines, (1, "doc_id"), "1"), tmp_path))
    of_ranks = [headed(lines[0], n=0, created="earlier"), *lines[1:]]
    assert cli("score", saved(of_ranks, tmp_path))[0] == 0


def test_a_compressed_record_is_read_but_never_overwritten(cli, tmp_path):
    path = tmp_path / "runs" / "run.jsonl.gz"
    path.parent.mkdir()
    path.write_bytes(packed := gzip.compress(RECORD.read_bytes()))
    assert "example/model" in cli("compare", path.parent)[1]
    status, _, err = cli("score", path, "--save")
    assert (status, "plain text" in err, path.read_bytes()) == (2, True, packed)
