"""Questions with lettered options, and the open question of which findings are present."""

from cxr_tasks.tasks.protocols.closed.images import Progression, WhichView
from cxr_tasks.tasks.protocols.closed.labels import Diseases, Match, Multiple, Present, Single

PROTOCOLS = {
    "present": Present(),
    "single": Single(),
    "multiple": Multiple(),
    "view": WhichView(),
    "match": Match(),
    "match-labels": Match(source="labels"),
    "progression": Progression(),
    "diseases": Diseases(),
}
