"""PNG files of every colour type and depth.

libpng decodes them. Pillow keeps only 8 bits of 16-bit colour, and leaves missing rows black.
"""

import logging
import struct
import zlib
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageChops

from cxr_tasks.images import decoding
from cxr_tasks.images.decoding import Decoded, Samples, UnusableError, luma, stretched

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")  # others may hold deflated bulk

# libpng warns of every interlaced file, and of other things that it then handles by itself.
logging.getLogger("imagecodecs").addFilter(lambda entry: "PNG warning" not in entry.getMessage())


def decode(content: bytes) -> Decoded:
    import imagecodecs

    chunks = list(_checked_chunks(content))
    bodies = {kind: chunk[8:-4] for kind, chunk in reversed(chunks)}
    decoding.check_pixel_count(struct.unpack_from(">II", bodies[b"IHDR"]))
    decoding.check_frame_count(int.from_bytes(bodies.get(b"acTL", b"")[:4]))
    bare = b"".join([SIGNATURE, *(chunk for kind, chunk in chunks if kind in _PIXEL_CHUNKS)])
    samples = imagecodecs.png_decode(bare)
    grey = _grey(samples)
    return Decoded(grey, grey.size, decoding.exif_orientation(bytes(bodies.get(b"eXIf", b""))))


def _checked_chunks(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each chunk's kind and bytes. Damage stops here: imagecodecs leaks at each error."""
    view = memoryview(content)
    start, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        end = start + 12 + int.from_bytes(view[start : start + 4])
        if end > len(content):
            raise UnusableError("is truncated: the PNG data stops before its end mark")
        kind, chunk = content[start + 4 : start + 8], view[start:end]
        if kind != b"IEND" and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            raise UnusableError("is corrupt: a PNG checksum does not match")
        yield kind, chunk
        start = end


def _grey(samples: Samples) -> Image.Image:
    if samples.itemsize == 1:
        image = Image.fromarray(samples)
        grey = image if image.mode == "L" else image.convert("L")
        return ImageChops.multiply(grey, image.getchannel("A")) if "A" in image.mode else grey
    samples = np.atleast_3d(samples)
    channels = samples.shape[2]
    brightness = luma(samples) if channels >= 3 else samples[..., 0]
    if channels in (1, 3):
        return Image.fromarray(stretched(brightness))
    alpha = samples[..., -1]
    grey = Image.fromarray(stretched(brightness, shown=alpha > 0))
    # A writer of 12-bit samples may mark "opaque" with 4,095, so the highest alpha is opaque.
    opacity = alpha.astype(np.uint32) * 255 // max(1, int(alpha.max()))
    return ImageChops.multiply(grey, Image.fromarray(opacity.astype(np.uint8)))
