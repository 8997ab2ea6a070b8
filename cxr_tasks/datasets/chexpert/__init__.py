"""CheXpert and CheXpert Plus."""

from functools import partial

from cxr_tasks.core.dataset import Dataset
from cxr_tasks.datasets.chexpert import plus
from cxr_tasks.datasets.chexpert.labelled import TEST, VALIDATION, read

_IRVIN = "Irvin et al., AAAI 2019"
_chexpert = partial(Dataset, access="By agreement", citation=_IRVIN)
_with_test = partial(_chexpert, citation=f"{_IRVIN}; Saporta et al., Nat. Mach. Intell. 2022")

DATASETS = [
    _with_test("chexpert", partial(read, [VALIDATION, TEST]), "CheXpert"),
    _chexpert("chexpert-validation", partial(read, [VALIDATION]), "CheXpert, validation set"),
    _with_test("chexpert-test", partial(read, [TEST]), "CheXpert, test set"),
    _chexpert("chexpert-plus", plus.read, "CheXpert Plus", citation="Chambon et al., 2024"),
]
