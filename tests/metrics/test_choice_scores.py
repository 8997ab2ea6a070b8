import pytest

from cxr_tasks.answers import PARSERS, Setting
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Facts, Sample
from cxr_tasks.runs.pairs import answered
from cxr_tasks.runs.run import Run
from support.scores import score_pairs

THREE = ("Improved", "Stable", "Worsened")


def scores(*rows):
    samples = [
        Sample(str(place), reply, reference, facts=Facts(*facts))
        for place, (reply, reference, *facts) in enumerate(rows)
    ]
    pairs = [pair for _, pair in answered(Run(samples, "choice", ()))]
    return score_pairs(["accuracy", "accuracy_chance", "accuracy_macro"], pairs)


@pytest.mark.parametrize(
    ("reply", "reference", "options", "right"),
    [
        ("The answer is B", "b", (), 1),
        ("B", " (B) ", THREE, 1),
        ("B", "stable.", THREE, 1),
        ("unchanged", "B. Stable", THREE, 1),
        ("A or B", "B", THREE, 0),
        ("A small effusion", "A", (), 0),
        ("", "A", THREE, 0),
        ("Yes, it is.", "YES", (), 1),
        ("B. No", "no", (), 1),
        ("B. No", "B", (), 1),
        ("B. No", "yes", (), 0),
        ("There is no effusion", "No", (), 1),
        ("A", "yes", (), 0),
        ("A", "no", ("No", "Yes"), 1),
        ("no", "false", ("Yes", "No"), 1),
    ],
)
def test_references_in_any_form(reply, reference, options, right):
    assert scores((reply, reference, options))["accuracy"].value == right


@pytest.mark.parametrize(
    ("reference", "options"), [("D", THREE), ("", THREE), ("1", THREE), ("Edema", ()), ("A,B", ())]
)
def test_a_reference_that_names_no_option_is_an_error(reference, options):
    with pytest.raises(SetupError, match="The reference of 0 must be a letter"):
        scores(("A", reference, options))


def test_chance_is_undefined_unless_all_options_are_known():
    rows = [("A", "A", THREE), ("A", "A", ("Yes", "No"))]
    assert scores(*rows)["accuracy_chance"].value == pytest.approx(5 / 12)
    assert scores(*rows, ("A", "A"))["accuracy_chance"].value is None


def test_macro_accuracy_weighs_answers_and_not_letters():
    got = scores(
        ("A", "A", THREE, "Edema"),
        ("C", "C", THREE[::-1], "Edema"),
        ("A", "A", THREE, "Mass"),
        ("A", "C", THREE, "Edema"),
    )
    assert (got["accuracy"].value, got["accuracy_macro"].value) == (0.75, 0.5)
    assert got["accuracy"].per_label["Mass"] == {"value": 1, "n": 1}
    assert got["accuracy_macro"].per_label["Edema"] == {"value": 0.5, "n": 3}


def test_replies_that_need_the_options_are_counted():
    (note,) = PARSERS["choice"].review(["Edema", "yes", "B"], ["A", "A", "A"], [Setting()] * 3)
    assert "2 of 3 replies score 0" in note.text
