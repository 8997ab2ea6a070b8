"""What `cxr_degrade` names: some defects, each at a strength."""

import re
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.records import Box
from cxr_tasks.images.degradations import geometry
from cxr_tasks.images.degradations.defects import DEFECTS, MIXTURES, STRENGTHS, VERSION
from cxr_tasks.images.degradations.draws import Draws
from cxr_tasks.images.degradations.planes import GRID_SIDE
from cxr_tasks.images.display import decode
from cxr_tasks.images.sizes import Size, bounded_size

_FORMS = (
    f"Write {' or '.join(MIXTURES)} for a mixture, or KIND:STRENGTH, and join several with +. "
    f"The kinds are {', '.join(sorted(DEFECTS))}. The strengths are {', '.join(STRENGTHS)}."
)


@dataclass(frozen=True)
class Recipe:
    """Some defects, each at a strength, and their effect on pixels and boxes."""

    steps: tuple[tuple[str, str], ...]  # kind and strength, in the order of DEFECTS

    @classmethod
    def named(cls, text: str) -> "Recipe":
        """Parse a name such as `mild` or `tilt:severe+blur:mild`."""
        strengths: dict[str, str] = {}
        try:
            for part in text.split("+"):
                for kind, strength in _strengths_in(part).items():
                    if kind in strengths:
                        raise ValueError(f"{kind} comes twice.{_mixture_hint(text)}")
                    strengths[kind] = strength
        except ValueError as cause:
            raise SetupError(f"Cannot degrade images by {text!r}: {cause} {_FORMS}") from None
        return cls(tuple((kind, strengths[kind]) for kind in DEFECTS if kind in strengths))

    @property
    def name(self) -> str:
        """Its name, which is the same for every spelling."""
        mixture = next((name for name, held in MIXTURES.items() if held == dict(self.steps)), "")
        return mixture or "+".join(f"{kind}:{strength}" for kind, strength in self.steps)

    @property
    def identity(self) -> str:
        return f"{self.name}.{VERSION}"

    def load(self, path: Path, max_side: int | None = None, *, image_id: str) -> Image.Image:
        """Degrade what `images.load(path, max_side)` gives. Raises `ImageError`."""
        # No defect is finer than the common grid, so more pixels than that would only cost time.
        working_side = None if max_side is None else max(max_side, GRID_SIDE)
        decoded = decode(path, working_side)
        degraded = self.applied(decoded.upright(working_side), image_id)
        degraded.info = {}
        size_px = bounded_size(decoded.upright_size_px, max_side)
        return degraded.resize(size_px, Image.Resampling.BICUBIC)

    def applied(self, grey: Image.Image, image_id: str) -> Image.Image:
        """Degrade an image in mode "L" at the size that it has."""
        for kind, strength in self.steps:
            defect = DEFECTS[kind]
            grey = defect.apply(grey, defect.amount(strength), Draws(image_id, kind))
        return grey

    def moved(self, box: Box, size_px: Size, image_id: str) -> Box | None:
        """Give the upright box around what is still in view of `box`, or None if nothing is."""
        whole = outline = geometry.outline_of(box)
        for kind, strength in self.steps:
            defect = DEFECTS[kind]
            if defect.move:
                amount = defect.amount(strength)
                outline = defect.move(outline, size_px, amount, Draws(image_id, kind))
        return box if outline == whole else geometry.box_around(outline)


def _strengths_in(part: str) -> dict[str, str]:
    """The strength of each kind in a mixture's name, or in KIND:STRENGTH."""
    letters = _letters(part)
    if letters in MIXTURES:
        return MIXTURES[letters]
    for kind in DEFECTS:
        if letters == _letters(kind):
            raise ValueError(f"{kind} needs a strength, as in {kind}:moderate.")
        for strength in STRENGTHS:
            if letters in (_letters(kind + strength), _letters(strength + kind)):
                return {kind: strength}
    if not letters:
        raise ValueError("a name is missing.")
    kind, colon, strength = (piece.strip() for piece in part.partition(":"))
    if not colon:
        known = [*MIXTURES, *DEFECTS]
        raise ValueError(f"{kind!r} is not a mixture or a kind.{suggestion(kind, known)}")
    if _letters(kind) not in map(_letters, DEFECTS):
        raise ValueError(f"{kind!r} is not a kind.{suggestion(kind, DEFECTS)}")
    raise ValueError(f"{strength!r} is not a strength.{suggestion(strength, STRENGTHS)}")


def _letters(text: str) -> str:
    return re.sub(r"[\s_:=-]", "", text.lower())


def _mixture_hint(text: str) -> str:
    mixture = next((name for name in map(_letters, text.split("+")) if name in MIXTURES), None)
    return f" The {mixture} mixture holds {', '.join(MIXTURES[mixture])}." if mixture else ""
