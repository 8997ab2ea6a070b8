"""Open-i, the Indiana University collection (Demner-Fushman et al. 2016), in each layout."""

from functools import partial

from cxr_tasks.core.dataset import Dataset
from cxr_tasks.datasets.openi import nlm, republished

_openi = partial(Dataset, citation="Demner-Fushman et al., JAMIA 2016", is_open=True)

DATASETS = [
    _openi("openi", nlm.read, "Open-i", "Downloaded for you"),
    _openi("openi-kaggle", republished.read_kaggle, "Open-i, Kaggle's copy", "Kaggle account"),
    _openi("openi-r2gen", republished.read_r2gen, "Open-i, R2Gen's split", "Open"),
    _openi("openi-rexrank", republished.read_rexrank, "Open-i, ReXrank's file", "Open"),
]
