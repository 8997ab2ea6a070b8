"""PadChest and PadChest-GR."""

from functools import partial

from cxr_tasks.core.dataset import Dataset
from cxr_tasks.datasets.padchest import english, grounded

_BUSTOS = "Bustos et al., Medical Image Analysis 2020"
_gr = partial(Dataset, access="By agreement", citation="Castro et al., arXiv 2411.05085")

DATASETS = [
    Dataset("padchest", english.read, "PadChest", "By agreement", _BUSTOS),
    _gr("padchest-gr", partial(grounded.read, "test"), "PadChest-GR"),
    _gr("padchest-gr-validation", partial(grounded.read, "validation"), "PadChest-GR, validation"),
    _gr("padchest-gr-train", partial(grounded.read, "train"), "PadChest-GR, train"),
]
