"""A user's YAML file as nodes, within limits. No tag is accepted, so reading runs no code."""

import re
from pathlib import Path
from typing import Any

import yaml

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.text import GZIP_SIGNATURE, line_at, read_text

MAX_BYTES = 2**18
MAX_DEPTH = 20
MAX_VALUES = 50_000  # with each alias counted as all that it stands for


def read_yaml(file: Path) -> yaml.Node | None:
    """Nothing, if the file holds no document."""
    text = _text_of(file)
    try:
        _check_events(text, file)
        node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(error, text, file) from None
    except yaml.reader.ReaderError as error:
        line = line_at(text, error.position)
        raise SetupError(f"{file}, line {line}: holds a control character. Remove it.") from None
    except (ValueError, OverflowError):  # PyYAML does not check the range of these
        raise SetupError(f"{file} has a \\U escape or a %YAML version out of range.") from None
    return node


def _text_of(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            start = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise SetupError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    if len(start) > MAX_BYTES:
        raise SetupError(f"{file} is over {MAX_BYTES // 1024} KiB, the limit for a YAML file.")
    if start.startswith((GZIP_SIGNATURE, b"PK\x03\x04")):
        raise SetupError(f"{file} is compressed. Give the plain YAML file.")
    text = read_text(file)
    if space := re.search(r"^[ -]*(?:\w+:)?[\xa0\u2000-\u200b\u3000]", text, re.MULTILINE):
        line = line_at(text, space.start())
        raise SetupError(f"{file}, line {line}: holds a special space. Type a plain one.")
    return text


def _check_events(text: str, file: Path) -> None:
    """Refuse tags, and whatever is too deep or too large, before any tree is built."""
    anchors: dict[str, tuple[int, int]] = {}  # how many values each holds, and how deep
    open_nodes: list[list[Any]] = [[None, 0, 0]]  # anchor, values and depth so far
    for event in yaml.parse(text, yaml.SafeLoader):
        problem, anchor, (size, depth) = "", getattr(event, "anchor", None), (0, 0)
        if getattr(event, "tag", None):
            problem = "YAML tags are not read. If a text begins with !, quote it"
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append([anchor, 1, 0])
        elif isinstance(event, yaml.AliasEvent):
            problem = "" if anchor in anchors else f"*{anchor} names nothing that ends above it"
            size, depth = anchors.get(str(anchor), (0, 0))
        elif isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            is_scalar = isinstance(event, yaml.ScalarEvent)
            anchor, size, depth = (anchor, 1, -1) if is_scalar else open_nodes.pop()
            size, depth = size + len(getattr(event, "value", "")) // 100, depth + 1
            anchors[str(anchor or "")] = size, depth
        parent = open_nodes[-1]
        parent[1:] = parent[1] + size, max(parent[2], depth)
        if len(open_nodes) - 1 + depth > MAX_DEPTH:
            problem = f"values are nested more than {MAX_DEPTH} deep"
        if parent[1] > MAX_VALUES:
            problem = f"there are more than {MAX_VALUES:,} values, with the aliases written out"
        if problem:
            assert event.start_mark
            raise SetupError(f"{file}, line {event.start_mark.line + 1}: {problem}.")


def _syntax_fault(error: yaml.MarkedYAMLError, text: str, file: Path) -> SetupError:
    mark, opening = error.problem_mark, error.context_mark
    assert mark
    problem = str(error.problem)
    if text[mark.index : mark.index + 1] == "\t":
        problem = "YAML takes no tab here. Use spaces"
    elif "another document" in problem:
        problem = "a second document begins here. Only one is read"
    elif "mapping values" in problem:
        problem = "the indentation is wrong, or a text with a colon lacks its quotes"
    elif error.context and opening and opening.line != mark.line:
        problem += f", {error.context} from line {opening.line + 1}"
    return SetupError(f"{file}, line {mark.line + 1}: {problem}.")
