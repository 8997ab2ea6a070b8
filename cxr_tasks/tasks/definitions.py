"""Find and read the YAMLs of tasks and groups: ours, installed packages' and the user's."""

import functools
import importlib.util
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cxr_tasks import task_yamls
from cxr_tasks.core import plugins
from cxr_tasks.core.errors import SetupError

FOLDER = Path(task_yamls.__file__).parent

Config = dict[str, Any]

included: list[Path] = []  # the folders of --include_path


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
            raise SetupError(f"{self.file}: !function {self.name} fails: {error!r}.") from error


def _imported(file: Path) -> Any:
    """Import a file under the name and mark that lm-eval uses, so both see the same objects."""
    name = str(file.with_suffix(""))
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        vars(module)["__mtime__"] = file.stat().st_mtime_ns
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


def installed_folders() -> list[Path]:
    """List the folders of YAMLs that packages name in `cxr_tasks.tasks`, with ours last."""
    folders = [Path(next(iter(package.__path__))) for _, package in plugins.load("tasks")]
    return sorted(folders, key=lambda folder: folder == FOLDER)


def include(folders: Iterable[Path]) -> None:
    """Set the folders of --include_path. As in lm-eval, their tasks replace installed ones."""
    included[:] = [folder.expanduser().absolute() for folder in folders]
    for folder in included:
        if not folder.is_dir():
            raise SetupError(f"--include_path is {folder}, which is not a folder.")


def files() -> dict[str, Path]:
    """Map each task's and group's name to its YAML. A group's name starts with `_`."""
    return _index(*included)


@functools.cache
def _index(*extra: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in (*installed_folders(), *extra):
        if folder == FOLDER:  # each is named for what it defines, so none need be read
            found |= {file.stem: file for file in folder.rglob("*.yaml")}
        else:
            found |= dict(_defined_in(folder))
    return found


def _defined_in(folder: Path) -> Iterator[tuple[str, Path]]:
    for file in sorted(folder.rglob("*.yaml")):
        config = read(file)
        kind = config.get("class")
        if isinstance(config.get("group"), str) and isinstance(config.get("task"), list):
            yield f"_{config['group']}", file
        elif "task" in config and isinstance(kind, Function) and kind.name == "cxr_tasks.CxrTask":
            yield str(config["task"]), file


def read(file: Path, including: tuple[Path, ...] = ()) -> Config:
    """Read a YAML with the files that it includes. One that holds no keys gives none."""

    class Loader(yaml.SafeLoader):
        pass

    Loader.add_constructor("!function", lambda _, node: Function(str(node.value), file))
    try:
        config = yaml.load(file.read_bytes(), Loader)
    except (OSError, yaml.YAMLError) as error:
        raise SetupError(f"Cannot read {file}: {error}") from None
    if not isinstance(config, dict):
        return {}
    if file.resolve() in including:
        raise SetupError(f"{file} includes itself.")
    bases = config.pop("include", [])
    merged: Config = {}
    for base in bases if isinstance(bases, list) else [bases]:
        merged |= read(file.parent / str(base), (*including, file.resolve()))
    return merged | config
