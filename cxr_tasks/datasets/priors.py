"""Which study is another's prior."""

from collections.abc import Iterable
from typing import Any

Dated = tuple[str, str, Any]  # a study's id, its patient, and a time that can be compared


def latest_earlier(studies: Iterable[Dated], candidates: Iterable[Dated]) -> dict[str, str]:
    """Map the id of each study to that of the patient's last candidate that is strictly earlier.

    A study without one is left out. Of candidates with one time, the highest id is taken.
    """
    histories: dict[str, list[tuple[Any, str]]] = {}
    for name, patient, time in candidates:
        histories.setdefault(patient, []).append((time, name))
    priors = {}
    for name, patient, time in studies:
        if earlier := [each for each in histories.get(patient, ()) if each[0] < time]:
            priors[name] = max(earlier)[1]
    return priors
