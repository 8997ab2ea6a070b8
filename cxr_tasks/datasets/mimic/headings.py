"""Which section a heading of a MIMIC report opens."""

import difflib
import functools
import re
from enum import Enum, auto


class Heading(Enum):
    """The kinds of heading, by the section that they open."""

    FINDINGS = auto()
    VIEW = auto()  # such as PA AND LATERAL CHEST, which stands for FINDINGS
    IMPRESSION = auto()
    INDICATION = auto()
    HISTORY = auto()
    TECHNIQUE = auto()
    COMPARISON = auto()
    OTHER = auto()


# The first that matches the whole heading counts. Those that may enter a prompt are narrow.
_PATTERNS = (
    (Heading.IMPRESSION, r".*impression.*|conclusions?"),
    (Heading.FINDINGS, r".*findings.*|finding"),
    (Heading.INDICATION, r"(clinical )?indications?( for .*)?|reasons? for .*"),
    (Heading.HISTORY, r"((clinical|patient|medical) )*history|clinical information"),
    (Heading.TECHNIQUE, r"techniques?"),
    (Heading.COMPARISON, r"comparisons?( (exam\w*|films?|stud(y|ies)|dates?))?|reference exam\w*"),
    (Heading.OTHER, r".*(history|comparison|addendum).*"),
    (
        Heading.VIEW,
        r".*(chest|portable|ribs|bone window|[ap]{2} and lat|lateral and [ap]{2}|two views"
        r"|(one|pa|ap|frontal|lateral) view|frontal (and|upright|semi-upright)).*",
    ),
)
_MISSPELLED = {
    kind.name.lower(): kind for kind in Heading if kind not in (Heading.VIEW, Heading.OTHER)
}
_LIKENESS = 0.87  # takes FINIDNGS for FINDINGS, but not COMPRESSION for IMPRESSION


@functools.lru_cache(maxsize=4096)
def kind_of_heading(heading: str) -> Heading:
    name = " ".join(heading.lower().split())
    for kind, pattern in _PATTERNS:
        if re.fullmatch(pattern, name):
            return kind
    nearest = difflib.get_close_matches(name, _MISSPELLED, n=1, cutoff=_LIKENESS)
    return _MISSPELLED[nearest[0]] if nearest else Heading.OTHER
