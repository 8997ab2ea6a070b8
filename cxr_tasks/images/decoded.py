"""What the decoders of all formats hand over, and the steps that they share."""

from dataclasses import dataclass

from PIL import ExifTags, Image

from cxr_tasks.images.sizes import Size, bounded_size

_TURN_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TURNS_THAT_SWAP_SIDES = {_TURN_BY_ORIENTATION[orientation] for orientation in (5, 6, 7, 8)}


@dataclass(frozen=True, slots=True)
class Decoded:
    """Grey display levels, not yet bounded or turned upright."""

    grey: Image.Image
    stored_size_px: Size
    turn: Image.Transpose | None = None
    # Where the image lies in `grey`, if the decoder has already reduced it.
    box_px: tuple[float, float, float, float] | None = None

    @property
    def upright_size_px(self) -> Size:
        width, height = self.stored_size_px
        return (height, width) if self.turn in _TURNS_THAT_SWAP_SIDES else (width, height)

    def upright(self, max_side: int | None) -> Image.Image:
        """Shrink the image to `max_side`, and turn it upright."""
        size = bounded_size(self.stored_size_px, max_side)
        image = self.grey.resize(size, Image.Resampling.BICUBIC, self.box_px)
        # Metadata would be applied again downstream, and would travel to an API with the pixels.
        image.info = {}
        return image if self.turn is None else image.transpose(self.turn)


def exif_turn(content: bytes) -> Image.Transpose | None:
    """Find the turn that the EXIF orientation asks for. As in viewers, bad EXIF asks for none."""
    exif = Image.Exif()
    try:
        exif.load(content)
        return _TURN_BY_ORIENTATION.get(exif.get(ExifTags.Base.Orientation, 1))
    except Exception:  # Pillow's EXIF parser has no error type of its own
        return None
