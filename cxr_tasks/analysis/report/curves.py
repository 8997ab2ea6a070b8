"""Each model's scores as its images get worse."""

from collections.abc import Mapping
from dataclasses import dataclass

from cxr_tasks.analysis.results import Effect, Leaderboard, Row
from cxr_tasks.images.degradations.defects import MIXTURES, STRENGTHS
from cxr_tasks.tasks.tiers import Tier

TIERS = "quality tier"


@dataclass(frozen=True)
class Curves:
    family: str  # the mixtures, one kind of defect, or the tiers
    levels: tuple[str, ...]  # the best images first
    runs: Mapping[str, Mapping[str, Row]]  # by model's label, then by level


def curves_of(board: Leaderboard) -> list[Curves]:
    """Gather the runs on each scale of quality, but for those on fewer samples."""
    plain = {row.label: row for row in board.rows}
    families: dict[str, dict[str, dict[str, Row]]] = {}
    for effect in board.effects:
        is_partial = effect.drops.paired and effect.drops.n[0] < board.n
        if not is_partial and (place := _place(effect)):
            (family, level), label = place, effect.plain.label
            start = {_start(family): plain[label]}
            families.setdefault(family, {}).setdefault(label, start)[level] = effect.other
    curves = []
    for family, runs in families.items():
        levels = (
            it for it in (_start(family), *STRENGTHS) if any(it in its for its in runs.values())
        )
        curves.append(Curves(family, tuple(levels), runs))
    return curves


def _start(family: str) -> str:
    return Tier.STANDARD.value if family == TIERS else "clean"


def _place(effect: Effect) -> tuple[str, str] | None:
    """The family and the level."""
    match list(effect.condition.items()):
        case [("tier", Tier.MILD | Tier.SEVERE as tier)]:
            return TIERS, str(tier)
        case [("degrade", identity)]:
            name = identity.rpartition(".")[0]
            kind, _, strength = name.partition(":")
            if name in MIXTURES:
                return "mixed defects", name
            if strength in STRENGTHS:
                return kind, strength
    return None
