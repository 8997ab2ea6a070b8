"""YAML as values that know their line. No tag is constructed, so reading runs no code."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.files.yaml_text import read_yaml

_WHOLE = re.compile(r"-?(?:0|[1-9]\d{0,17})", re.ASCII)
_DECIMAL = re.compile(r"-?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?", re.ASCII)
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TYPES = {"bool": "true or false", "int": "a number", "float": "a number", "timestamp": "a date"}


@dataclass(frozen=True)
class Value:
    node: yaml.Node
    file: Path
    name: str  # of the key that holds it
    line: int

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    def fault(self, problem: str) -> SetupError:
        return SetupError(f"{self.where}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            raise self.fault(str(error)) from None

    def mapping(self, known: Collection[str] | None = None) -> dict[str, Value]:
        if not isinstance(self.node, yaml.MappingNode):
            raise self.fault(f"{self.name} must hold keys and values, as in `key: value`.")
        inherited: dict[str, Value] = {}
        own: dict[str, Value] = {}
        for key, node in self.node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else ""
            value = Value(node, self.file, name, key.start_mark.line + 1)
            if not name:
                raise value.fault("a key must be a plain word.")
            if self.node.flow_style and node.value == "" and not node.style:
                raise value.fault(
                    f"an entry of {self.name} has no value. Between braces, write `key: value` "
                    "with a space after the colon, and quote a value that holds a comma."
                )
            if name == "<<":
                for base in value.items(split=False):
                    inherited = base.mapping(known) | inherited
            elif name in own:
                raise value.fault(f"{name} is given twice, first on line {own[name].line}.")
            elif known is not None and name not in known:
                cure = suggestion(name, known) or f" The keys are {', '.join(known)}."
                raise value.fault(f"{self.name} has no key {name}.{cure}")
            else:
                own[name] = value
        return inherited | own

    def items(self, *, split: bool = True) -> list[Value]:
        """Those of a list. One value stands for a list of one, or of the parts between commas."""
        nodes = self.node.value if isinstance(self.node, yaml.SequenceNode) else [self.node]
        if split and isinstance(self.node, yaml.ScalarNode) and self._type == "str":
            marks = self.node.start_mark, self.node.end_mark
            parts = filter(None, map(str.strip, self.node.value.split(",")))
            nodes = [yaml.ScalarNode(self.node.tag, part, *marks) for part in parts]
        return [Value(node, self.file, self.name, node.start_mark.line + 1) for node in nodes]

    def written(self) -> str:
        """A single value as it stands in the file, whatever YAML would make of it."""
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.fault(f"{self.name} must be a single value. If it is a text, quote it.")
        if re.search("[\0\ud800-\udfff]", self.node.value):
            raise self.fault(f"{self.name} holds an escape that is no character.")
        return str(self.node.value)

    def text(self) -> str:
        if not self.written().strip() or self._type == "null":
            raise self.fault(f"{self.name} is empty. Give it a value, or remove it.")
        if self._type in _TYPES:
            raise self._ambiguous()
        return self.written()

    def path(self) -> Path:
        """Relative to the file. Links are not followed: an environment's python is one."""
        try:
            return self.file.absolute().parent / Path(self.text()).expanduser()
        except RuntimeError:
            raise self.fault(f"{self.name} names the home of an unknown user.") from None

    def count(self, expected: str = "a whole number, 1 or more") -> int:
        if not _WHOLE.fullmatch(self.written()) or int(self.written()) < 1:
            raise self.fault(f"{self.name} must be {expected}.")
        return int(self.written())

    def switch(self) -> bool:
        if self.written().lower() not in _SWITCHES:
            raise self.fault(f"{self.name} must be true or false.")
        return _SWITCHES[self.written().lower()]

    def plain(self) -> Any:
        """As JSON would hold it, where only someone else knows the right type."""
        if isinstance(self.node, yaml.MappingNode):
            return {name: value.plain() for name, value in self.mapping().items()}
        if isinstance(self.node, yaml.SequenceNode):
            return [item.plain() for item in self.items()]
        text = self.written()
        if getattr(self.node, "style", None):
            return text
        if self._type == "null" or text == "None":
            return None
        if text.lower() in ("true", "false"):
            return self.switch()
        if _WHOLE.fullmatch(text):
            return int(text)
        if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
            return float(text)
        return self.text()

    @property
    def _type(self) -> str:
        return str(self.node.tag).rpartition(":")[2]

    def _ambiguous(self) -> SetupError:
        text = self.written()
        other = ", and if not, write true or false" * (self._type == "bool")
        return self.fault(
            f"YAML reads `{self.name}: {text}` as {_TYPES[self._type]}. If it is a text, write "
            f'"{text}"{other}.'
        )


def read(file: Path) -> Value:
    node = read_yaml(file)
    if node is None:
        raise SetupError(f"{file} is empty. A sweep needs a format, tasks and models.")
    return Value(node, file, "a sweep", node.start_mark.line + 1)
