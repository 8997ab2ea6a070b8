"""The phrases for every standard name, in the notation of labeller/terms.py.

They are laid over the rule labeller's own, which know only CheXpert's 14.
"""

from cxr_tasks.text.labeller.terms import Meaning, Role

_SHADOW = "opacity|opacities|density|densities|lesion(s)"
_SOFT_PARTS = "subcutaneous|surgical|soft_tissue|chest_wall"
_ANY = "acute|significant|obvious|active|abnormal|pathological|notable|apparent|visible|major"
_CHEST = "cardiopulmonary|intrathoracic|pulmonary|radiographic|thoracic|chest"
_TROUBLE = "finding(s)|abnormality|abnormalities|disease(s)|process|pathology"

_STANDARD = {
    "Enlarged Cardiomediastinum": "enlarged_cardiom",
    "Cardiomegaly": "megalocardia",
    "Lung Opacity": """
        lung|pulmonary|airspace opacity|opacities
        ground_glass opacity|opacities
    """,
    "Lung Lesion": "lung|pulmonary cancer",
    "Edema": """
        pulmonary|lung|interstitial|alveolar edema
        congestive heart failure
    """,
    "Nodule": f"""
        [lung|pulmonary] nodule(s)|micronodule(s)|nodularity
        nodular {_SHADOW}
        coin lesion(s)
    """,
    "Mass": f"""
        [lung|pulmonary] mass(es)
        mass|masslike|mass_like {_SHADOW}
    """,
    "Infiltration": "[lung|pulmonary] infiltrate(s)|infiltration(s)",
    "Fibrosis": """
        [lung|pulmonary|interstitial] fibrosis
        fibrotic
        scar(s)|scarring
    """,
    "Pleural Thickening": """
        pleural|fissural thickening
        pleural thickening and|/ scarring
        thickening of the pleura|fissure(s)
        thickened pleura
    """,
    "Pleural Other": """
        pleural other
        other pleural disease|abnormality
    """,
    "Emphysema": "[pulmonary|bullous] emphysema|emphysematous",
    "Hernia": "[hiatal|hiatus|diaphragmatic] hernia(s)",
    "Calcification": "calcification(s)|calcified|calcinosis",
    "Pneumatosis": f"""
        pneumatosis|pneumoperitoneum|pneumomediastinum
        {_SOFT_PARTS} emphysema|air|gas
    """,
    "Postoperative Metal": """
        postoperative|post_operative|surgical metal|clip(s)|hardware|staple(s)
        sternotomy|sternal wire(s)
    """,
    "Venous Catheter": """
        picc|cvc|cvl|portacath|port_a_cath|mediport|venipuncture
        central|venous|jugular|subclavian|ij|picc line(s)|catheter(s)
    """,
    "Support Devices": "support|medical device(s)",
}

# Common conditions that have no standard name.
_OTHERS = {
    "aneurysm": "aneurysm(s)",
    "ards": "ards",
    "bronchiectasis": "bronchiectasis",
    "copd": "copd|chronic_obstructive_pulmonary_disease",
    "granuloma": "granuloma(s)",
    "hyperinflation": "hyperinflation|hyperinflated|hyperexpansion|hyperexpanded",
    "interstitial lung disease": "interstitial_lung_disease|ild",
    "lymphadenopathy": "[hilar|mediastinal] lymphadenopathy|adenopathy",
    "mediastinal mass": "mediastinal mass(es)",
    "pericardial effusion": "pericardial effusion(s)",
    "sarcoidosis": "sarcoidosis",
    "scoliosis": "scoliosis|dextroscoliosis|levoscoliosis",
    "tuberculosis": "[pulmonary] tuberculosis|tb",
}

PHRASES = {Meaning(Role.FINDING, name): lines for name, lines in (_STANDARD | _OTHERS).items()} | {
    Meaning(Role.DENIES_PREVIOUS): "false",
}

NORMAL = {
    Meaning(Role.NORMAL): f"""
        no|without [evidence_of] [{_ANY}] [{_ANY}] [{_CHEST}] {_TROUBLE}
        normal|negative|unremarkable [frontal|pa|ap] chest|study|exam|examination|radiograph|cxr
        normal|negative|unremarkable x_ray|finding(s)|appearance
        chest|study|exam|radiograph|ray|image|findings|it is|are|appear(s)|looks normal|unremarkable
        lungs are|appear clear|normal
        clear lungs
        nothing abnormal|remarkable
        none of these|those|them|the_above|the_listed
    """,
    Meaning(Role.NOT): "not|no_longer",
}

# A list's item that has only these words qualifies its neighbour, or is chatter.
FILLER = frozenset(
    """
    a acute an and answer apex apical base bases basal both chest chronic diagnosis etc finding
    findings image impression in large lobe lobes lower lung lungs mid middle of ok okay on or ray
    side sided sure the unknown upper x zone zones
    """.split()  # noqa: SIM905
)
