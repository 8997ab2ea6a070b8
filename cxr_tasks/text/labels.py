"""The 14 CheXpert findings, and what a labeller can say about each."""

from dataclasses import dataclass
from enum import IntEnum

# The column order of CheXpert's own tables.
FINDINGS = (
    "No Finding",
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Opacity",
    "Lung Lesion",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Support Devices",
)
COMPETITION_FINDINGS = ("Cardiomegaly", "Edema", "Consolidation", "Atelectasis", "Pleural Effusion")


class Label(IntEnum):
    """What a report says of one finding, numbered as CheXbert's classes."""

    UNMENTIONED = 0
    POSITIVE = 1
    NEGATIVE = 2
    UNCERTAIN = 3


Labels = tuple[Label, ...]  # one for each of FINDINGS, in that order


@dataclass(frozen=True, slots=True)
class Labelled:
    """One report's labels."""

    labels: Labels
    truncated: bool = False  # the labeller read only the start of the text
