"""A model on a task under a condition, with a key that changes whenever a reply could."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Image, Question
from cxr_tasks.core.signature import digest
from cxr_tasks.files.hashes import hash_of, hashes_of
from cxr_tasks.runs import scoring
from cxr_tasks.runs.run import Run
from cxr_tasks.sweeps.sweep import Condition, Listed, Model, Shard
from cxr_tasks.tasks import presentation, questions
from cxr_tasks.tasks.presentation import Presentation
from cxr_tasks.tasks.questions import QuestionSet, Releases
from cxr_tasks.tasks.registry import Task

# These move no reply, or the key has what was made of them. An option that is added later counts.
_NOT_IN_KEY = re.compile(
    r"cxr_(metrics|device|judge\w*|allow_public|accept_failures|manifest|references|tiers|prompts"
    r"|box\w+)"
)
_SCORING = re.compile(r"cxr_(judge\w*|boxes)")
# It stands where the task's version did. That also rises for a change of scoring alone, while the
# rest of the key holds all that a model is sent.
_KEY_VERSION = "1"


@dataclass(frozen=True, eq=False)
class Unit:
    listed: Listed
    condition: Condition
    posed: QuestionSet  # the whole set, whatever the shard
    shown: Presentation
    metrics: Sequence[str]
    named_metrics: Sequence[str]  # those for whose lack a run stops
    key: str

    @property
    def task(self) -> Task:
        return self.listed.task

    @property
    def name(self) -> str:
        condition = re.sub(r"[^\w+]", "-", self.condition.value)
        return f"{self.task.name}.{condition}" if condition else self.task.name

    def asked(self, shard: Shard | None) -> Sequence[Question]:
        return self.posed.questions[shard.number :: shard.of] if shard else self.posed.questions

    def check_images_and_prompts(self, shard: Shard | None) -> None:
        asked = self.asked(shard)
        self.shown.samples(asked, questions.check_images(asked))

    def misfit(self, run: Run, shard: Shard | None) -> str | None:
        """What differs, if the data or a prompt was edited while the sweep was under way."""
        answered = [(each.id, each.clean_reference or each.reference) for each in run.samples]
        if answered != [(each.id, each.reference) for each in self.asked(shard)]:
            return "studies or references"
        expected = self.shown.signed(self.posed.signature)
        found = {**run.signature.benchmark, **run.signature.condition}
        settings = {**expected.benchmark, **expected.condition}.items()
        return next((name for name, value in settings if found.get(name) != value), None)


@dataclass
class Poser:
    """Each dataset and each image is read once, however many models there are."""

    download: bool
    _releases: Releases = field(default_factory=dict)
    _posed: dict[tuple[str, Options], tuple[QuestionSet, str]] = field(default_factory=dict)

    def unit(self, model: Model, listed: Listed, condition: Condition) -> Unit:
        task, metadata = listed.task, {**model.metadata, **condition.metadata}
        options = scoring.narrowed(Options.from_metadata(metadata), task.parser, task.name)
        posed, contents = self._pose(task, options)
        model_name = model.args.get("model") or model.args.get("pretrained") or model.backend
        shown = presentation.for_task(task, options, posed.questions, model_name)
        defaults = task.default_metrics
        if posed.release.submit:
            defaults, options = (), replace(options, metrics=None)
        moving = [
            *(task.name, _KEY_VERSION, contents, str(shown.signed(posed.signature))),
            shown.dialect and shown.dialect.as_json(),
            {"until": [], **listed.generation, **model.generation},
            {name: value for name, value in metadata.items() if not _NOT_IN_KEY.fullmatch(name)},
        ]
        metrics = scoring.metric_names(defaults, options, task.parser)
        return Unit(listed, condition, posed, shown, metrics, options.metrics or (), digest(moving))

    def _pose(self, task: Task, options: Options) -> tuple[QuestionSet, str]:
        options = replace(options, metrics=None, boxes=None, prompts=None)
        if (task.name, options) not in self._posed:
            posed = questions.pose(task, options, download=self.download, releases=self._releases)
            hashes = hashes_of(image.path for each in posed.questions for image in _shown(each))
            contents = digest([posed.counts, [_content(each, hashes) for each in posed.questions]])
            self._posed[task.name, options] = posed, contents
        return self._posed[task.name, options]


def _content(question: Question, hashes: Mapping[Path, str]) -> dict[str, Any]:
    """With each image's bytes in place of its path, so that the data may be moved."""
    images = [asdict(each) | {"path": hashes[each.path]} for each in _shown(question)]
    return asdict(replace(question, images=(), donors=())) | {"images": images}


def _shown(question: Question) -> tuple[Image, ...]:
    return (*question.images, *question.donors)


def host_key(model: Model) -> str:
    """Of other people's tasks we see the names and the files in include_path, but not the data."""
    folder = model.include_path
    files = (
        {str(path.relative_to(folder)): hash_of(path) for path in _below(folder)} if folder else {}
    )
    # The host scores them as it runs them, and they may name metrics of ours.
    scored_with = {name: its for name, its in model.metadata.items() if _SCORING.fullmatch(name)}
    dialects = model.options.box_dialects and hash_of(model.options.box_dialects)
    return digest([sorted(model.host_tasks), files, model.options.limit, scored_with, dialects])


def _below(folder: Path) -> Iterator[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise SetupError(f"Cannot read {folder}: {error.strerror}.") from None
    for path in paths:
        if path.name.startswith((".", "__pycache__")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and not (path / ".work").is_dir():
            yield from _below(path)
