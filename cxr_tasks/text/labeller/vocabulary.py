"""The names of findings, of their look-alikes, and of sizes. terms.py explains the notation."""

from cxr_tasks.text.labeller.terms import Meaning, Role
from cxr_tasks.text.labels import Label

_SHAPE = "silhouette(s)|contour(s)|shadow(s)|outline(s)|size|width|diameter"
_AIRSPACE = "airspace|air_space|alveolar|parenchymal|interstitial"
_SOFT_PARTS = "soft_tissue(s)|subcutaneous|chest_wall|breast|neck|axillary|laryngeal"
_LINE_KINDS = (
    "central|venous|arterial|jugular|subclavian|ij|picc|pic|iv|intravenous|dialysis|hickman|support"
)
_BESIDE = "behind|over|overlying|overlies|overlie|near|obscuring|obscures|adjacent_to|posterior_to"

_FINDING_NAMES = {
    "Enlarged Cardiomediastinum": """
        mediastinal|cardiomediastinal widening|enlargement|prominence|fullness
    """,
    "Cardiomegaly": """
        cardiomegaly
        cardiac|heart|ventricular|atrial|chamber enlargement
        increase in [the] heart|cardiac size
    """,
    "Lung Opacity": f"""
        opacity|opacities|opacification(s)|opacified
        infiltrate(s)|infiltration(s)
        {_AIRSPACE} disease|process|abnormality|abnormalities|density|densities|shadowing
        patchy|hazy|confluent density|densities
        interstitial [lung] markings|prominence|pattern|thickening
        reticular markings|pattern|changes
        reticulation(s)|haziness|ground_glass|white_out
        scar(s)|scarring
    """,
    "Lung Lesion": """
        nodule(s)|mass(es)|micronodule(s)|nodularity
        nodular|masslike|mass_like [like] opacity|opacities|density|densities|lesion(s)
        lung|pulmonary|cavitary|cavitating|spiculated|lobe|coin lesion(s)
        tumor(s)|neoplasm(s)|carcinoma|malignancy|metastasis|metastases|metastatic_disease
    """,
    "Edema": """
        edema|chf
        heart|cardiac failure
        fluid|volume overload
    """,
    "Consolidation": """
        consolidation(s)|consolidated|consolidative
        consolidative [airspace] opacity|opacities
    """,
    "Pneumonia": """
        pneumonia(s)|bronchopneumonia|pna
        infection(s)|infectious|infective
    """,
    "Atelectasis": """
        atelectasis|atelectases|atelectatic
        collapse(d)
    """,
    "Pneumothorax": """
        pneumothorax|pneumothoraces|pneumothoraxes|ptx
        hydropneumothorax|hemopneumothorax
        pleural air|gas
        air in the pleural space(s)|cavity
    """,
    "Pleural Effusion": """
        effusion(s)|hydrothorax|hemothorax
        pleural|subpulmonic effusion(s)|fluid
        pleural and|or pericardial effusion(s)
        fluid [accumulation|collection] in|within the [left|right] pleural space(s)|cavity
    """,
    "Pleural Other": """
        pleural|fissural|pleuroparenchymal|pleural_parenchymal thickening|scar(s)|scarring
        pleural thickening and|/ scarring
        pleural plaque(s)|calcification(s)
        thickening of the pleura|fissure(s)
        thickened pleura
        fibrosis|fibrothorax
    """,
    "Fracture": """
        fracture(s)|fractured|fx
        broken rib(s)|bone(s)|clavicle
    """,
    "Support Devices": f"""
        tube(s)|tubing|catheter(s)|cannula(s)|drain(s)|pigtail|sheath
        ett|ngt|ogt|picc|cvc|cvl|iabp|lvad|ecmo|impella|swan_ganz|dobhoff|dobbhoff
        tracheostomy|intubated
        port|portacath|port_a_cath|mediport
        pacemaker(s)|pacer|icd|aicd|ppm|defibrillator|generator|stimulator|neurostimulator
        pacing|ventricular|atrial lead(s)|wire(s)
        device(s)|balloon_pump|loop_recorder
        prosthetic|mechanical|artificial [aortic|mitral|tricuspid|heart|cardiac] valve(s)
        valve replacement(s)|prosthesis
        cabg|graft|fiducial marker(s)
        {_LINE_KINDS} line(s)
        line tip|terminates|terminating|ends|ending|placement
        lines and|or|,|/ tubes
    """,
}

_OTHER_CONDITIONS = f"""
    pericardial|joint|knee|shoulder|suprapatellar effusion(s)
    {_SOFT_PARTS} edema|mass(es)|nodule(s)|opacity|opacities|infection|scar(s)
    edema of|in|within the {_SOFT_PARTS}
    thyroid|abdominal|renal|mediastinal|bone|bony|osseous|skeletal mass(es)|nodule(s)|metastases
    mass effect
    body mass
    cystic fibrosis
    granulomatous|histoplasmosis|urinary_tract infection(s)
    vertebral [body] collapse
    collapse(d) [of] [a|the] [thoracic|lumbar] vertebra(e)|vertebral
    fracture(d) [of] [the] [median|superior|inferior] [sternal|sternotomy] wire(s)|lead(s)
    wire(s)|lead(s) [is|are|appears|remains] fracture(s)|fractured
    aspiration|hemorrhage|contusion|inflammation|pneumonitis|ards|artifact|crowding|emphysema
    granuloma(s)|adenopathy|lymphadenopathy|hernia|aneurysm|lung_disease|fat
"""

_OTHER_ANATOMY = f"""
    aorta|aortic|hila|hilum|hilar|artery|arteries|vessels|vasculature|vascularity|vascular|veins
    lung(s)|pleura|trachea|thyroid|esophagus|stomach|diaphragm(s)|hemidiaphragm(s)
    bone(s)|bony|osseous|skeletal|spine|rib(s)|soft_tissue(s)|lymph|node(s)
    heart|cardiac|mediastinal border(s)|apex|surgery|monitor|clips|calcification(s)
    calcified mediastinal
    valve(s)
    mediastinal shift|lymph|adenopathy|lymphadenopathy|fat|air|hematoma
    {_BESIDE} the [left|right] heart|mediastinum|cardiac [silhouette|shadow]
    scapular|scapula|liver|spleen|rib|lung tip
    tip of the [left|right] scapula|liver|spleen
"""

VOCABULARY = {
    **{Meaning(Role.FINDING, finding): names for finding, names in _FINDING_NAMES.items()},
    # Congestion is the stage before edema, and reports often deny the one and state the other.
    Meaning(Role.FINDING, "Edema", uncued_label=Label.UNCERTAIN): """
        vascular|venous|pulmonary|hilar|perihilar congestion
    """,
    # A device whose tip is "not seen" is still there.
    Meaning(Role.FINDING, "Support Devices", Label.POSITIVE): "tip",
    Meaning(Role.FINDING, "Support Devices", Label.NEGATIVE): "extubated|extubation",
    Meaning(Role.OTHER_CONDITION): _OTHER_CONDITIONS,
    Meaning(Role.OTHER_ANATOMY): _OTHER_ANATOMY,
    Meaning(Role.OUTLINE, "Cardiomegaly"): f"""
        heart|cardiac|cardiopericardial [{_SHAPE}]
        cardiothoracic ratio
        ctr
    """,
    Meaning(Role.OUTLINE, "Enlarged Cardiomediastinum"): f"""
        mediastinum|mediastinal|cardiomediastinum|cardiomediastinal|cardio_mediastinal [{_SHAPE}]
    """,
    Meaning(Role.LARGE): """
        enlarged|enlargement|enlarging|large|big|dilated|wide|widened|widening
        prominent|prominence|increased
        increase in [the] size of
        borderline enlarged|enlargement
        larger than normal
    """,
    Meaning(Role.BORDERLINE): """
        borderline
    """,
    Meaning(Role.NORMAL): """
        normal|unremarkable|wnl|clear|sharp|intact|nonenlarged|non_enlarged
        normal and stable|unchanged
        upper|top|high [limit(s)|range|end] [of] normal
    """,
    Meaning(Role.STABLE): """
        stable|unchanged|similar
    """,
}
