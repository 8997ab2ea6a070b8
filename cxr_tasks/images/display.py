"""The one way from an image file to display pixels."""

import stat
from pathlib import Path

from PIL import Image

from cxr_tasks.core.errors import SetupError
from cxr_tasks.images import jpeg, png
from cxr_tasks.images.decoded import Decoded
from cxr_tasks.images.limits import ImageError, UnusableError, check_byte_count

VERSION: int = 1  # raise it whenever the display pixels of any file change

_DICOM_MARK_AT = 128
# Without a preamble, a DICOM file opens with its mark or with an element of group 2 or 8.
_BARE_DICOM_STARTS = (b"DICM", b"\x02\x00", b"\x08\x00", b"\x00\x08")
_NOT_READ = {
    (b"version https://git-lfs",): "is a Git LFS pointer, not the image. Run: git lfs pull",
    (b"II*\0", b"MM\0*"): "is a TIFF file, which is not read. Save it as PNG",
}


def load(path: Path, max_side: int | None = None) -> Image.Image:
    """Read a PNG, JPEG or DICOM file as upright 8-bit display pixels (mode "L").

    The image is shrunk to `bounded_size(its size, max_side)`. Raises `ImageError`.
    """
    return decode(path, max_side).upright(max_side)


def decode(path: Path, max_side: int | None) -> Decoded:
    """Take every step of `load` that can fail."""
    if max_side is not None and max_side < 1:  # which must not be blamed on the file
        raise ValueError(f"max_side must be at least 1, not {max_side}")
    try:
        return _decode_by_content(_read(Path(path)), max_side)
    except UnusableError as cause:
        raise ImageError(f"{path} {cause}") from None
    # These two are not the file's fault, so cxr_skip_bad_images must not drop it for them.
    except MemoryError:
        raise SetupError(f"There is too little memory to decode {path}.") from None
    except ImportError as error:
        raise SetupError(f"Cannot decode {path}: {error}. Install cxr-tasks again.") from None
    except Exception as error:  # on damaged data the decoders raise errors of every type
        detail = " ".join(str(error).split()) or type(error).__name__
        raise ImageError(f"{path} is truncated or corrupt ({detail})") from error


def _read(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnusableError("is a folder" if path.is_dir() else "is not an ordinary file")
        check_byte_count(status.st_size)
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        is_link = path.is_symlink()
        raise UnusableError("is a link to a missing file" if is_link else "is missing") from None
    except OSError as error:
        raise UnusableError(f"cannot be read ({error.strerror})") from None


def _decode_by_content(content: bytes, max_side: int | None) -> Decoded:
    if content.startswith(b"DICM", _DICOM_MARK_AT):  # first, as a preamble may hold anything
        return _decode_dicom(content)
    if content.startswith(png.SIGNATURE):
        return png.decode(content)
    if content.startswith(jpeg.SIGNATURE):
        return jpeg.decode(content, max_side)
    if content.startswith(_BARE_DICOM_STARTS):
        return _decode_dicom(content.removeprefix(b"DICM"))
    for starts, cause in _NOT_READ.items():
        if content.startswith(starts):
            raise UnusableError(cause)
    raise UnusableError("is not an image in PNG, JPEG or DICOM format" if content else "is empty")


def _decode_dicom(content: bytes) -> Decoded:
    from cxr_tasks.images import dicom

    return dicom.decode(content)
