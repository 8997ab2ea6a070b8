"""Why an image file is refused, and the limits that are checked before memory is spent on it."""

from cxr_tasks.core.errors import SetupError
from cxr_tasks.images.sizes import Size

MAX_PIXELS = 80_000_000  # a 43 cm square detector with 50 micrometre pixels has 74 million
MAX_BYTES = 9 * MAX_PIXELS  # four 16-bit channels, uncompressed, and room to spare


class ImageError(SetupError):
    """An image that cannot be shown to a model. The message names the file and the cause."""


class UnusableError(Exception):
    """A decoder's cause for refusing its bytes, worded to follow the name of the file."""


def check_pixel_count(size: Size, channels: int = 1) -> None:
    width, height = size
    if width * height > MAX_PIXELS:
        raise UnusableError(
            f"has too many pixels: {width:,} x {height:,}, and the limit is {MAX_PIXELS:,}"
        )
    if width < 1 or height < 1 or not 1 <= channels <= 4:
        raise UnusableError(f"is corrupt: it states {width} x {height} x {channels} samples")


def check_byte_count(count: int) -> None:
    if count > MAX_BYTES:
        raise UnusableError(f"is too large for one radiograph: it holds over {MAX_BYTES:,} bytes")


def check_frame_count(count: int) -> None:
    if count > 1:
        raise UnusableError(f"is multi-frame ({count:,} frames); save the one to be read")
