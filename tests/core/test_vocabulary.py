import pytest

from cxr_tasks.core.vocabulary import BROADER, NAMES, broader_than, standard_name
from cxr_tasks.datasets import chexpert, cxr_al14, nih
from cxr_tasks.datasets.openi import coding
from cxr_tasks.datasets.padchest import terms
from support import trees


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ((*trees.nih.LABELS, "No Finding"), nih.LABELS),
        (trees.cxr_al14.CLASSES, cxr_al14.LABELS),
        (trees.chexpert.LABELS, chexpert.LABELS),
    ],
)
def test_each_publishers_label_has_its_own_standard_name(theirs, ours):
    assert sorted(map(standard_name, theirs)) == sorted(ours)


@pytest.mark.parametrize("module", [coding, terms])
def test_tables_of_codes_use_standard_names_and_plain_codes(module):
    assert module._POSSIBLE.keys() <= module._STATED.keys() <= set(NAMES)
    for codes in (*module._STATED.values(), *module._POSSIBLE.values()):
        assert isinstance(codes, tuple)
        assert all(code == code.strip().lower() for code in codes)


def test_spellings():
    assert standard_name(" pleural-THICKENING ") == "Pleural Thickening"
    assert standard_name("Airspace Opacity") == "Lung Opacity"
    assert standard_name("Pericardial Effusion") is None


def test_broader_names_are_names():
    assert set(BROADER.values()) <= {*NAMES, None}
    assert list(broader_than("Nodule")) == ["Lung Lesion", "Lung Opacity"]
