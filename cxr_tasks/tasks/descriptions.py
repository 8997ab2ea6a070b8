"""Say in a line what a task is."""

import inspect
import re

from cxr_tasks.core.dataset import DATASETS
from cxr_tasks.tasks.registry import Task

# By the start of a protocol's identity. Other protocols are described by their docstrings.
_JOBS = {
    "findings": "Write the Findings from one image",
    "impression": "Write the Impression from one image",
    "summary": "Write the Impression from the Findings",
    "context": "Write the Findings with context",
    "grounded": "Write the Findings with boxes",
    "phrase": "Box a phrase",
    "locate": "Box a named finding",
    "present": "Say whether a finding is present",
    "single": "Choose the one finding",
    "multiple": "Choose the set of findings",
    "view": "Choose the view",
    "match": "Say whether a text matches the image",
    "progression": "Say how a finding has changed",
    "diseases": "List the findings",
    "lrrg": "Write the Findings in one of LRRG's tiers",
    "estimated": "Write the Findings in an estimated quality tier",
    "language": "Answer medical questions in Chinese",
}


def job_of(task: Task) -> str:
    """Say what the task asks of a model."""
    kind = type(task.protocol)
    if kind.__module__.startswith("cxr_tasks."):
        return _JOBS[re.split(r"\W", task.protocol.identity)[0]]
    return inspect.cleandoc(kind.__doc__ or "").partition("\n")[0].rstrip(".")


def described(task: Task) -> str:
    """Give the job, what sets this variant apart, and the data."""
    parts = [job_of(task), *(" ".join(each) for each in task.protocol.condition.items())]
    if task.degrade not in (None, "none"):
        parts.append(f"{task.degrade} defects")
    return f"{', '.join(parts)} ({DATASETS[task.dataset].title or task.dataset})"
