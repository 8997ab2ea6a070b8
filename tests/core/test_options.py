"""The `cxr_*` options, whose names users rely on."""

import subprocess
import sys
from dataclasses import fields

import pytest
from hypothesis import given, strategies as st

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import DESCRIPTIONS, Options

OPTIONS = [f"cxr_{field.name}" for field in fields(Options)]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("09/,={[~:@\0 a"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
)


@given(st.sampled_from(OPTIONS), VALUES)
def test_any_value_is_read_or_refused_by_name(option, value):
    try:
        assert isinstance(Options.from_metadata({option: value}), Options)
    except SetupError as error:
        assert option in str(error)


@pytest.mark.parametrize("option", OPTIONS)
def test_null_leaves_an_option_unset(option):
    assert Options.from_metadata({option: None}) == Options()


@pytest.mark.parametrize("value", [True, [], ["a.csv"], 1.5, "", "~no-such-user/a", "a\0"])
def test_what_is_not_a_path_is_refused(value):
    with pytest.raises(SetupError, match="cxr_records must be a path"):
        Options.from_metadata({"cxr_records": value})


def test_a_name_of_digits_is_a_name():
    options = Options.from_metadata({"cxr_records": 2024, "cxr_judge_model": 70})
    assert (options.records.name, options.judge_model) == ("2024", "70")


def test_each_option_is_described_in_a_line():
    assert list(DESCRIPTIONS) == OPTIONS
    assert all(isinstance(line, str) and 10 < len(line) < 80 for line in DESCRIPTIONS.values())


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("cxr_limit", True),
        ("cxr_limit", 1.5),
        ("cxr_judge_timeout", "nan"),
        ("cxr_judge_timeout", True),
        ("cxr_shard", [0, 3]),
        ("cxr_metrics", 5),
        ("cxr_judge_args", "a=1,b"),
    ],
)
def test_a_value_of_another_kind_is_refused(option, value):
    with pytest.raises(SetupError, match=f"{option} must be"):
        Options.from_metadata({option: value})


def test_a_key_in_the_wrong_option_is_not_repeated():
    with pytest.raises(SetupError, match="cxr_limit must be") as caught:
        Options.from_metadata({"cxr_limit": "sk-" + "x" * 30})
    assert "xxx" not in str(caught.value)


def test_declaring_the_options_does_not_import_pydantic():
    script = "import sys, cxr_tasks.core.options; sys.exit('pydantic' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
