"""Curves to soft masks on one image, and the exposure of the finished picture."""

import hashlib
import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from cxr_tasks.datasets.demo.anatomy import Frame
from cxr_tasks.datasets.demo.curves import Curve, Point, SeededRandom

Layer = NDArray[np.float64]  # one value for each pixel, mostly from 0 to 1
Stroke = tuple[Curve, float]  # a line and its width

_OVERSAMPLING = 2


class Film:
    """Draws on one image. Lengths are in the units of `anatomy`; `soft` is a blur's radius."""

    def __init__(self, frame: Frame, seed: str) -> None:
        self._frame = frame
        self._seed = seed
        self._size = frame.width_px, frame.height_px
        (left, top), (across, down) = frame.origin_px, frame.unit_px
        self.x: Layer = (np.arange(frame.width_px)[None, :] - left) / across
        self.y: Layer = (np.arange(frame.height_px)[:, None] - top) / down

    def fill(self, *outlines: Curve, soft: float = 0.002) -> Layer:
        sheet, pen = self._sheet()
        for outline in outlines:
            pen.polygon(self._pixels(outline), fill=255)
        return self._blurred(sheet.reduce(_OVERSAMPLING), soft)

    def lines(self, strokes: Iterable[Stroke], soft: float = 0.002) -> Layer:
        sheet, pen = self._sheet()
        for curve, width in strokes:
            width_px = max(1, round(width * self._frame.unit_px[1] * _OVERSAMPLING))
            points = self._pixels(curve)
            pen.line(points, fill=255, width=width_px)
            if len(points) > 4:  # these chords close the wedges between a long curve's segments
                pen.line(points[1::2], fill=255, width=width_px)
                pen.line(points[::2], fill=255, width=width_px)
        return self._blurred(sheet.reduce(_OVERSAMPLING), soft)

    def bone(self, mask: Layer) -> Layer:
        """Make a mask densest at its rim, where the rays run along a bone's cortex."""
        blurred = self._blurred(Image.fromarray((mask * 255).astype(np.uint8)), 0.005)
        return mask * (1.75 - 1.1 * blurred)

    def cloud(self, outline: Curve, soft: float) -> Layer:
        """Draw a patch that fades to nothing at its outline."""
        return np.clip(2 * self.fill(outline, soft=soft) - 1, 0, 1)

    def mottle(self, grain_px: float) -> Layer:
        """Return smooth noise from about -1 to 1."""
        width, height = (math.ceil(length / grain_px) for length in self._size)
        noise = hashlib.shake_128(f"{self._seed} {grain_px}".encode()).digest(width * height)
        coarse = Image.frombytes("L", (width, height), noise)
        return np.asarray(coarse.resize(self._size, Image.Resampling.BICUBIC), np.float64) / 128 - 1

    def expose(self, density: Layer, marker: str) -> Image.Image:
        """Make the picture: dense tissue white, with the shoulder of a film's response."""
        gain = SeededRandom(f"{self._seed} exposure").between(0.96, 1.08)
        brightness = np.tanh(gain * np.maximum(density, 0)) + 0.02 + 0.012 * self.mottle(1.3)
        picture = Image.fromarray((255 * np.clip(brightness, 0, 1)).astype(np.uint8))
        pen, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
        for text, x in (("SYNTHETIC", 10), (marker, picture.width - 24)):
            pen.text((x, 8), text, fill=255, font=font, stroke_width=1, stroke_fill=0)
        return picture

    def _sheet(self) -> tuple[Image.Image, ImageDraw.ImageDraw]:
        sheet = Image.new("L", (self._size[0] * _OVERSAMPLING, self._size[1] * _OVERSAMPLING))
        return sheet, ImageDraw.Draw(sheet)

    def _pixels(self, curve: Curve) -> Curve:
        return [(x * _OVERSAMPLING, y * _OVERSAMPLING) for x, y in map(self._frame.pixel, curve)]

    def _blurred(self, mask: Image.Image, soft: float) -> Layer:
        sigma = soft * self._frame.unit_px[1]
        # Over a few pixels a box blur looks the same, in a third of the time.
        blur = ImageFilter.GaussianBlur(sigma) if sigma > 3 else ImageFilter.BoxBlur(1.4 * sigma)
        return np.asarray(mask.filter(blur), np.float64) / 255


def ramp(values: Layer, start: float, end: float) -> Layer:
    """Rise smoothly from 0 where `values` is `start` to 1 where it is `end`."""
    share = np.clip((values - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def vessel_tree(rng: SeededRandom, root: Point, angle: float, width: float) -> Iterator[Stroke]:
    """Grow a vessel that wanders, tapers and forks. `angle` is in radians, clockwise."""
    course = [root]
    for _ in range(3):
        angle += rng.between(-0.16, 0.16)
        step = rng.between(0.007, 0.015) + 1.1 * width
        x, y = course[-1]
        course.append((x + step * math.cos(angle), y + step * math.sin(angle)))
    yield course, width
    if width > 0.0027:
        fork = rng.pick((-1, 1)) * rng.between(0.3, 0.7)
        yield from vessel_tree(rng, course[-1], angle - 0.25 * fork, 0.76 * width)
        yield from vessel_tree(rng, course[-1], angle + fork, 0.52 * width)
