"""Draw one image under every degradation and strength."""

import argparse
from pathlib import Path

from cxr_tasks.cli.pictures import save_image
from cxr_tasks.core.errors import SetupError

EXAMPLES = """
  cxr-tasks sheet --output sheet.png
  cxr-tasks sheet chest.dcm --output sheet.png --tile 512"""

_SMALLEST_TILE, _LARGEST_TILE = 64, 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "image",
        nargs="?",
        type=Path,
        metavar="IMAGE",
        help="a PNG, JPEG or DICOM file (default: a demo phantom)",
    )
    parser.add_argument(
        "--output", type=Path, required=True, metavar="FILE", help="the sheet, as .png or .jpg"
    )
    parser.add_argument(
        "--tile", type=int, default=384, metavar="PIXELS", help="a tile's long side (default: 384)"
    )
    parser.add_argument(
        "--id", help="the image id, which seeds noise and directions (default: the file's stem)"
    )


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.images.degradations.sheet import contact_sheet

    if not _SMALLEST_TILE <= arguments.tile <= _LARGEST_TILE:
        raise SetupError(f"--tile must be from {_SMALLEST_TILE} to {_LARGEST_TILE}.")
    path, image_id = (arguments.image, arguments.image.stem) if arguments.image else _phantom()
    if path.exists() and arguments.output.exists() and arguments.output.samefile(path):
        raise SetupError(f"The sheet would overwrite {path}. Give --output another name.")
    save_image(contact_sheet(path, arguments.id or image_id, arguments.tile), arguments.output)
    print(f"Saved: {arguments.output}")
    return 0


def _phantom() -> tuple[Path, str]:
    from cxr_tasks.core.dataset import Request
    from cxr_tasks.datasets import demo

    image = demo.read(Request()).studies[1].images[0]  # a normal chest
    return image.path, image.id
