"""Every kind of defect, how much of it each strength means, and the mixtures."""

from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image

from cxr_tasks.images.degradations import geometry, physics, storage
from cxr_tasks.images.degradations.draws import Draws
from cxr_tasks.images.degradations.geometry import Outline
from cxr_tasks.images.sizes import Size

VERSION: int = 1  # raise it whenever the pixels or the boxes of any recipe change

STRENGTHS = ("mild", "moderate", "severe")


@dataclass(frozen=True, slots=True)
class Defect:
    apply: Callable[[Image.Image, float, Draws], Image.Image]
    amounts: tuple[float, float, float]  # in the order of STRENGTHS
    wording: str  # of an amount
    move: Callable[[Outline, Size, float, Draws], Outline] | None = None

    def amount(self, strength: str) -> float:
        return self.amounts[STRENGTHS.index(strength)]


# In the order in which they arise: patient, beam, detector, the shutter drawn on the image, export.
DEFECTS = {
    "tilt": Defect(geometry.tilt, (3, 8, 15), "{} degrees", geometry.tilted),
    "motion": Defect(physics.motion, (0.003, 0.008, 0.016), "{:.1%} of the width"),
    "scatter": Defect(physics.scatter, (0.2, 0.4, 0.6), "{:.0%} of the signal"),
    "grid-lines": Defect(physics.grid_lines, (0.02, 0.05, 0.1), "{:.0%} amplitude"),
    "blur": Defect(physics.blur, (0.0006, 0.0015, 0.003), "sigma {:.2%} of the width"),
    "low-dose": Defect(physics.low_dose, (0.5, 0.25, 0.1), "{:.0%} of the dose"),
    "over-exposure": Defect(physics.over_exposure, (0.02, 0.08, 0.2), "{:.0%} burnt out"),
    "cut-off": Defect(geometry.cut_off, (0.05, 0.1, 0.2), "{:.0%} of a side", geometry.cut),
    "low-resolution": Defect(storage.low_resolution, (384, 224, 112), "{} pixels"),
    "compression": Defect(storage.compression, (50, 20, 8), "JPEG quality {}"),
}

# A hurried bedside film. Nothing moves or leaves the frame, so references stay as they are.
# Severe is poor but still readable, which it is not with all four at their worst.
MIXTURES = {
    "mild": {"motion": "mild", "scatter": "mild", "blur": "mild", "low-dose": "mild"},
    "severe": {"motion": "severe", "scatter": "moderate", "blur": "moderate", "low-dose": "severe"},
}
