"""Say in a line what a task is."""

from cxr_tasks.core.dataset import DATASETS
from cxr_tasks.tasks.registry import Task


def described(task: Task) -> str:
    """Give the job, what sets this variant apart, and the data."""
    parts = [task.protocol.title, *(" ".join(each) for each in task.protocol.condition.items())]
    if task.degrade not in (None, "none"):
        parts.append(f"{task.degrade} defects")
    return f"{', '.join(parts)} ({DATASETS[task.dataset].title or task.dataset})"
