"""Tell a text about a patient from chatter, by its words."""

import re

_CHEST_WORD = re.compile(
    r"\b(?:lungs?|lobes?|pulmonary|heart|cardi\w+|mediastin\w+|hil(?:a|um|ar)|pleural?|effusions?"
    r"|pneumo\w+|opacit\w+|consolidation|o?edema|atelectasis|nodules?|mass|fractures?|ribs?|bones?"
    r"|osseous|(?:hemi)?diaphragms?|tubes?|catheters?|normal|unremarkable|acute|clear"
    r"|pacemaker|devices?|wires?|clips?|sternotomy|trachea\w*|aort\w+|spine|vertebra\w*|scoliosis"
    r"|emphysema\w*|hyperinfl\w+|infiltrat\w+|fibros\w+|scar\w*|granuloma\w*|hernia|costophrenic"
    r"|vascula\w+|airspace|interstitial|lesions?|clavicles?|apex|apical|degenerative)\b",
    re.IGNORECASE,
)
# With those, nearly every real report has one of these: a verdict, a part, or a disease's ending.
_CLINICAL_WORD = re.compile(
    r"\b(?:(?:ab)?normal\w*|stable|(?:un)?chang\w+|negative|disease\w*|healthy|intact|limits"
    r"|no (?:\w+ ){0,3}(?:findings?|evidence|signs?|issues?|problems?|concerns?|process)"
    r"|nothing|fine|good|well|same|similar|improv\w+|wors\w+|resol\w+|enlarg\w+|fluid|air|gas"
    r"|infect\w+|inflam\w+|cancer|tumou?r|malignan\w+|metasta\w+|covid\S*|congest\w+|failure"
    r"|calcif\w+|thicken\w+|tortuous|elevat\w+|densit\w+|shadow\w*|haz\w+|collaps\w+|blunt\w+"
    r"|markings|volumes?|bases?|\w*bas(?:al|ilar)|bilateral\w*|carina|bronch\w+|thora\w+|skelet\w+"
    r"|shoulders?|abdom\w+|stomach|tissues?|bony|lines?|ports?|stents?|valves?|drains?|hardware"
    r"|\w*surg\w+|\w*operative|hyper\w+|\w+(?:osis|itis|omas?|pathy|pathology|megaly|ectasis|tomy"
    r"|thorax|penia|cardia)|pathology|situs|pectus|bulla\w*|cavit\w+|cysts?|abscess|empyema"
    r"|deform\w+|fissures?|airways?|foreign|fusion|\w*stimulator|implant\w*|prosthe\w+|humer\w+|svc"
    r"|prominen\w+|areas?|spots?|nad|wnl|ptx|pna|chf|copd|tb"
    r"|ards|ild|ett|ngt|picc|cvc|cabg|[ai]icd|icd)\b",
    re.IGNORECASE,
)


def describes_chest(text: str) -> bool:
    """Tell whether a text names a part of the chest, or a common finding or verdict."""
    return bool(_CHEST_WORD.search(text))


def is_clinical(text: str) -> bool:
    """Tell whether a text has any word that a statement about a radiograph would have."""
    return describes_chest(text) or bool(_CLINICAL_WORD.search(text))
