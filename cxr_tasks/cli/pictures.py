"""Pictures that a command saves."""

from pathlib import Path
from typing import TYPE_CHECKING

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files import private

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_JPEG_QUALITY = 95  # the default would add defects of its own


def save_image(image: "Image", target: Path) -> None:
    if (form := _FORMATS.get(target.suffix.lower())) is None:
        raise SetupError(f"Cannot write {target}: end its name in .png or .jpg.")
    with private.writing(target, binary=True) as file:
        image.save(file, form, quality=_JPEG_QUALITY)
