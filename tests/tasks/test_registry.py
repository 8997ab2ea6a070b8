"""Task YAMLs, read as lm-eval reads them, and checked."""

from dataclasses import fields

import pytest

from cxr_tasks.core.errors import SetupError
from cxr_tasks.tasks import definitions, registry, yaml_keys
from cxr_tasks.tasks.registry import Task

BASE = "class: !function cxr_tasks.CxrTask\ndataset: demo\nprotocol: locate\nmetrics: [iou]\n"
PROTOCOL = """
import dataclasses, enum, typing
import cxr_tasks

Side = enum.Enum("Side", {"LEFT": "left"})

@dataclasses.dataclass(frozen=True)
class Own(cxr_tasks.TaskProtocol):
    sides: tuple[Side, ...] = ()
    share: float = 0.5
    test: typing.Callable = len
    identity, parser = "own.1", "report"
    def questions(self, release, funnel): return []

OWN = Own()
"""


@pytest.fixture
def include(tmp_path):
    def write(**files):
        for name, text in {"_base": BASE, **files}.items():
            path = tmp_path / (name if name == "_base" else f"{name}.yaml")
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        registry.include([tmp_path])

    yield write
    registry.include([])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("settings: {size: lots}", "settings.size must be a whole number"),
        ("settings: {size: true}", "settings.size must be a whole number"),
        ("settings: {size: 0}", "1 or more"),
        ('settings: {by_label: "no"}', "must be true or false, without quotes"),
        ("settings: {siez: 4}", "Did you mean size?"),
        ("settings: [size]", "settings must be keys and values"),
        ("setings: {size: 4}", "Did you mean settings?"),
        ("dataset: dmeo", "Did you mean demo?"),
        ("protocol: locat", "Did you mean locate?"),
        ("protocol: !function nowhere.P", "!function nowhere.P fails"),
        ("metrics: iou", "a list of metrics"),
        ("metrics: [ioou]", "Did you mean iou?"),
        ("baseline: cxr_dmeo", "Did you mean cxr_demo?"),
        ("degrade: milde", "Cannot degrade"),
        ("metadata: {cxr_limt: 3}", "Did you mean cxr_limit?"),
        ("generation_kwargs: {max_gen_toks: '64'}", "max_gen_toks must be a whole number"),
        ("generation_kwargs: {do_sample: 'false'}", "do_sample must be true or false"),
        ("doc_to_text: Hello", "cannot take doc_to_text"),
        ("num_fewshot: 2", "few-shot"),
        ("output_type: loglikelihood", "must be generate_until"),
        ("description: See <image>", "one more image"),
    ],
)
def test_a_mistake_is_named_with_its_line(include, line, message):
    include(mine=f"include: _base\ntask: mine\n{line}\n")
    with pytest.raises(SetupError, match=r"mine\.yaml, line 3: The task mine has") as caught:
        Task.named("mine")
    assert message in str(caught.value)


def test_a_mistake_is_traced_to_an_included_file_or_a_group(include):
    include(
        _base=BASE.replace("demo", "dmeo"),
        one="include: _base\ntask: one",
        two="include: _base\ntask: two\ndataset: demo\nsettings: {size: 2}",
        g="group: g\ntask: [{task: two, settings: {size: lots}}]",
    )
    with pytest.raises(SetupError, match="_base, line 2"):
        Task.named("one")
    with pytest.raises(SetupError, match=r"a group sets for .*two.yaml"):
        list(registry.expanded("g"))


def test_a_forgotten_class_is_named(include):
    include(mine="task: mine\ndataset: demo\nprotocol: locate")
    with pytest.raises(SetupError, match=r"class must be `!function cxr_tasks\.CxrTask`"):
        Task.named("mine")


def test_a_tag_is_not_taken_for_its_task(include):
    include(mine="include: _base\ntask: mine\ntag: ward")
    with pytest.raises(SetupError, match="ward is a tag"):
        Task.named("ward")


def test_settings_take_the_types_of_the_protocols_fields(include, tmp_path):
    (tmp_path / "own.py").write_text(PROTOCOL)
    settings = "settings: {sides: [left], share: 1, test: !function builtins.abs}"
    include(mine=f"include: _base\ntask: mine\nprotocol: !function own.OWN\n{settings}")
    protocol = Task.named("mine").protocol
    assert (protocol.sides[0].name, protocol.share, protocol.test) == ("LEFT", 1, abs)


@pytest.mark.parametrize(
    "text",
    [
        "task: theirs\n  doc: [",
        "task: theirs\ninclude: nowhere",
        "task: theirs\ninclude: theirs.yaml",
        "task: theirs\nwhen: 2024-13-45",
        "task: theirs\nx: !!python/name:os.getcwd ''",
        "task: theirs\nx: &a [*a]",
        "task: theirs\nx: caf\xe9".encode("cp1252"),
        "group: theirs\ntask: [3]",
        "group: theirs\ntask: [theirs]",
    ],
)
def test_a_broken_file_stops_only_those_who_name_it(include, text, caplog):
    include(theirs=text, listed="- 1", mine="include: _base\ntask: mine")
    assert Task.named("mine").dataset == "demo"
    assert "theirs" not in [*registry.names(), *registry.groups()] and not caplog.text
    with pytest.raises(SetupError, match=r"theirs\.yaml"):
        list(registry.expanded("theirs"))


def test_tasks_and_groups_read_as_in_lm_eval(include, tmp_path):
    from lm_eval.tasks import TaskManager
    from lm_eval.tasks._factory import TaskFactory

    include(
        a="include: [_base]\ntask: a\ntag: [both]\nx: &x {p: no, 5: 010}\ny: {<<: *x, p: 1}\nx: 2",
        b="include: a.yaml\ntask:\tb\nsettings: {size: 3}".encode("utf-16"),
        c="task: a\nprotocol: second",
        inner="group: inner\ntask: [b]\ndescription: inner\ngen_prefix: inner",
        outer="group: outer\ndescription: outer\ntask:\n- {group: inner, repeats: 2}\n"
        "- {group: new, gen_prefix: new, task: [{task: a, metrics: []}]}",
    )
    built = {}
    manager = TaskManager(include_path=tmp_path, include_defaults=False)

    class Recording(TaskFactory):
        def _build_task(self, entry, overrides):
            built[entry.name] = self._load_full_config(entry, overrides)
            return type("Task", (), {"task_name": entry.name})()

    Recording().build(manager.task_index["outer"], registry=manager.task_index)
    ours = {name: registry.config_of(name) | keys for name, keys in registry.members("outer")}
    aside = {"class": None, "metadata": None}
    assert {name: it | aside for name, it in ours.items()} == {
        name: it | aside for name, it in built.items()
    }
    added = {name for name in definitions.index() if not definitions.is_built_in(name)}
    assert added == set(manager.all_tasks)


def test_the_known_keys_are_lm_evals_and_ours():
    from lm_eval.config.task import TaskConfig

    theirs = {key.name for key in fields(TaskConfig)} | {"class", "group", "task_list"}
    assert set(yaml_keys.KEYS) == theirs | set(registry.OWN_KEYS)
