"""A protocol from another package: its mistakes, and its templates under the run's options."""

from dataclasses import dataclass, field
from typing import ClassVar

import pytest

from cxr_tasks import Box, SetupError, TaskProtocol, View, question_on
from cxr_tasks.core.options import Options
from cxr_tasks.tasks import presentation, questions
from cxr_tasks.tasks.protocols.base import PROTOCOLS
from cxr_tasks.tasks.registry import Task
from support.asking import samples

BOX = "[[0.2, 0.2, 0.6, 0.6]]"


@dataclass(frozen=True)
class Own(TaskProtocol):
    parser: str = "impression"
    has_images: bool = True
    arguments: dict = field(default_factory=dict, hash=False)
    repeats: int = 1

    identity = "own.1"
    templates: ClassVar = {"Ward": "Write $words words.", "lines": "Mark the lines.\n$box_format"}

    def questions(self, release, funnel):
        usual = {"template": "Ward", "reference": "Clear.", "fields": {"words": "9"}}
        return [
            question_on(study, **usual | {"images": [study.first(View.FRONTAL)]} | self.arguments)
            for study in funnel.with_frontal(release.studies)[:6] * self.repeats
        ]


def shown(protocol, model="", **options):
    task, options = Task("own", "1", "demo", protocol, ()), Options(**options)
    asked = questions.for_task(task, options).questions
    setup, sizes = presentation.for_task(task, options, asked, model), questions.check_images(asked)
    return setup.samples(asked, sizes)[0], setup.renderings(asked[0], sizes)[0].pixels()


def test_a_protocol_must_be_a_dataclass():
    class Plain(TaskProtocol):
        identity, parser, questions = "plain.1", "report", Own.questions

    with pytest.raises(SetupError, match=r"@dataclass\(frozen=True\) before the protocol Plain"):
        Plain()


def test_its_title_is_its_own_or_its_docstrings_first_line_or_its_name():
    @dataclass(frozen=True)
    class Described(Own):
        """Count the ribs.

        More follows.
        """

    @dataclass(frozen=True)
    class Titled(Described):
        title = "Find the tube"

    assert [Titled().title, Described().title] == ["Find the tube", "Count the ribs"]
    assert Own().title == "Own"


def test_each_of_our_kinds_of_chinese_question_has_its_own_title():
    titles = [it.title for name, it in PROTOCOLS.items() if name.startswith("language-")]
    assert len(set(titles)) == len(titles) == 5


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        (Own(repeats=2), "own: demo-01, .* comes twice"),
        (Own(arguments={"fields": {"words": 0}}), "has a int as its words"),
        (Own(arguments={"reference": None}), "NoneType as its reference"),
        (Own(arguments={"images": [None]}), "is no Image"),
        (Own(arguments={"images": []}), "0 images, but its protocol says has_images=True"),
        (Own(has_images=False), "has_images=False"),
        (Own("boxes"), r"cannot be read. It must be a list of \[x0"),
        (Own(arguments={"template": "other"}), "no template other"),
        (Own(arguments={"fields": {"word": "9"}}), r"template Ward, line 1: .* no field \$words"),
    ],
)
def test_a_mistake_is_named_before_generation(demo, protocol, message):
    with pytest.raises(SetupError, match=message):
        shown(protocol)


def test_only_the_shuffled_control_needs_a_role_for_each_image(demo):
    protocol = Own(arguments={"given": ["frontal", "lateral"]})
    assert shown(protocol, control="blank")[1].getextrema() == (0, 0)
    with pytest.raises(SetupError, match=r"1 images and 2 roles .* as `given`"):
        shown(protocol, control="shuffled")


def test_controls_and_degradations_change_the_pixels_and_not_the_prompt(demo):
    conditions = [{}, {"control": "blank"}, {"control": "shuffled"}, {"degrade": "mild"}]
    results = [shown(Own(), image_max_side=64, **options) for options in conditions]
    assert {sample.prompt for sample, _ in results} == {"Write 9 words."}
    assert len({pixels.tobytes() for _, pixels in results}) == len(conditions)


def test_a_file_or_a_folder_replaces_its_template_and_other_tasks_accept_the_folder(demo, tmp_path):
    (folder := tmp_path / "prompts").mkdir()
    (folder / "Ward.txt").write_text("In $words words, please.")
    for prompts in (folder, folder / "Ward.txt"):
        assert shown(Own(), prompts=prompts)[0].prompt == "In 9 words, please."
    assert samples("cxr_demo", prompts=folder, limit=1) == samples("cxr_demo", limit=1)
    (folder / "Ward.txt").write_text("Briefly.")
    with pytest.raises(SetupError, match=r"has no \$words"):
        shown(Own(), prompts=folder)


def test_a_dialects_prompt_does_not_replace_its_template_and_its_boxes_move(demo):
    protocol = Own("boxes", arguments={"template": "lines", "reference": BOX})
    sample, _ = shown(protocol, "paligemma", degrade="tilt:severe")
    assert sample.prompt.startswith("Mark the lines.")
    assert sample.clean_reference == BOX != sample.reference


def test_options_are_lettered_and_boxes_may_be_objects(demo, monkeypatch, caplog):
    monkeypatch.setitem(Own.templates, "which", "Which?\n$options")
    choice = {"template": "which", "reference": "B", "options": ["Left", "Right"]}
    assert shown(Own("choice", arguments=choice))[0].prompt == "Which?\nA. Left\nB. Right"
    boxes = {"reference": [Box(0.2, 0.2, 0.6, 0.6)]}
    assert shown(Own("boxes", arguments=boxes), boxes="fractions")[0].reference == BOX
    assert "Ward has no $box_format" in caplog.text
