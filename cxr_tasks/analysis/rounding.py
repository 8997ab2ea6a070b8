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
