"""CheXpert and CheXpert Plus."""

from functools import partial

from cxr_tasks.core.dataset import Dataset
from cxr_tasks.datasets.chexpert import labelled, plus

_chexpert = partial(Dataset, access="By agreement", citation="Irvin et al., AAAI 2019")

DATASETS = [
    _chexpert("chexpert", labelled.read_both, "CheXpert"),
    _chexpert("chexpert-validation", labelled.read_validation, "CheXpert, validation set"),
    _chexpert("chexpert-test", labelled.read_test, "CheXpert, test set"),
    _chexpert("chexpert-plus", plus.read, "CheXpert Plus", citation="Chambon et al., 2024"),
]
