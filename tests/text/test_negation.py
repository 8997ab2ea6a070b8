"""Each reader of negation knows the words of the shared list."""

import pytest

from cxr_tasks.answers import PARSERS, Setting
from cxr_tasks.answers.choices.reading import read_choices
from cxr_tasks.text import negation
from cxr_tasks.text.labeller import find_mentions
from cxr_tasks.text.labels import Label


def diseases(reply):
    return PARSERS["diseases"].parse(reply, Setting()).names


@pytest.mark.parametrize("denial", negation.BEFORE_A_NOUN)
def test_a_denial_before_a_list_reaches_its_items(denial):
    assert [each.label for each in find_mentions(f"{denial} edema or mass")] == [Label.NEGATIVE] * 2
    assert diseases(f"Hernia.\n\n{denial.capitalize()}:\n- Edema\n- Mass") == ("Hernia",)


@pytest.mark.parametrize("denial", [*negation.ABSENT, *negation.NOT_SEEN])
def test_a_denial_after_a_finding(denial):
    assert [each.label for each in find_mentions(f"Edema is {denial}.")] == [Label.NEGATIVE]
    assert diseases(f"Present: Hernia\n{denial.capitalize()}: Edema") == ("Hernia",)
    assert diseases(f'[{{"name": "Edema", "status": "{denial}"}}, "Hernia"]') == ("Hernia",)
    assert read_choices(f"Scar: {denial}. Cyst fits.", ("Scar", "Cyst")).text == "B"


@pytest.mark.parametrize("denial", [*negation.NO, *negation.FREE_OF, *negation.RATHER_THAN])
def test_a_denied_option_is_not_chosen(denial):
    assert read_choices(f"It has a cyst, {denial} scar.", ("Scar", "Cyst")).text == "B"
