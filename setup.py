"""What pyproject.toml cannot say: the packages, our entry points and the start-up hook."""

import re
import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

# These lie at the top of the repository, and are installed inside cxr_tasks.
INNER = ("metrics", "task_yamls")

# A module of ours registers what it defines under one of these names.
REGISTERED = {
    "DATASETS": "cxr_tasks.datasets",
    "PROTOCOLS": "cxr_tasks.protocols",
    "DIALECTS": "cxr_tasks.dialects",
    "metrics": "cxr_tasks.metrics",
}
DEFINITION = re.compile(r"^(?:def (?=metrics\(\))|(?=[A-Z]+ = ))(\w+)", re.MULTILINE)

# Python 3.15 and later read the .start file, and are phasing out imports in .pth files.
HOOK_FILES = {
    "cxr_tasks_hook.pth": "import cxr_tasks.harness.hook; cxr_tasks.harness.hook.install()\n",
    "cxr_tasks_hook.start": "cxr_tasks.harness.hook:install\n",
}


class BuildWithHook(build_py):
    def run(self) -> None:
        # Or a second `pip install .` would bring back any task deleted since the first.
        shutil.rmtree(Path(self.build_lib, "cxr_tasks"), ignore_errors=True)
        super().run()
        editable_folder = self.get_finalized_command("install").install_lib
        folder = Path(editable_folder if self.editable_mode else self.build_lib)
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in HOOK_FILES.items():
            (folder / name).write_text(text)


def installed_name(name: str) -> str:
    return f"cxr_tasks.{name}" if name.startswith(INNER) else name


def registered(packages: list[str]) -> dict[str, list[str]]:
    """Find our entry points in the source, which the build cannot import."""
    points: dict[str, list[str]] = {group: [] for group in REGISTERED.values()}
    for package in packages:
        for file in sorted(Path(*package.split(".")).glob("*.py")):
            module = installed_name(f"{package}.{file.stem}".removesuffix(".__init__"))
            for name in REGISTERED.keys() & DEFINITION.findall(file.read_text("utf-8")):
                points[REGISTERED[name]].append(f"{module} = {module}:{name}")
    return points


packages = find_packages(include=[f"{top}*" for top in ("cxr_tasks", *INNER)])
setup(
    cmdclass={"build_py": BuildWithHook},
    packages=list(map(installed_name, packages)),
    package_dir={installed_name(top): top for top in ("cxr_tasks", *INNER)},
    entry_points={
        "console_scripts": ["cxr-tasks = cxr_tasks.cli:main"],
        "cxr_tasks.tasks": ["cxr_tasks = cxr_tasks.task_yamls"],
        "lm_eval.models": [
            "cxr = cxr_tasks.harness.models.wrapper:CxrLM",
            "cxr-baseline = cxr_tasks.harness.models.baseline:BaselineLM",
            "maira-2 = cxr_tasks.harness.models.maira2:Maira2LM",
        ],
        **registered(packages),
    },
)
