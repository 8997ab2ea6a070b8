"""What other packages and `!function` add to the registries."""

import copy
from importlib import metadata

import pytest

from cxr_tasks import Dataset, Mean, Metric, SetupError
from cxr_tasks.core import plugins
from cxr_tasks.tasks import definitions


class Plain:
    """Like any plain class's instance, it does not equal its copy."""

    def __call__(self, request): ...

    def prepare(self, runtime): ...

    def rows(self, pairs, runtime): ...


@pytest.mark.parametrize(
    "make", [lambda: Dataset("mine", Plain()), lambda: Metric("mine", Plain(), Mean(0))]
)
def test_lm_evals_copy_of_a_shared_entry_is_no_second_one(make):
    entry = make()
    registry = plugins.Registry("invention", type(entry))
    for config in (copy.deepcopy({"shared": entry}) for _task in range(2)):
        assert registry.add(config["shared"], "A task") == "mine"
    with pytest.raises(SetupError, match="a second invention named mine"):
        registry.add(make(), "A task")


def test_an_entry_point_that_names_the_wrong_thing_is_left_out(monkeypatch, caplog):
    points = [
        metadata.EntryPoint("function", "json:loads", "cxr_tasks.datasets"),
        metadata.EntryPoint("module", "shlex", "cxr_tasks.tasks"),
    ]
    monkeypatch.setattr(plugins, "_installed", lambda: metadata.EntryPoints(points))
    assert list(plugins.Registry("dataset", Dataset)) == []
    assert definitions.installed_folders.__wrapped__() == []
    assert "json:loads is left out" in caplog.text and "shlex is left out" in caplog.text
