"""RaTEScore's formula, over the embedded entities of two reports."""

from collections.abc import Sequence

import numpy as np

from cxr_tasks.metrics.core import Array
from cxr_tasks.metrics.rows import f_score

KINDS = ("ABNORMALITY", "ANATOMY", "DISEASE", "NON-ABNORMALITY", "NON-DISEASE")
NO_ENTITIES = 0.5

Side = Sequence[tuple[Array, str]]  # each entity's unit vector and kind

# The authors' fit for long reports: an entity's weight, by its kind (row) and its match's (column).
WEIGHTS = np.array(
    [
        [0.427611916439, 0.624092999061, 0.003447818111, 0.543104970022, 0.270054253862],
        [0.748782427434, 0.285613485916, 0.459214322216, 0.020970551399, 0.000137363141],
        [0.839651007573, 0.995020938854, 0.846055503058, 0.982068902051, 0.378913670810],
        [0.165467646537, 0.018670610692, 0.719397354576, 0.000935716607, 0.092733356427],
        [0.775942023121, 0.183913929371, 0.100730460763, 0.038601838119, 0.340656814866],
    ]
)
_PRESENCE = np.array([1, 0, 1, -1, -1])
CREDIT = np.where(np.outer(_PRESENCE, _PRESENCE) < 0, 0.871655396649, 1)
_TIE = 1e-12  # equal vectors' cosines can differ in their last bits


def similarity(prediction: Side, reference: Side) -> float:
    if not (prediction and reference):
        return NO_ENTITIES
    ours, theirs = (np.array([vector for vector, _ in side]) for side in (prediction, reference))
    kinds = [[KINDS.index(kind) for _, kind in side] for side in (prediction, reference)]
    cosines = ours @ theirs.T
    return f_score(_one_way(cosines, *kinds), _one_way(cosines.T, *reversed(kinds)))


def _one_way(cosines: Array, kinds: list[int], other_kinds: list[int]) -> float:
    """Match each row's entity to its nearest column, and of equally near ones to the first."""
    best = cosines.max(axis=1)
    matches = (cosines >= best[:, None] - _TIE).argmax(axis=1)
    cells = np.array(kinds), np.array(other_kinds)[matches]
    return float(np.average(best * CREDIT[cells], weights=WEIGHTS[cells]))
