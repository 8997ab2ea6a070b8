"""Find and read the YAMLs of tasks and groups as lm-eval does, but without importing it."""

import functools
import importlib.util
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cxr_tasks import task_yamls
from cxr_tasks.core import plugins
from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.yaml_text import Located, read_yaml

FOLDER = Path(task_yamls.__file__).parent
TASK_CLASS = "cxr_tasks.CxrTask"

Config = dict[str, Any]
Kind = Literal["task", "group", "other", "unreadable"]

included: list[Path] = []  # the folders of --include_path

_SKIPPED_FOLDERS = {"__pycache__", ".ipynb_checkpoints"}
_NAME_LINE = re.compile(r"""^\ufeff?(?:task|group):\s*['"]?([\w.:+-]+)""", re.MULTILINE)


class Definition(NamedTuple):
    """Where a name is defined. The kind "task" is a CxrTask, and "other" another task or a tag."""

    kind: Kind
    file: Path
    folder: Path  # the installed or included folder in which the file was found


@dataclass(frozen=True)
class Function:
    """A `!function` value. Nothing is imported before it is resolved."""

    name: str
    file: Path

    def resolved(self) -> Any:
        """Import it as lm-eval does: from a file beside the YAML, or else from a package."""
        module, _, attribute = self.name.rpartition(".")
        beside = (self.file.parent / f"{module.replace('.', '/')}.py").resolve()
        try:
            if beside.is_file():
                return getattr(_imported(beside), attribute)
            return pkgutil.resolve_name(self.name)
        except Exception as error:  # the user's code may raise anything
            raise SetupError(f"!function {self.name} fails: {error!r}.") from error


def _imported(file: Path) -> Any:
    """Import a file under the name and mark that lm-eval uses, so both see the same objects."""
    name = str(file.with_suffix(""))
    changed = file.stat().st_mtime_ns
    if getattr(sys.modules.get(name), "__mtime__", None) != changed:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        vars(module)["__mtime__"] = changed
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


@functools.cache
def installed_folders() -> list[Path]:
    """List the folders of YAMLs that packages name in `cxr_tasks.tasks`, with ours last."""
    found = plugins.load("tasks", lambda package: Path(next(iter(package.__path__))))
    return sorted((folder for _, folder in found), key=lambda folder: folder == FOLDER)


def include(folders: Iterable[Path]) -> None:
    """Set the folders of --include_path. As in lm-eval, their tasks replace installed ones."""
    absolute = [folder.expanduser().absolute() for folder in folders]
    for folder in absolute:
        if not folder.is_dir():
            raise SetupError(f"--include_path is {folder}, which is not a folder.")
    included[:] = absolute
    index.cache_clear()


@functools.cache
def index() -> dict[str, Definition]:
    """Map the name of each task and group, in the installed and included folders, to its YAML."""
    found: dict[str, Definition] = {}
    for folder in (*installed_folders(), *included):
        own: dict[str, Definition] = {}  # in one folder, the first file with a name wins
        for file in sorted(folder.rglob("*.yaml"), key=Path.as_posix):
            if _SKIPPED_FOLDERS.isdisjoint(file.relative_to(folder).parts):
                for name, kind in _names_in(file, is_ours=folder == FOLDER):
                    if name not in own or own[name].kind == "unreadable":
                        own[name] = Definition(kind, file, folder)
        found |= own
    return found


def is_built_in(name: str) -> bool:
    """Tell whether a name is defined by one of our own YAMLs."""
    return name in index() and index()[name].folder == FOLDER


def _names_in(file: Path, *, is_ours: bool) -> Iterator[tuple[str, Kind]]:
    if is_ours:  # each is named for what it defines, so none need be read
        yield file.stem.removeprefix("_"), "group" if file.stem.startswith("_") else "task"
        return
    try:
        root = located(file)
    except SetupError:  # as in lm-eval, it troubles only those who name it
        with suppress(OSError):
            for name in _NAME_LINE.findall(file.read_text("utf-8", "replace")):
                yield name, "unreadable"
        return
    config = root.value
    if "group" in config and "class" not in config:
        yield str(config["group"]), "group"
    elif "task" in config:
        # Without a class, its protocol tells, so that we can say that the class is forgotten.
        kind = config.get("class")
        is_cxr = kind.name == TASK_CLASS if isinstance(kind, Function) else "protocol" in config
        yield str(config["task"]), "task" if is_cxr else "other"
        for tag in root.at("tag").listed() if config.get("tag") else ():
            yield str(tag.value), "other"


def read(file: Path) -> Config:
    """Read a YAML, whose own keys replace those of the files that it includes."""
    return dict(located(file).value)


def located(file: Path, seen: set[Path] | None = None) -> Located:
    """Read as `read` does, and keep the place of each value."""
    file, seen = file.expanduser().resolve(), set() if seen is None else seen
    if file in seen:
        raise SetupError(f"{file} is included twice, which lm-eval refuses.")
    seen.add(file)
    root = read_yaml(file, {"!function": lambda node: Function(node.value, file)})
    own = dict(root.mapping())
    inherited: dict[str, Located] = {}
    for base in own.pop("include").listed() if "include" in own else ():
        with base.blamed():
            inherited |= located(file.parent / str(base.value), seen).mapping()
    return replace(root, content=inherited | own)
