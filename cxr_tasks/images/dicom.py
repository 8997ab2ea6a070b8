"""DICOM files to display levels. Imported on first use, for pydicom's sake."""

import io
import zlib

import numpy as np
from PIL import Image
from pydicom import filereader, uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.pixels.processing import apply_color_lut

from cxr_tasks.images import dicom_greyscale, dicom_samples, limits
from cxr_tasks.images.decoded import Decoded
from cxr_tasks.images.levels import Levels, luma, stretched
from cxr_tasks.images.limits import UnusableError

_MAX_READS = 200_000  # pydicom takes one to three for an element; a radiograph has some hundreds
_SYNTAX_BY_ENCODING: dict[object, uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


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
    _check_high_bit(dataset)
    grey = Image.fromarray(_display_levels(dataset))
    return Decoded(grey, grey.size)


def _read(content: bytes) -> Dataset:
    """Read the elements, with a transfer syntax even if the file has no meta header."""
    file = _CountedReads(content)
    filereader.read_preamble(file, force=True)
    meta = filereader.read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:  # pydicom has no limit
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        inflated = inflater.decompress(file.read(), limits.MAX_BYTES + 1)
        limits.check_byte_count(len(inflated))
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
    if "FloatPixelData" in dataset or "DoubleFloatPixelData" in dataset:
        raise UnusableError("has floating-point pixels; up to 16 bits are read")
    if not dataset.get("PixelData"):
        raise UnusableError("has no pixel data: it is truncated, or DICOM that is not an image")
    limits.check_pixel_count((dataset.Columns, dataset.Rows), dataset.SamplesPerPixel)
    limits.check_frame_count(int(dataset.get("NumberOfFrames") or 1))
    allocated, stored = dataset.BitsAllocated, dataset.BitsStored
    if allocated > 16:
        raise UnusableError(f"has {allocated}-bit pixels; up to 16 bits are read")
    if not 0 < stored <= allocated:
        raise UnusableError(f"is corrupt: it states {stored} bits stored in {allocated}")


def _check_high_bit(dataset: Dataset) -> None:
    """Refuse values above the stored bits, since the decoders keep only the lowest."""
    stored, high_bit = dataset.BitsStored, dataset.get("HighBit") or 0
    if stored <= high_bit < dataset.BitsAllocated:
        dataset.BitsStored = high_bit + 1
        samples = dicom_samples.read(dataset)
        dataset.BitsStored = stored
        if int(samples.min()) < -(2 ** (stored - 1)) or int(samples.max()) >= 2**stored:
            raise UnusableError(
                f"states {stored} bits stored with the high bit {high_bit}, which DICOM does not "
                f"allow, and its values do not fit in {stored} bits"
            )


def _display_levels(dataset: Dataset) -> Levels:
    samples = dicom_samples.read(dataset)
    photometric = dataset.PhotometricInterpretation
    if photometric in ("MONOCHROME1", "MONOCHROME2") and samples.ndim == 2:
        return dicom_greyscale.display_levels(samples, dataset)
    if photometric == "PALETTE COLOR" and samples.ndim == 2:
        if "RedPaletteColorLookupTableData" not in dataset:  # segments can expand without limit
            raise UnusableError("has a segmented palette, or none, and so is not read")
        colours = apply_color_lut(samples, dataset)
        is_deep = colours.itemsize > 1
    elif photometric.startswith(("RGB", "YBR")) and samples.shape[2:] == (3,):
        colours = samples
        is_deep = dataset.BitsStored > 8
    else:
        raise UnusableError(
            f"has the photometric interpretation {photometric} with {dataset.SamplesPerPixel} "
            "samples per pixel, which is not read"
        )
    return stretched(luma(colours)) if is_deep else luma(colours).astype(np.uint8)
