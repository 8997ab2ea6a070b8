"""Every metric by name."""

from collections.abc import Iterable

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.plugins import Registry
from cxr_tasks.metrics.core import Metric
from cxr_tasks.metrics.presets import PRESETS

METRICS: Registry[Metric] = Registry("metric", Metric)


def find(names: Iterable[str]) -> list[Metric]:
    """Return the named metrics and those of the named presets, each once."""
    expanded = dict.fromkeys(member for name in names for member in PRESETS.get(name, [name]))
    for name in expanded:
        if name not in METRICS:
            cure = suggestion(name, [*METRICS, *PRESETS]) or " `cxr-tasks metrics` lists them."
            raise SetupError(f"There is no metric named {name!r}.{cure}")
    return [METRICS[name] for name in expanded]
