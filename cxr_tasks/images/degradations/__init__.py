"""Synthetic defects of radiographs, seeded by the image's id, as `cxr_degrade` names them."""

import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from PIL import Image

from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.core.records import Box
from cxr_tasks.images.decoding import Size, bounded_size
from cxr_tasks.images.degradations import defects
from cxr_tasks.images.degradations.defects import DEFECTS, MIXTURES, STRENGTHS, VERSION
from cxr_tasks.images.degradations.planes import GRID_SIDE, Draws
from cxr_tasks.images.display import decode

__all__ = ["DEFECTS", "MIXTURES", "STRENGTHS", "VERSION", "Recipe"]

_NAMES = [*MIXTURES, *map(":".join, product(DEFECTS, STRENGTHS))]
_FORMS = (
    f"Write {' or '.join(MIXTURES)} for a mixture of {', '.join(MIXTURES['mild'])}; or write "
    f"KIND:STRENGTH, and join several with +. The kinds are {', '.join(sorted(DEFECTS))}. "
    f"The strengths are {', '.join(STRENGTHS)}."
)


def _letters(text: str) -> str:
    return re.sub(r"[\s_:=-]", "", text.lower())


# The strength of each kind, by name. Letter case, marks and the order of the two do not matter.
_SPELLINGS = MIXTURES | {
    _letters(spelling): {kind: strength}
    for kind, strength in product(DEFECTS, STRENGTHS)
    for spelling in (kind + strength, strength + kind)
}


@dataclass(frozen=True)
class Recipe:
    """Some defects, each at a strength, and their effect on pixels and boxes."""

    steps: tuple[tuple[str, str], ...]  # kind and strength, in the order of DEFECTS

    @classmethod
    def named(cls, text: str) -> "Recipe":
        """Parse a name such as `mild` or `tilt:severe+blur:mild`."""
        strengths: dict[str, str] = {}
        for part in text.split("+"):
            named = _SPELLINGS.get(_letters(part), {})
            if not named or named.keys() & strengths.keys():
                fault = "repeats a kind." if named else f"is unknown.{suggestion(part, _NAMES)}"
                raise SetupError(f"Cannot degrade images by {text!r}: {part!r} {fault} {_FORMS}")
            strengths |= named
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
        degraded.info = {}  # JPEG's metadata would travel to an API with the pixels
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
        whole = outline = defects.outline_of(box)
        for kind, strength in self.steps:
            defect = DEFECTS[kind]
            if defect.move:
                amount = defect.amount(strength)
                outline = defect.move(outline, size_px, amount, Draws(image_id, kind))
        return box if outline == whole else defects.box_around(outline)
