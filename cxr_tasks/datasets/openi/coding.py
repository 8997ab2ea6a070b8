"""Labels from the MeSH codes that NLM's coders gave each report, such as `Opacity/lung/base`."""

from collections.abc import Iterable, Iterator

from cxr_tasks.datasets.annotations import labels_from

_STATED = {
    "Cardiomegaly": ("cardiomegaly",),
    "Lung Opacity": ("opacity", "airspace disease"),
    "Edema": ("pulmonary edema",),
    "Consolidation": ("consolidation",),
    "Pneumonia": ("pneumonia",),
    "Atelectasis": ("pulmonary atelectasis",),
    "Pneumothorax": ("pneumothorax", "hydropneumothorax", "hemopneumothorax"),
    "Pleural Effusion": ("pleural effusion", "hydropneumothorax"),
    "Fracture": ("fractures, bone",),
    "Support Devices": ("catheters, indwelling", "tube, inserted"),
    "Nodule": ("nodule",),
    "Mass": ("mass",),
    "Infiltration": ("infiltrate",),
    "Fibrosis": ("pulmonary fibrosis", "fibrosis"),
    "Pleural Thickening": ("thickening/pleura",),
    "Emphysema": ("emphysema", "pulmonary emphysema", "bullous emphysema"),
    "Hernia": ("hernia, hiatal", "hernia, diaphragmatic"),
    "Calcification": ("calcinosis", "calcified granuloma"),
}
# Codes under which a reader might or might not call the finding present.
_AIRSPACE = ("airspace disease", "opacity", "infiltrate", "consolidation", "pneumonia")
_POSSIBLE = {
    "Cardiomegaly": (
        *("cardiac shadow/enlarged", "cardiac shadow/borderline", "cardiac shadow/prominent"),
        *("heart/prominent", "heart/large", "heart atria", "heart ventricles"),
    ),
    "Lung Opacity": ("density", "cicatrix", "markings", "granuloma", "calcified granuloma"),
    "Edema": ("pulmonary congestion", "heart failure"),
    "Consolidation": _AIRSPACE,
    "Pneumonia": _AIRSPACE,
    "Infiltration": _AIRSPACE,
    "Atelectasis": ("volume loss", "opacity/streaky"),
    "Pleural Effusion": (
        *("costophrenic angle/blunted", "sulcus/blunted", "pleura/blunted"),
        *("hemothorax", "hemopneumothorax"),
    ),
    "Fracture": (
        *("deformity/ribs", "deformity/clavicle", "deformity/humerus", "deformity/spine"),
        *("deformity/thoracic vertebrae", "deformity/lumbar vertebrae"),
    ),
    "Support Devices": (
        *("implanted medical device", "medical device", "surgical instruments", "stents"),
        "spinal fusion",
    ),
    "Nodule": ("granuloma", "calcified granuloma", "opacity/round", "density/round", "mass"),
    "Mass": ("opacity/round", "density/round"),
    "Fibrosis": ("cicatrix", "lung diseases, interstitial"),
    "Pleural Thickening": ("thickening", "cicatrix/pleura", "costophrenic angle/blunted"),
    "Emphysema": (
        *("pulmonary disease, chronic obstructive", "lung/hyperdistention", "lung, hyperlucent"),
        "blister",
    ),
    "Calcification": ("atherosclerosis", "granuloma", "granulomatous disease"),
}
_OF_THE_LUNG = ("Lung Opacity", "Nodule", "Mass")
_OUTSIDE_THE_LUNG = {"ribs", "mediastinum", "paratracheal", "pleura", "breast", "heart"}
_SAY_NOTHING = {"", "no indexing", "technical quality of image unsatisfactory"}


def labels_of(codes: Iterable[str]) -> dict[str, bool]:
    """Label a report by its codes. One that was not coded has no labels, unlike a normal one."""
    stated: set[str] = set()
    possible: set[str] = set()
    heads = set()
    for code in codes:
        head, *qualifiers = (" ".join(part.lower().split()) for part in code.split("/"))
        if head in _SAY_NOTHING:
            continue
        its_keys = {head, *(f"{head}/{qualifier}" for qualifier in qualifiers)}
        heads.add(head)
        possible.update(_names(_POSSIBLE, its_keys))
        for name in _names(_STATED, its_keys):
            (possible if _is_doubtful(name, qualifiers) else stated).add(name)
    if not heads:
        return {}
    return labels_from(_STATED, stated, possible, is_normal=heads == {"normal"})


def _names(table: dict[str, tuple[str, ...]], keys: set[str]) -> Iterator[str]:
    return (name for name, its_keys in table.items() if not keys.isdisjoint(its_keys))


def _is_doubtful(name: str, qualifiers: list[str]) -> bool:
    is_elsewhere = "lung" not in qualifiers and not _OUTSIDE_THE_LUNG.isdisjoint(qualifiers)
    return "borderline" in qualifiers or (name in _OF_THE_LUNG and is_elsewhere)
