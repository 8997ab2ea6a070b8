"""Check the keys of a task's YAML, and name each mistake with its file and line."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from cxr_tasks.answers import PARSERS
from cxr_tasks.core.dataset import DATASETS
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.options import Options
from cxr_tasks.core.plugins import Registry
from cxr_tasks.core.validation import InvalidValueError, Must, check_keys, validated
from cxr_tasks.images.degradations import Recipe
from cxr_tasks.metrics import catalogue
from cxr_tasks.tasks import definitions
from cxr_tasks.tasks.definitions import TASK_CLASS, Config, Function
from cxr_tasks.tasks.protocols.base import PROTOCOLS, TaskProtocol

# These keys of lm-eval's would change what is asked or scored behind the signature's back.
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
_ONE_REPLY = "because we score one raw reply for each study"
_GENERATION = Must(f"generate_until, {_ONE_REPLY}", pattern="^generate_until$")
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


@dataclasses.dataclass(frozen=True)
class Keys:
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
    output_type: Annotated[str, _GENERATION] = "generate_until"


KEYS = (*(key.name for key in dataclasses.fields(Keys)), *_UNCHECKED_KEYS, *_REFUSED_KEYS)


def checked(config: Mapping[str, Any], file: Path | None, *, thorough: bool) -> Keys:
    """Check a task's keys, and look up its dataset, protocol and metrics.

    `thorough` is for a YAML that lm-eval has not read, and adds what else would fail only later.
    """
    with _placed(config, file):
        if thorough and not isinstance(config.get("class"), Function):
            raise InvalidValueError(["class"], f"must be `!function {TASK_CLASS}`")
        check_keys(config, KEYS)
        if refused := next((key for key in _REFUSED_KEYS if config.get(key)), None):
            problem = f"must go: a CxrTask cannot take {refused}. Its protocol and metrics do that"
            raise InvalidValueError([refused], problem)
        keys = validated(Keys, config)
        with _about("generation_kwargs"):  # lm-eval itself makes a number of a task's temperature
            check_decoding({**(keys.generation_kwargs or {}), "temperature": None})
        with _about("dataset"):
            dataset = DATASETS.find(_registered(keys.dataset, DATASETS)).name
        with _about("metrics"):
            metrics = tuple(_registered(metric, catalogue.METRICS) for metric in keys.metrics)
            catalogue.find(metrics)
        keys = dataclasses.replace(keys, dataset=dataset, metrics=metrics, protocol=_protocol(keys))
        if thorough:
            with _about("metadata"):
                Options.from_metadata(keys.metadata or {})
            if keys.degrade and keys.degrade.lower() != "none":
                with _about("degrade"):
                    Recipe.named(keys.degrade)
            if keys.baseline and keys.baseline not in definitions.index():
                cure = suggestion(keys.baseline, definitions.index())
                raise InvalidValueError(["baseline"], f"must name a task.{cure}")
        return keys


def check_decoding(settings: Mapping[str, Any]) -> None:
    """Refuse a well-known decoding setting that is of the wrong type."""
    for name, kind in _DECODING.items():
        if settings.get(name) is not None:
            with _about(name):
                validated(kind, settings[name], strict=True)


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
        # lm-eval has replaced each `!function` by its object.
        values = written if isinstance(written, list) else [written]
        if written != config.get(key) and not any(isinstance(it, Function) for it in values):
            raise SetupError(f"In the keys that a group sets for {file}: {problem}") from None
        raise root.at(*error.location).fault(problem) from None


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


def _protocol(keys: Keys) -> TaskProtocol:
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
