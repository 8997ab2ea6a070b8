"""The stored values of a DICOM image, whatever its compression.

Decoders of lossy data round differently, so each syntax has one, whatever else is installed. What
a compressed stream claims is compared with the header first, as a decoder believes the stream.
"""

import struct
from itertools import pairwise

import imagecodecs
import numpy as np
from pydicom import encaps, uid
from pydicom.dataset import Dataset
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import get_expected_length

from cxr_tasks.images import jpeg
from cxr_tasks.images.levels import Samples
from cxr_tasks.images.limits import UnusableError, check_frame_count
from cxr_tasks.images.sizes import Size

_JPEG_SYNTAXES = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes}
_JPEG_2000_START = b"\xff\x4f\xff\x51"


def read(dataset: Dataset) -> Samples:
    """Decode the one frame. Colour comes as RGB."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes:
        dataset.PixelData = _without_padding(dataset)
        return get_decoder(syntax).as_array(dataset)[0]
    if syntax in _JPEG_SYNTAXES:
        return _of_jpeg(_only_frame(dataset), dataset)
    if syntax in uid.JPEG2000TransferSyntaxes:
        return _of_jpeg_2000(_only_frame(dataset), dataset)
    if syntax == uid.RLELossless:
        return _of_rle(_only_frame(dataset), dataset)
    raise UnusableError(f"is stored as {syntax.name}, for which there is no decoder")


def _without_padding(dataset: Dataset) -> bytes:
    """Cut off padding. Any number of zeros is such, unless they could be further columns."""
    length = get_expected_length(dataset)
    excess = dataset.PixelData[length:]
    count = len(excess) // -(-dataset.BitsAllocated // 8)
    if count > _most_padding(dataset) and (any(excess) or count % dataset.Rows == 0):
        raise UnusableError(
            "holds more pixels than its header states: it is corrupt or multi-frame"
        )
    return bytes(dataset.PixelData[: length + length % 2])


def _most_padding(dataset: Dataset) -> int:
    """Allow one line of pixels. With more, the stated size would crop or shear the picture."""
    return int(min(dataset.Rows, dataset.Columns))


def _only_frame(dataset: Dataset) -> bytes:
    items = list(encaps.generate_fragments(dataset.PixelData))
    if not dataset.PixelData.startswith(b"".join(map(encaps.itemize_fragment, items))):
        raise UnusableError("is truncated: its pixel data is shorter than it states")
    first, *others = filter(None, items[1:])  # the first item is a table of offsets
    check_frame_count(1 + sum(fragment.startswith(first[:4]) for fragment in others))
    return b"".join([first, *others])


def _of_rle(stream: bytes, dataset: Dataset) -> Samples:
    starts = [start for start in struct.unpack_from("<15I", stream, 4) if start]
    most = dataset.Rows * dataset.Columns + _most_padding(dataset)
    for start, end in pairwise([*starts[: stream[0]], len(stream)]):
        try:  # pydicom would unpack any amount, and keep the beginning
            imagecodecs.packbits_decode(stream[start:end], out=most)
        except imagecodecs.PackbitsError:
            raise UnusableError("is corrupt: its RLE data does not fit its header") from None
    return _by_pydicom(stream, dataset, "pydicom")


def _of_jpeg(stream: bytes, dataset: Dataset) -> Samples:
    frame = jpeg.checked_frame(stream)
    _check_size(frame.size_px, frame.channels, dataset)
    if not frame.is_ordinary:
        samples = jpeg.rare_samples(stream, frame, convert_colour=frame.channels == 1)
        return _as_stored(samples, dataset.BitsStored, dataset)
    if dataset.BitsAllocated != 8:
        raise UnusableError("is corrupt: its header and its JPEG data state different depths")
    grey = jpeg.decode_ordinary(stream, frame, None).grey
    if frame.channels > 1:  # it is whole, but only pydicom knows what the header says of colour
        return _by_pydicom(stream, dataset, "pillow")
    return _as_stored(np.asarray(grey), dataset.BitsStored, dataset)


def _of_jpeg_2000(stream: bytes, dataset: Dataset) -> Samples:
    start = stream.find(_JPEG_2000_START)  # some writers wrap the stream in a JP2 file
    if start < 0:
        raise UnusableError("is corrupt: its pixel data is not JPEG 2000")
    right, bottom, left, top, channels, depth = struct.unpack_from(">8x4I16xHB", stream, start)
    _check_size((right - left, bottom - top), channels, dataset)
    bits = depth % 128 + 1  # it overrules BitsStored
    if bits > 16:
        raise UnusableError(f"is corrupt: its JPEG 2000 data has {bits} bits a sample")
    return _as_stored(imagecodecs.jpeg2k_decode(stream[start:]), bits, dataset)


def _check_size(size_px: Size, channels: int, dataset: Dataset) -> None:
    if (*size_px, channels) != (dataset.Columns, dataset.Rows, dataset.SamplesPerPixel):
        raise UnusableError("is corrupt: its header and its JPEG data state different sizes")


def _by_pydicom(stream: bytes, dataset: Dataset, plugin: str) -> Samples:
    dataset.PixelData = encaps.encapsulate([stream])  # so that it decodes just what was checked
    dataset.pop("ExtendedOffsetTable", None)
    decoder = get_decoder(dataset.file_meta.TransferSyntaxUID)
    return decoder.as_array(dataset, decoding_plugin=plugin)[0]


def _as_stored(samples: Samples, bits: int, dataset: Dataset) -> Samples:
    if dataset.PhotometricInterpretation.startswith(("YBR_FULL", "YBR_PARTIAL")):
        samples = np.atleast_3d(samples)[..., [0, 0, 0]]  # Y is the brightness
    # The header decides the sign, and bits above the stored ones may hold an overlay.
    count = 2**bits
    stored: Samples = samples.astype(np.int32) & (count - 1)
    if dataset.PixelRepresentation:
        stored[stored >= count // 2] -= count
    return stored
