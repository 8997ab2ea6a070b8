"""DICOM files to display levels. Imported on first use, for pydicom's sake.

Decoders of lossy data round differently, so each syntax has one, whatever else is installed. What
a compressed stream claims is compared with the header first, as a decoder believes the stream.
"""

import io
import struct
import zlib
from itertools import pairwise

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import encaps, filereader, uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import get_expected_length

from cxr_tasks.images import decoding, dicom_greyscale, jpeg
from cxr_tasks.images.decoding import Decoded, Levels, Samples, Size, UnusableError, luma, stretched

_MAX_READS = 200_000  # pydicom takes one to three for an element; a radiograph has some hundreds
_SYNTAX_BY_ENCODING: dict[object, uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_JPEG_SYNTAXES = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes}
_JPEG_2000_START = b"\xff\x4f\xff\x51"


class _CountedReads(io.BytesIO):
    """Stops pydicom in a file that was left full of zeros, of which every eight are an element."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > _MAX_READS:
            raise UnusableError("is corrupt: it holds far more DICOM elements than a radiograph")
        return super().read(size)


def decode(content: bytes) -> Decoded:
    dataset = _read(content)
    _check_header(dataset)
    grey = Image.fromarray(_display_levels(_samples(dataset), dataset))
    return Decoded(grey, grey.size)


def _read(content: bytes) -> Dataset:
    """Read the elements, with a transfer syntax even if the file has no meta header."""
    file = _CountedReads(content)
    filereader.read_preamble(file, force=True)
    meta = filereader.read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:  # pydicom has no limit
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        inflated = inflater.decompress(file.read(), decoding.MAX_BYTES + 1)
        decoding.check_byte_count(len(inflated))
        if not inflater.eof:
            raise UnusableError("is truncated: its deflated data has no end")
        dataset = filereader.read_dataset(_CountedReads(inflated), False, True)
        dataset.file_meta = FileMetaDataset(meta)
        return dataset
    dataset = filereader.dcmread(_CountedReads(content), force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_BY_ENCODING[dataset.original_encoding]
    return dataset


def _check_header(dataset: Dataset) -> None:
    if not dataset.get("PixelData"):
        raise UnusableError("has no pixel data: it is truncated, no image, or in floating point")
    decoding.check_pixel_count((dataset.Columns, dataset.Rows), dataset.SamplesPerPixel)
    decoding.check_frame_count(int(dataset.get("NumberOfFrames") or 1))
    allocated, stored = dataset.BitsAllocated, dataset.BitsStored
    if not 0 < stored <= allocated <= 16:
        raise UnusableError(f"states {stored} bits stored in {allocated}; up to 16 bits are read")
    # Refuse values above the stored bits, since the decoders keep only the lowest.
    high_bit = dataset.get("HighBit") or 0
    if stored <= high_bit < allocated:
        dataset.BitsStored = high_bit + 1
        samples = _samples(dataset)
        dataset.BitsStored = stored
        if int(samples.min()) < -(2 ** (stored - 1)) or int(samples.max()) >= 2**stored:
            raise UnusableError(
                f"states {stored} bits stored with the high bit {high_bit}, which DICOM does not "
                f"allow, and its values do not fit in {stored} bits"
            )


def _display_levels(samples: Samples, dataset: Dataset) -> Levels:
    photometric = dataset.PhotometricInterpretation
    if photometric in ("MONOCHROME1", "MONOCHROME2") and samples.ndim == 2:
        return dicom_greyscale.display_levels(samples, dataset)
    if photometric == "PALETTE COLOR" and samples.ndim == 2:
        if "RedPaletteColorLookupTableData" not in dataset:  # segments can expand without limit
            raise UnusableError("has a segmented palette, or none, and so is not read")
        colours = apply_color_lut(samples, dataset)
        is_deep = colours.itemsize > 1
    elif photometric.startswith(("RGB", "YBR")) and samples.shape[2:] == (3,):
        colours, is_deep = samples, dataset.BitsStored > 8
    else:
        raise UnusableError(
            f"has the photometric interpretation {photometric} with {dataset.SamplesPerPixel} "
            "samples per pixel, which is not read"
        )
    return stretched(luma(colours)) if is_deep else luma(colours).astype(np.uint8)


def _samples(dataset: Dataset) -> Samples:
    """Decode the stored values of the one frame. Colour comes as RGB."""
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
        raise UnusableError("is corrupt or multi-frame: more pixels than its header states")
    return bytes(dataset.PixelData[: length + length % 2])


def _most_padding(dataset: Dataset) -> int:
    """Allow one line of pixels. With more, the stated size would crop or shear the picture."""
    return int(min(dataset.Rows, dataset.Columns))


def _only_frame(dataset: Dataset) -> bytes:
    items = list(encaps.generate_fragments(dataset.PixelData))
    if not dataset.PixelData.startswith(b"".join(map(encaps.itemize_fragment, items))):
        raise UnusableError("is truncated: its pixel data is shorter than it states")
    first, *others = filter(None, items[1:])  # the first item is a table of offsets
    decoding.check_frame_count(1 + sum(fragment.startswith(first[:4]) for fragment in others))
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
