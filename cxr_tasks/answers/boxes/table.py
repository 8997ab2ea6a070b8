"""Tables of dialects: ours lies beside this file, and `cxr_box_dialects` names a user's."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from cxr_tasks.answers.boxes.definitions import RULES, DefinitionError, check_each, check_together
from cxr_tasks.answers.boxes.dialect import Dialect
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.files.yaml_text import read_yaml

FORMAT = 1
OURS = Path(__file__).with_name("dialects.yaml")


class Entry(NamedTuple):
    dialect: Dialect
    models: tuple[str, ...]  # parts of the names of models that speak it


class _Lined(dict[Any, Any]):
    """A mapping that knows the line of each key."""

    lines: dict[Any, int]


class _Loader(yaml.SafeLoader):
    pass


def _lined(loader: _Loader, node: yaml.MappingNode) -> _Lined:
    seen = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value} is given twice", key.start_mark
                )
            seen.add(key.value)
    mapping = _Lined(loader.construct_mapping(node, deep=True))
    mapping.lines = {loader.construct_object(key): key.start_mark.line + 1 for key, _ in node.value}
    return mapping


def _is_names(value: object) -> bool:
    names = value if isinstance(value, list) else [value]
    return all(isinstance(name, str) and any(map(str.isalnum, name)) for name in names)


_Loader.add_constructor("tag:yaml.org,2002:map", _lined)
_KEYS = {
    "from": (lambda value: isinstance(value, str), "the name of another dialect"),
    "models": (_is_names, "a list of parts of models' names"),
    **{key: rule for key, rule in RULES.items() if key != "name"},
}


@functools.cache
def ours() -> Mapping[str, Entry]:
    return read(OURS, {})


def read(path: Path, known: Mapping[str, Entry]) -> dict[str, Entry]:
    """The entries of one file. Each may start from one of `known`, or from one above it."""
    listed = _listed(path)
    entries: dict[str, Entry] = {}
    for given, keys in listed.items():
        name = str(given).lower()
        try:
            if name in known or name in entries:
                raise DefinitionError(None, f"that name is taken. Take another, and from: {name}")
            entries[name] = _entry(name, keys, {**known, **entries})
        except DefinitionError as error:
            line = getattr(keys, "lines", {}).get(error.key, listed.lines[given])
            problem = f"{error}{'' if str(error).endswith('?') else '.'}"
            raise SetupError(f"{path}, line {line}: the dialect {name}: {problem}") from None
    return entries


def _entry(name: str, keys: object, known: Mapping[str, Entry]) -> Entry:
    if not isinstance(keys, dict):
        raise DefinitionError(None, "its keys, such as scale: 1000, must be indented under it")
    check_each({"name": name})
    check_each(keys, _KEYS)
    own = dict(keys)
    models, parent = own.pop("models", []), own.pop("from", "").lower()
    if parent and parent not in known:
        cure = suggestion(parent, known) or f" Name one of {', '.join(known)}"
        raise DefinitionError("from", f"there is no dialect {parent} to start from.{cure}")
    dialect = replace(known[parent].dialect if parent else Dialect(name), name=name, **own)
    if dialect.scale != "pixels" and "grid" not in own:
        dialect = replace(dialect, grid=None, min_pixels=None, max_pixels=None)
    if dialect.scale == 1 and not dialect.decimals and "decimals" not in own:
        dialect = replace(dialect, decimals=3)
    if "scale" in own and "largest" not in own:
        dialect = replace(dialect, largest=None)
    check_together(dialect)
    return Entry(dialect, (models,) if isinstance(models, str) else tuple(models))


def _listed(path: Path) -> _Lined:
    node, example = read_yaml(path), f"{OURS} shows the form."
    try:
        top = node and _Loader("").construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SetupError(
            f"{path}, line {line}: {error.problem}. Indent with spaces, and quote templates."
        ) from None
    except ValueError:  # such as a date that does not exist
        raise SetupError(f"{path} is not a table of dialects. {example}") from None
    if not isinstance(top, _Lined) or "format" not in top:
        raise SetupError(f"{path} must start with the line format: {FORMAT}. {example}")
    if str(top["format"]) != str(FORMAT):
        raise SetupError(
            f"{path}, line {top.lines['format']}: this version reads only format {FORMAT}. "
            "Correct it, or upgrade cxr-tasks."
        )
    for key in top:
        if key not in ("format", "dialects"):
            raise SetupError(
                f"{path}, line {top.lines[key]}: {key} must be indented under dialects. {example}"
            )
    listed = top.get("dialects")
    if not isinstance(listed, _Lined) or not listed:
        raise SetupError(f"{path} must have each dialect's name as a key under dialects. {example}")
    return listed
