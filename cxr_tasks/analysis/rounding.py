"""Numbers as text, rounded so that no reader draws another conclusion than the test does."""

import numpy as np

from cxr_tasks.metrics.intervals import ALPHA


def interval_end(end: float, decimals: int = 3) -> str:
    """Write an end of an interval, with more decimals if it would otherwise pass for 0."""
    if end and not round(end, decimals):
        return np.format_float_positional(end, precision=1, fractional=False, trim="-")
    return f"{end:z.{decimals}f}"


def p_value(p: float) -> str:
    """Write p with four decimals, and never round it up to `ALPHA`."""
    if p < 0.001:
        return "<0.001"
    return f"{min(p, ALPHA - 0.0001) if p < ALPHA else p:.4f}"


def share(value: float) -> str:
    """Write a percentage, so that a single failure among thousands does not read as none."""
    return "<0.1%" if 0 < value < 0.001 else f"{value:z.1%}"


def trait(value: float | None) -> str:
    """Write a count, an age or a share of a case mix, which is blank if it is unknown."""
    return "" if value is None else f"{round(value, 3):,}"
