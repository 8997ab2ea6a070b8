"""What each phantom study shows. Pictures, boxes and reports all follow from this table."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum, auto


class Kind(Enum):
    """The kinds of lesion, in the order in which a report names them."""

    ENDOTRACHEAL_TUBE = auto()
    CENTRAL_LINE = auto()
    PACEMAKER = auto()
    CONSOLIDATION = auto()
    EDEMA = auto()
    NODULE = auto()
    ATELECTASIS = auto()
    EFFUSION = auto()
    PNEUMOTHORAX = auto()
    CARDIOMEGALY = auto()
    FRACTURE = auto()


class Side(IntEnum):
    """The patient's side, as the sign of x on a frontal image: their right is its left."""

    RIGHT = -1
    LEFT = 1


class Size(IntEnum):
    SMALL = 0
    MODERATE = 1
    LARGE = 2


class Zone(IntEnum):
    UPPER = 0
    MID = 1
    LOWER = 2


@dataclass(frozen=True, slots=True)
class Lesion:
    """A disease or a device. Each kind uses only the attributes that make sense for it."""

    kind: Kind
    side: Side = Side.LEFT
    size: Size = Size.MODERATE
    zone: Zone = Zone.MID

    @property
    def diameter_mm(self) -> int:
        return (14, 20, 28)[self.size]

    @property
    def rib(self) -> int:
        return (5, 6, 7)[self.zone]


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    patient: str
    lesions: tuple[Lesion, ...]
    portable: bool  # taken at the bedside, so without a lateral view
    prior_id: str | None

    def lesion(self, kind: Kind) -> Lesion | None:
        return next((lesion for lesion in self.lesions if lesion.kind is kind), None)


def _case(
    number: int, *lesions: Lesion, portable: bool = False, follows: int | None = None
) -> Case:
    prior_id = f"demo-{follows:02}" if follows else None
    return Case(f"demo-{number:02}", f"phantom-{follows or number:02}", lesions, portable, prior_id)


# The first few differ most, since quick runs see only those.
CASES = (
    _case(1, Lesion(Kind.EFFUSION, Side.RIGHT, Size.LARGE), follows=13),
    _case(2),
    _case(3, Lesion(Kind.PACEMAKER), Lesion(Kind.CARDIOMEGALY, size=Size.LARGE)),
    _case(4, Lesion(Kind.PNEUMOTHORAX, Side.LEFT, Size.LARGE), portable=True),
    _case(5, Lesion(Kind.CONSOLIDATION, Side.RIGHT, Size.LARGE, Zone.UPPER)),
    _case(6, Lesion(Kind.NODULE, Side.LEFT, Size.LARGE, Zone.UPPER), follows=16),
    _case(
        7,
        Lesion(Kind.ENDOTRACHEAL_TUBE),
        Lesion(Kind.EDEMA, size=Size.LARGE),
        Lesion(Kind.CARDIOMEGALY),
        portable=True,
    ),
    _case(8, Lesion(Kind.FRACTURE, Side.RIGHT)),
    _case(9, Lesion(Kind.ATELECTASIS, Side.RIGHT), follows=25),
    _case(10),
    _case(11, Lesion(Kind.CONSOLIDATION, Side.LEFT, Size.SMALL), follows=19),
    _case(12, Lesion(Kind.PNEUMOTHORAX, Side.RIGHT, Size.SMALL), follows=21),
    _case(13, Lesion(Kind.EFFUSION, Side.RIGHT, Size.SMALL)),
    _case(14, Lesion(Kind.EDEMA, size=Size.SMALL), follows=23),
    _case(15),
    _case(16, Lesion(Kind.NODULE, Side.LEFT, Size.SMALL, Zone.UPPER)),
    _case(
        17,
        Lesion(Kind.CENTRAL_LINE, Side.RIGHT),
        Lesion(Kind.CONSOLIDATION, Side.RIGHT, zone=Zone.LOWER),
        Lesion(Kind.EFFUSION, Side.LEFT),
        portable=True,
    ),
    _case(
        18, Lesion(Kind.NODULE, Side.RIGHT), Lesion(Kind.CARDIOMEGALY, size=Size.SMALL), follows=26
    ),
    _case(19, Lesion(Kind.CONSOLIDATION, Side.LEFT, Size.LARGE)),
    _case(20),
    _case(21, Lesion(Kind.PNEUMOTHORAX, Side.RIGHT, Size.MODERATE), portable=True),
    _case(22, Lesion(Kind.ATELECTASIS, Side.LEFT), Lesion(Kind.FRACTURE, zone=Zone.UPPER)),
    _case(23, Lesion(Kind.EDEMA), portable=True),
    _case(24),
    _case(25, Lesion(Kind.ATELECTASIS, Side.RIGHT), portable=True),
    _case(26, Lesion(Kind.NODULE, Side.RIGHT)),
)
