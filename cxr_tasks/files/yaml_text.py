"""The one reader of YAML: plain values that know their file and line."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.validation import InvalidValueError, check_keys, validated
from cxr_tasks.files.text import GZIP_SIGNATURE, line_at, read_text

MAX_BYTES = 2**18
MAX_DEPTH = 20
MAX_VALUES = 50_000  # with each alias counted as all that it stands for
TAG_PREFIX = "tag:yaml.org,2002:"

# By tag, the functions that make a value of a scalar's node, in place of YAML's own.
Constructors = Mapping[str, Callable[[Any], object]]

_LM_EVALS_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_COMPRESSED = (GZIP_SIGNATURE, b"PK\x03\x04")
_SPECIAL_SPACE = re.compile(r"^[ -]*(?:\w+:)?[\xa0\u2000-\u200b\u3000]", re.MULTILINE)
_TAG = re.compile(r"(?:&\S+\s+)?!")
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep."


@dataclass(frozen=True)
class Located:
    """A value with its place in a file."""

    content: Any  # a scalar, or a list or dict of Located
    file: Path
    line: int
    name: str  # of the nearest key above it

    @property
    def value(self) -> Any:
        """The plain value, without places."""
        if isinstance(self.content, dict):
            return {key: inner.value for key, inner in self.content.items()}
        if isinstance(self.content, list):
            return [inner.value for inner in self.content]
        return self.content

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    def at(self, *path: str | int) -> Located:
        """Follow keys and indexes down, as far as they exist."""
        inner = dict(enumerate(self.content)) if isinstance(self.content, list) else self.content
        if path and isinstance(inner, dict) and path[0] in inner:
            found: Located = inner[path[0]]
            return found.at(*path[1:])
        return self

    def fault(self, problem: str) -> SetupError:
        """Make an error that starts with the file and line."""
        return SetupError(f"{self.where}: {problem}{'' if problem.endswith(('.', '?')) else '.'}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give each SetupError of the block this place, or that of the field which it names."""
        try:
            yield
        except InvalidValueError as error:
            *_, name = self.name, *(key for key in error.location if isinstance(key, str))
            raise self.at(*error.location).fault(f"{name} {error.problem}") from None
        except SetupError as error:
            raise self.fault(str(error)) from None

    def checked(self, kind: Any) -> Any:
        """Validate the value as a `kind`. Validators get the file as pydantic's context."""
        with self.blamed():
            return validated(kind, self.value, context=self.file)

    def mapping(self, known: Collection[str] | None = None) -> dict[str, Located]:
        """Return the entries. Refuse what is no mapping, and a key that is not `known`."""
        if not isinstance(self.content, dict):
            raise self.fault(f"{self.name} must hold keys and values, indented under it.")
        if known is not None:
            with self.blamed():
                check_keys(self.content, known)
        return self.content

    def listed(self) -> list[Located]:
        """Return the items of a list. Any other value stands for a list of one."""
        return self.content if isinstance(self.content, list) else [self]


def read_yaml(file: Path, constructors: Constructors) -> Located:
    """Read a file as lm-eval does: in UTF-8 or UTF-16, and the last of two equal keys wins."""
    return _Reader(file, _bytes_of(file), constructors).read(_LM_EVALS_LOADER)


def read_settings(file: Path, version: int, constructors: Constructors) -> Located:
    """Read a file in one of our own formats, which must say `format: <version>`.

    It may be in any encoding. It takes no tags, so reading runs no code, and what YAML would
    silently misread is refused.
    """
    start = _bytes_of(file, MAX_BYTES + 1)
    if len(start) > MAX_BYTES:
        raise SetupError(f"{file} is over {MAX_BYTES // 1024} KiB, the limit for a YAML file.")
    if start.startswith(_COMPRESSED):
        raise SetupError(f"{file} is compressed. Give the plain YAML file.")
    text = read_text(file)
    if space := _SPECIAL_SPACE.search(text):
        line = line_at(text, space.start())
        raise SetupError(f"{file}, line {line}: holds a special space. Type a plain one.")
    # Unlike the loader in C, this one survives any depth of nesting.
    root = _StrictReader(file, text, constructors).read(yaml.SafeLoader)
    if (stated := root.at("format")) is root:
        raise root.fault(f"the file must begin with `format: {version}`.")
    if str(stated.value) != str(version):
        raise stated.fault(
            f"format must be {version}. If the file is from a later release, upgrade cxr-tasks."
        )
    return root


def _bytes_of(file: Path, most: int = -1) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(most)
    except OSError as error:
        raise SetupError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


@dataclass
class _Reader:
    """Turns YAML's nodes into Located values, and stops at the limits."""

    file: Path
    source: Any
    constructors: Constructors
    count: int = 0

    def read(self, loader_class: Any) -> Located:
        try:
            self._loader = loader_class(self.source)
            node = self._loader.get_single_node()
            return self._located(node, "the file", 0) if node else Located(None, self.file, 1, "it")
        except yaml.MarkedYAMLError as error:
            raise self._fault(error.problem_mark, _syntax_problem(error)) from None
        except yaml.reader.ReaderError as error:
            before = self.source[: error.position]
            line = 1 + before.count("\n" if isinstance(before, str) else b"\n")
            raise SetupError(
                f"{self.file}, line {line}: holds a control character, or is not UTF-8. Remove "
                "the character, or save the file as UTF-8."
            ) from None
        except RecursionError:
            raise self._fault(self._loader.get_mark(), _TOO_DEEP) from None
        except (ValueError, OverflowError):  # PyYAML does not check the range of these
            raise SetupError(f"{self.file} has a \\U escape or a date out of range.") from None

    def _located(self, node: yaml.Node, name: str, depth: int) -> Located:
        self._check(node, depth)
        content: object
        if isinstance(node, yaml.MappingNode):
            content = self._entries(node, depth + 1)
        elif isinstance(node, yaml.SequenceNode):
            content = [self._located(item, name, depth + 1) for item in node.value]
        else:
            content = self.constructors.get(node.tag, self._loader.construct_object)(node)
        return Located(content, self.file, node.start_mark.line + 1, name)

    def _entries(self, node: yaml.MappingNode, depth: int) -> dict[Any, Located]:
        inherited: dict[Any, Located] = {}
        own: dict[Any, Located] = {}
        for key, inner in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._fault(key.start_mark, "a key must be a word. Quote it if it is a text.")
            entry = replace(self._located(inner, key.value, depth), line=key.start_mark.line + 1)
            if key.tag == f"{TAG_PREFIX}merge":
                for base in entry.listed():
                    inherited = base.mapping() | inherited
            else:
                own[self._key(key)] = entry
        return inherited | own

    def _key(self, key: yaml.ScalarNode) -> object:
        return self._loader.construct_object(key)

    def _check(self, node: yaml.Node, depth: int) -> None:
        self.count += 1 + len(node.value) // 100
        if depth > MAX_DEPTH:
            raise self._fault(node.start_mark, _TOO_DEEP)
        if self.count > MAX_VALUES:
            problem = f"there are more than {MAX_VALUES:,} values, with the aliases written out."
            raise self._fault(node.start_mark, problem)

    def _fault(self, mark: Any, problem: str) -> SetupError:
        return SetupError(f"{self.file}, line {mark.line + 1}: {problem}")


class _StrictReader(_Reader):
    """Also refuses tags, repeated keys and stray commas, and takes each key as it is written."""

    def _key(self, key: yaml.ScalarNode) -> object:
        self._check(key, 0)
        return key.value

    def _check(self, node: yaml.Node, depth: int) -> None:
        super()._check(node, depth)
        if _TAG.match(self.source, node.start_mark.index):
            problem = "YAML tags are not read. If a text begins with !, quote it."
            raise self._fault(node.start_mark, problem)
        if not isinstance(node, yaml.MappingNode):
            return
        first: dict[str, yaml.Node] = {}
        for key, inner in node.value:
            if node.flow_style and inner.value == "" and not inner.style:
                raise self._fault(
                    key.start_mark,
                    "an entry has no value. Between braces, write `key: value` with a space after "
                    "the colon, and quote a value that holds a comma.",
                )
            is_word = isinstance(key, yaml.ScalarNode) and key.value != "<<"
            if is_word and first.setdefault(key.value, key) is not key:
                line = first[key.value].start_mark.line + 1
                problem = f"{key.value} is given twice, first on line {line}."
                raise self._fault(key.start_mark, problem)


def _syntax_problem(error: yaml.MarkedYAMLError) -> str:
    problem, opening, mark = str(error.problem), error.context_mark, error.problem_mark
    if "'\\t'" in problem or "a tab" in problem:
        return "YAML takes no tab here. Use spaces."
    if "another document" in problem:
        return "a second document begins here. Only one is read."
    if "undefined alias" in problem:
        return "an alias names nothing above it. If a text begins with *, quote it."
    if "mapping values" in problem:
        return "the indentation is wrong, or a text with a colon lacks its quotes."
    if error.context and opening and mark and opening.line != mark.line:
        return f"{problem}, {error.context} from line {opening.line + 1}."
    return f"{problem}. Indent with spaces, and quote a text that holds signs."
