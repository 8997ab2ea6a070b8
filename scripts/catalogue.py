"""Write docs/catalogue.md from the tasks' YAMLs: python scripts/catalogue.py"""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cxr_tasks.tasks import registry

PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"


class Data(NamedTuple):
    title: str
    page: str
    access: str
    context: tuple[str, ...] = ()  # what its studies can have besides a frontal image


class Job(NamedTuple):
    title: str
    inputs: str
    protocol: str  # whose it is, and how we depart from it


_ALL = ("lateral", "prior image", "prior report", "Indication", "Technique", "Comparison")
_OPENI, _PHYSIONET, _AGREED = "datasets.md#open-i", "Credentialed", "By agreement"
# By the start of a reader's name, the longer first.
DATA = {
    "openi-kaggle": Data("Open-i, Kaggle's copy", _OPENI, "Kaggle account", ("Indication",)),
    "openi-r2gen": Data("Open-i, R2Gen's split", _OPENI, "Open"),
    "openi-rexrank": Data("Open-i, ReXrank's file", _OPENI, "Open", ("Indication",)),
    "openi": Data("Open-i", _OPENI, "Downloaded for you", ("lateral", "Indication", "Comparison")),
    "mimic-radiologist": Data("MIMIC-CXR, a radiologist's labels", "mimic.md", _PHYSIONET),
    "mimic": Data("MIMIC-CXR", "mimic.md", _PHYSIONET, _ALL),
    "ms-cxr-t": Data("MS-CXR-T", "mimic.md", _PHYSIONET),
    "ms-cxr-all": Data("MS-CXR, all splits", "mimic.md", _PHYSIONET),
    "ms-cxr": Data("MS-CXR, test split", "mimic.md", _PHYSIONET),
    "padchest-gr": Data("PadChest-GR", "datasets.md#padchest-gr", _AGREED, ("prior image",)),
    "padchest": Data("PadChest", "datasets.md#padchest", _AGREED, _ALL[:3]),
    "chexpert-plus": Data(
        "CheXpert Plus", "datasets.md#chexpert-plus", _AGREED, ("lateral", *_ALL[3:])
    ),
    "chexpert": Data("CheXpert", "datasets.md#chexpert", _AGREED),
    "nih": Data("NIH ChestX-ray14", "datasets.md#nih-chestx-ray14", "Open"),
    "rsna": Data("RSNA", "datasets.md#rsna-pneumonia-detection-challenge", "Kaggle account"),
    "cxr-al14": Data("CXR-AL14", "datasets.md#cxr-al14", "From its authors"),
    "medbench": Data("MedBench", "language.md#data", "By registration; answers withheld"),
    "cblue": Data("CBLUE", "language.md#data", "By registration"),
    "custom-language": Data("Your table", "language.md#your-own-questions", "Yours"),
    "custom": Data("Your manifest", "tasks.md#your-own-studies", "Yours", _ALL),
    "demo-": Data("Invented items", "language.md#tasks", "Built in"),
    "demo": Data("Phantoms", "demo.md", "Built in", _ALL),
}

_MAIRA2 = "[MAIRA-2's](maira2.md), with our own prompt."
_CXMIND = "[CX-Mind's](cxmind.md), with our own prompt."
_CLOSED = f"{_CXMIND} Its questions are not public, so [ours](questions.md) are made from labels."
_LANGUAGE = "[MedBench's](language.md), scored here against your key and not on its server."
_LRRG = "[LRRG's](robustness.md), with our own prompt."
_OPTIONS = "The question and its options"
# By the job in a task's name.
JOBS = {
    "findings": Job(
        "Findings from one image",
        "Frontal",
        "[Ours](tasks.md#findings-from-one-image). Unlike MAIRA-2, it shows one image. Unlike "
        "most papers on R2Gen's split, it scores against the whole, unedited report.",
    ),
    "context": Job(
        "Findings with context",
        "Frontal",
        f"{_MAIRA2} An absent section is left out, comparisons are found by word lists, and "
        "[the studies differ](maira2.md#departures-from-the-paper).",
    ),
    "grounded": Job(
        "Grounded reports", "Frontal", f"{_MAIRA2} RadFact has [our prompts](radfact.md) too."
    ),
    "phrase": Job(
        "Phrase grounding",
        "Frontal, a sentence",
        f"{_MAIRA2} Several boxes count as [their union](boxes.md).",
    ),
    "present": Job("Is a finding present", "Frontal, a finding's name", _CLOSED),
    "single": Job("Which one finding", "Frontal, options", _CLOSED),
    "multiple": Job("Which set of findings", "Frontal, options", _CLOSED),
    "view": Job("Which view", "One image, options", _CLOSED),
    "match": Job("Does a text match", "Frontal, a report", _CLOSED),
    "progression": Job("Progression", "Prior and current frontal, a finding's name", _CLOSED),
    "diseases": Job(
        "Open identification",
        "Frontal, the names to use",
        f"{_CLOSED} Rules take the names from a reply, where the paper has GPT-4o do it.",
    ),
    "locate": Job(
        "Localisation",
        "Frontal, a finding's name",
        f"{_CXMIND} The sample is ours, and several boxes count as [their union](boxes.md).",
    ),
    "impression": Job("Impression", "Frontal", f"{_CXMIND} The choice of studies is ours."),
    "summary": Job(
        "Findings to Impression", "The Findings, no image", f"{_CXMIND} The studies are ours."
    ),
    "robustness": Job(
        "Synthetic defects",
        "Frontal",
        "[Ours](robustness.md). It has LRRG's input and metrics, but degrades the same studies "
        "where LRRG picks real poor images.",
    ),
    "lrrg": Job("LRRG's tiers", "Frontal", f"{_LRRG} Its lists are not public: you supply them."),
    "estimated": Job("Estimated tiers", "Frontal", f"{_LRRG} The tiers are by our own measure."),
    "chip_cdn": Job(
        "Standard terms (Chinese)",
        "A diagnosis",
        f"{_LANGUAGE} On CBLUE the prompt is ours and offers no candidates.",
    ),
    "cmeee": Job(
        "Medical entities (Chinese)",
        "A text",
        f"{_LANGUAGE} On CBLUE the prompt is ours, and entities are compared without offsets.",
    ),
    "imcs_mrg": Job(
        "A report from a dialogue (Chinese)",
        "A dialogue",
        f"{_LANGUAGE} On CBLUE the prompt is ours.",
    ),
    "ddx_basic": Job("Differential diagnosis (Chinese)", _OPTIONS, _LANGUAGE),
    "medsafety": Job("Medical safety (Chinese)", _OPTIONS, _LANGUAGE),
    "medhg": Job(
        "Triage (Chinese)",
        "A complaint, the departments",
        f"{_LANGUAGE} Whole names are compared, where OpenCompass searches the raw reply.",
    ),
    "med_exam": Job("Medical exams (Chinese)", _OPTIONS, _LANGUAGE),
}
_REMOVED = {
    "prior": ("prior image", "prior report", "Comparison"),
    "lateral": ("lateral", "Technique"),
    "indication": ("Indication",),
}
_SETTINGS = {
    "size": "At most {:,} questions",
    "without": "Only studies that had the {}",
    "each_frontal": "One question for each frontal image",
    "verbatim": "The publisher's prompt",
    "tier": "The {} tier",
    "degrade": "Defects: {}",
}

Config = dict[str, Any]


def page() -> str:
    configs = [registry.config_of(name) for name in registry.names()]
    lines = [
        "# Task catalogue",
        "",
        "`scripts/catalogue.py` writes this page. A model gets those of the inputs that the study "
        "has. `cxr-tasks show TASK` prints a task's prompt, and `cxr-tasks metrics PRESET` lists "
        "the metrics of a preset such as `maira2`.",
    ]
    by_job: dict[str, list[Config]] = {job: [] for job in JOBS}
    for config in configs:
        by_job[_job(config)].append(config)
    for job, its_configs in by_job.items():
        usual = Counter(tuple(each["metrics"]) for each in its_configs).most_common(1)[0][0]
        lines += ["", f"## {JOBS[job].title}", "", f"- Protocol: {JOBS[job].protocol}"]
        lines += [f"- Metrics, unless the row has its own: {_code(usual)}.", ""]
        lines += _table(("Task", "Data", "Access", "Inputs", "Notes"))
        lines += [_row(_cells(each, usual)) for each in its_configs]
    lines += ["", "## Groups", "", *_table(("Group", "Tasks"))]
    for group in registry.groups():
        lines.append(_row([f"`{group}`", _code(task.name for task in registry.expanded(group))]))
    return "\n".join(lines) + "\n"


def _job(config: Config) -> str:
    name = config["task"].removeprefix("cxr_").removeprefix("demo").lstrip("_")
    return _first(JOBS, name or "findings")


def _cells(config: Config, usual: tuple[str, ...]) -> Iterator[str]:
    data = DATA[_first(DATA, config["dataset"])]
    yield from (f"`{config['task']}`", f"[{data.title}]({data.page})", data.access)
    yield _inputs(config, data)
    settings = {**config, **config.get("settings", {})}
    notes = [note.format(settings[key]) for key, note in _SETTINGS.items() if key in settings]
    if tuple(config["metrics"]) != usual:
        notes.append(f"Metrics: {_code(config['metrics'])}")
    yield ". ".join(notes)


def _inputs(config: Config, data: Data) -> str:
    job, settings = _job(config), config.get("settings", {})
    if config["protocol"] == "match-labels":
        return "Frontal, a sentence made from labels"
    shown: Iterable[str] = ()
    if job in ("findings", "impression") or settings.get("frontal_only"):
        shown = ["Indication"] if settings.get("indication", True) else []
    elif job in ("context", "grounded"):
        shown = [each for each in _ALL if each not in _REMOVED.get(settings.get("without"), ())]
    return ", ".join([JOBS[job].inputs, *(each for each in shown if each in data.context)])


def _first(starts: Iterable[str], name: str) -> str:
    if start := next((start for start in starts if name.startswith(start)), None):
        return start
    raise SystemExit(f"Add a line for {name} to DATA or JOBS in {__file__}.")


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: tuple[str, ...]) -> list[str]:
    return [_row(header), "|---" * len(header) + "|"]


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
