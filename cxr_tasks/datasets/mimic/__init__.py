"""MIMIC-CXR and the sets drawn from it."""

from functools import partial

from cxr_tasks.core.dataset import Dataset
from cxr_tasks.datasets.mimic import ms_cxr, studies

_mimic = partial(Dataset, access="Credentialed", citation="Johnson et al., 2019")
_ms_cxr = partial(_mimic, citation="Boecking et al., ECCV 2022")

DATASETS = [
    _mimic("mimic", partial(studies.read_split, "test"), "MIMIC-CXR"),
    _mimic("mimic-validate", partial(studies.read_split, "validate"), "MIMIC-CXR, validate split"),
    _mimic("mimic-train", partial(studies.read_split, "train"), "MIMIC-CXR, train split"),
    _mimic("mimic-any", studies.read_any, "MIMIC-CXR, any split"),
    _mimic("mimic-labels", studies.read_labelled, "MIMIC-CXR, text-mined labels"),
    _mimic("mimic-radiologist", studies.read_radiologist, "MIMIC-CXR, a radiologist's labels"),
    _ms_cxr("ms-cxr", ms_cxr.read, "MS-CXR, test split"),
    _ms_cxr("ms-cxr-all", partial(ms_cxr.read, test_only=False), "MS-CXR, all splits"),
    _mimic("ms-cxr-t", ms_cxr.read_temporal, "MS-CXR-T", citation="Bannur et al., 2023"),
]
