"""A table of dialects in format 1 must keep its meaning in every later version."""

from dataclasses import astuple

import pytest

from cxr_tasks.answers import PARSERS, Setting
from cxr_tasks.answers.boxes import choose, write_reply
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding
from support.paths import FORMATS

SAMPLE = FORMATS / "dialect-1.yaml"
FINDINGS = (Finding("Mass.", (Box(0.325, 0.25, 0.525, 0.75),)), Finding("No edema."))


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        (
            "ward-qwen",  # which sees 480 x 384
            '```json\n[\n  {"box_2d": [156, 96, 252, 288], "label": "Mass."},\n'
            '  {"label": "No edema."}\n]\n```',
        ),
        ("ward-detector", "<f>Mass. <b>42.5 50.0 20.0 50.0</b></f> <f>No edema.</f>"),
        ("ward-bins", "Mass. <at_125><at_140><at_375><at_265>\nNo edema."),
    ],
)
def test_each_dialect_writes_and_reads_as_it_did(name, reply):
    dialect = choose(name, own_file=SAMPLE)
    canvas = dialect.canvas((1000, 800))
    assert write_reply(dialect, FINDINGS, canvas, report=True) == reply
    boxed, unboxed = PARSERS["grounded"].parse(reply, Setting((), dialect, canvas)).findings
    assert (boxed.text, unboxed) == ("Mass.", FINDINGS[1])
    assert astuple(boxed.boxes[0]) == pytest.approx(astuple(FINDINGS[0].boxes[0]), abs=0.002)


def test_models_and_prompts_are_kept():
    assert choose(None, "lab/WardNet-2", SAMPLE).name == "ward-qwen"
    assert choose(None, "Ward_Detector-7B", SAMPLE).name == "ward-detector"
    assert choose("ward-bins", own_file=SAMPLE).phrase_prompt == "find $phrase"


def test_a_later_format_is_refused(tmp_path):
    later = tmp_path / "later.yaml"
    later.write_text(SAMPLE.read_text().replace("format: 1", "format: 2"))
    with pytest.raises(SetupError, match=r"line 2: .* upgrade cxr-tasks"):
        choose("ward-bins", own_file=later)
