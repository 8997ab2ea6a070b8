"""Tasks and groups by name, read and checked without lm-eval."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self, get_type_hints

from cxr_tasks.answers import PARSERS, Parser
from cxr_tasks.core.dataset import DATASETS, Reader
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.options import Options
from cxr_tasks.core.plugins import Registry
from cxr_tasks.core.validation import InvalidValueError, Must, check_keys, validated
from cxr_tasks.images.degradations import Recipe
from cxr_tasks.metrics import catalogue
from cxr_tasks.tasks import definitions
from cxr_tasks.tasks.definitions import TASK_CLASS, Config, Function
from cxr_tasks.tasks.protocols.base import PROTOCOLS, TaskProtocol

logger = logging.getLogger(__name__)

OWN_KEYS = ("dataset", "protocol", "settings", "metrics", "degrade", "baseline")
# The rest are lm-eval's. These would change what is asked or scored behind the signature's back.
_REFUSED_KEYS = (
    *("doc_to_text", "doc_to_target", "doc_to_image", "doc_to_audio", "doc_to_choice"),
    *("use_prompt", "metric_list", "process_docs", "process_results", "filter_list"),
    *("custom_dataset", "dataset_path"),
)
_UNCHECKED_KEYS = (
    *("class", "task_alias", "tag", "group", "task_list", "dataset_name", "dataset_kwargs"),
    *("training_split", "validation_split", "test_split", "fewshot_split", "fewshot_config"),
    *("fewshot_delimiter", "target_delimiter", "unsafe_code", "should_decontaminate"),
    "doc_to_decontamination_query",
)
# The other keys of a group's YAML are set for each of its tasks.
_GROUP_KEYS = ("group", "group_alias", "task", "aggregate_metric_list", "metadata")

_ONE_REPLY = "because we score one raw reply for each study"
_NO_EXAMPLES = Must("0, because lm-eval would send few-shot examples without their images", le=0)
_NO_MARKER = Must(
    "a text without <image>, which would be taken for one more image",
    test=lambda text: "<image>" not in str(text),
)
_Table = Annotated[dict[str, Any] | None, Must("keys and values, as in {key: value}")]
# The decoding settings that a back end would misread if they were texts: "false" is true.
_DECODING = {
    **dict.fromkeys(("max_gen_toks", "max_new_tokens", "top_k", "num_beams"), int),
    **dict.fromkeys(("temperature", "top_p", "min_p", "repetition_penalty"), float),
    "do_sample": bool,
}
# By pydantic's code for a mistake, words that say what to type.
_CURES = {
    "bool_type": "must be true or false, without quotes",
    "int_type": "must be a whole number, without quotes",
    "float_type": "must be a number such as 0.5, without quotes",
    "string_type": "must be a text. Put it in quotes",
}


@dataclass(frozen=True)
class _Keys:
    """The keys of a task's YAML whose values are checked."""

    task: str
    dataset: Any
    protocol: Any
    settings: _Table = None
    metrics: Annotated[tuple[Any, ...], Must("a list of metrics, such as [bleu4]")] = ()
    degrade: str | None = None
    baseline: str | None = None
    metadata: _Table = None
    generation_kwargs: _Table = None
    description: Annotated[str | None, _NO_MARKER] = None
    gen_prefix: Annotated[str | None, _NO_MARKER] = None
    num_fewshot: Annotated[int | None, _NO_EXAMPLES] = None
    repeats: Annotated[int, Must(f"1, {_ONE_REPLY}", strict=True, ge=1, le=1)] = 1
    output_type: Annotated[
        str, Must(f"generate_until, {_ONE_REPLY}", pattern="^generate_until$")
    ] = "generate_until"


KEYS = (*(key.name for key in dataclasses.fields(_Keys)), *_UNCHECKED_KEYS, *_REFUSED_KEYS)


@dataclass(frozen=True)
class Task:
    """What a task's YAML says: which data, which questions and which metrics."""

    name: str
    version: str
    dataset: str
    protocol: TaskProtocol
    default_metrics: tuple[str, ...]
    degrade: str | None = None  # "none" keeps the option from degrading its images
    baseline: str | None = None  # the task from whose scores its drop is measured
    config: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def reader(self) -> Reader:
        return DATASETS[self.dataset].read

    @property
    def parser(self) -> Parser:
        return PARSERS[self.protocol.parser]

    @property
    def metadata(self) -> Config:
        """The `cxr_*` options that its YAML sets, which those of --metadata replace."""
        metadata = self.config.get("metadata") or {}
        return {key: value for key, value in metadata.items() if key.startswith("cxr_")}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Build a task from the keys that lm-eval has read."""
        source = (config.get("metadata") or {}).get("config_source", "")
        with _placed(config, Path(source) if source.endswith(".yaml") else None):
            return cls._checked(config)

    @classmethod
    def named(cls, name: str, overrides: Config | None = None) -> Self:
        """Read a task's YAML and check all of it. `overrides` are the keys that a group sets."""
        if kind_of(name) == "group":
            listed = ", ".join(task for task, _ in members(name))
            raise SetupError(f"{name} is a group. Name one of its tasks: {listed}.")
        config = config_of(name) | (overrides or {})
        with _placed(config, definitions.index()[name].file):
            if kind_of(name) != "task" or not isinstance(config.get("class"), Function):
                raise InvalidValueError(["class"], f"must be `!function {TASK_CLASS}`")
            task = cls._checked(config)
            with _about("metadata"):
                Options.from_metadata(config.get("metadata") or {})
            if task.degrade and task.degrade.lower() != "none":
                with _about("degrade"):
                    Recipe.named(task.degrade)
            if task.baseline:
                with _about("baseline"):
                    config_of(task.baseline)
        return task

    @classmethod
    def _checked(cls, config: Mapping[str, Any]) -> Self:
        check_keys(config, KEYS)
        if refused := next((key for key in _REFUSED_KEYS if config.get(key)), None):
            problem = f"must go: a CxrTask cannot take {refused}. Its protocol and metrics do that"
            raise InvalidValueError([refused], problem)
        keys = validated(_Keys, config)
        with _about("generation_kwargs"):  # lm-eval itself makes a number of a task's temperature
            check_decoding({**(keys.generation_kwargs or {}), "temperature": None})
        with _about("dataset"):
            dataset = DATASETS.find(_registered(keys.dataset, DATASETS)).name
        with _about("metrics"):
            metrics = tuple(_registered(metric, catalogue.METRICS) for metric in keys.metrics)
            catalogue.find(metrics)
        version = str((keys.metadata or {}).get("version", "1"))
        protocol = _protocol(keys)
        return cls(
            keys.task, version, dataset, protocol, metrics, keys.degrade, keys.baseline, config
        )


def check_decoding(settings: Mapping[str, Any]) -> None:
    """Refuse a well-known decoding setting that is of the wrong type."""
    for name, kind in _DECODING.items():
        if settings.get(name) is not None:
            with _about(name):
                validated(kind, settings[name], strict=True)


def include(folders: Iterable[Path], *, warn: bool = True) -> None:
    """Take in the tasks of --include_path, and the datasets and metrics that `!function` gives.

    A task with a mistake stops only the commands that need it.
    """
    definitions.include(folders)
    for name in (*names(), *groups()):
        if not definitions.is_built_in(name):
            try:
                for task, overrides in members(name):
                    if kind_of(task) == "task":
                        Task.named(task, overrides)
            except SetupError as error:
                logger.log(logging.WARNING if warn else logging.DEBUG, "%s", error)


def kind_of(name: str) -> str | None:
    """Say what a name stands for, as `Definition.kind` does. None: only lm-eval may know it."""
    return definitions.index()[name].kind if name in definitions.index() else None


def is_ours(name: str) -> bool:
    """Tell whether a name is a CxrTask's, or is a mistake that we rather than lm-eval report."""
    kind = kind_of(name)
    return kind in ("task", "unreadable") or (kind is None and name.lower().startswith("cxr"))


def names() -> list[str]:
    """List every CxrTask."""
    return sorted(name for name in definitions.index() if kind_of(name) == "task")


def groups() -> list[str]:
    """List the groups that hold a CxrTask."""
    found = []
    for name in sorted(name for name in definitions.index() if kind_of(name) == "group"):
        with suppress(SetupError):  # someone else's broken group
            if definitions.is_built_in(name) or any(is_ours(task) for task, _ in members(name)):
                found.append(name)
    return found


def expanded(name: str) -> Iterator[Task]:
    """Yield the task of that name, or each CxrTask of the group with the keys that it sets."""
    for task, overrides in members(name):
        if task == name or is_ours(task):
            yield Task.named(task, overrides)
        else:
            logger.warning("%s also holds %s, which only lm-eval knows.", name, task)


def members(name: str) -> Iterator[tuple[str, Config]]:
    """Yield the name of each task of a group, ours or not, with the keys that groups set for it."""
    return _members(name, {}, ())


def _members(entry: Any, inherited: Config, above: tuple[str, ...]) -> Iterator[tuple[str, Config]]:
    """Expand one entry of a group's list: a name, a name with keys, or a group written in place."""
    keys = {"task": entry} if isinstance(entry, str) else entry
    name = keys.get("group", keys.get("task")) if isinstance(keys, dict) else None
    if not isinstance(name, str) or name in above:
        file = definitions.index()[above[0]].file
        raise SetupError(f"{file}: each entry of task must name a task, or another group.")
    if kind_of(name) == "group":
        group, overrides = config_of(name), inherited | _for_tasks(keys)
    elif "group" in keys and not kind_of(name):
        group, overrides = keys, inherited
    else:
        yield name, inherited | {key: keys[key] for key in keys if key not in ("task", "group")}
        return
    for member in group["task"] if isinstance(group.get("task"), list) else [None]:
        yield from _members(member, _for_tasks(group) | overrides, (*above, name))


def _for_tasks(group: Config) -> Config:
    return {key: value for key, value in group.items() if key not in _GROUP_KEYS}


def config_of(name: str) -> Config:
    """Read the keys of a task's or a group's YAML, with those that it includes."""
    found = definitions.index().get(name)
    if not found:
        cure = suggestion(name, names() + groups()) or (
            " `cxr-tasks tasks` lists them. For a YAML of your own, add --include_path."
        )
        raise SetupError(f"There is no task named {name!r}.{cure}")
    return definitions.read(found.file)


@contextmanager
def _placed(config: Mapping[str, Any], file: Path | None) -> Iterator[None]:
    """Give a mistake the task's name, and the file and line of its key."""
    try:
        yield
    except InvalidValueError as error:
        problem = f"The task {config.get('task')} has a mistake: {error}"
        if not file:
            raise SetupError(problem) from None
        root, key = definitions.located(file), str(error.location[0])
        written = root.value.get(key)
        if written != config.get(key) and not _has_function(written):
            raise SetupError(f"In the keys that a group sets for {file}: {problem}") from None
        raise root.at(*error.location).fault(problem) from None


def _has_function(value: object) -> bool:
    """Tell whether a value holds a `!function`, which lm-eval has replaced by its object."""
    return any(isinstance(it, Function) for it in (value if isinstance(value, list) else [value]))


@contextmanager
def _about(*location: str) -> Iterator[None]:
    """Blame any SetupError of the block on a key."""
    try:
        yield
    except InvalidValueError as error:
        problem = _CURES.get(error.code, error.problem)
        raise InvalidValueError((*location, *error.location), problem) from None
    except SetupError as error:
        raise InvalidValueError(location, f"is wrong. {error}") from None


def _resolved(value: Any) -> Any:
    return value.resolved() if isinstance(value, Function) else value


def _registered(value: Any, registry: Registry[Any]) -> str:
    """Return the name that a YAML gives, or that of the object which its `!function` gives."""
    if value is None or isinstance(value, str | int | list | dict):
        return str(value)
    return registry.add(_resolved(value), "Its !function")


def _protocol(keys: _Keys) -> TaskProtocol:
    with _about("protocol"):
        given = _resolved(keys.protocol)
        protocol = given if isinstance(given, TaskProtocol) else PROTOCOLS.find(str(given))
    if keys.settings:
        with _about("settings"):
            protocol = _with_settings(protocol, keys.settings)
    if protocol.parser not in PARSERS:
        raise InvalidValueError(["protocol"], f"must have one of the parsers {', '.join(PARSERS)}")
    return protocol


def _with_settings(protocol: Any, settings: Config) -> Any:
    """Set the fields of a protocol, each checked against its annotation."""
    fields = dataclasses.fields(protocol) if dataclasses.is_dataclass(protocol) else ()
    check_keys(settings, [each.name for each in fields if not each.name.startswith("_")])
    values = {}
    for name, value in settings.items():
        with _about(name):
            values[name] = _resolved(value)
            # pydantic cannot check an object, or an annotation that is not a type of data.
            with suppress(NameError, TypeError, RuntimeError):
                kind = get_type_hints(type(protocol), include_extras=True)[name]
                values[name] = validated(kind, values[name], as_json=True, strict=True)
    try:
        return dataclasses.replace(protocol, **values)
    except (TypeError, ValueError) as error:
        raise InvalidValueError([], f"are wrong: {error}") from None
