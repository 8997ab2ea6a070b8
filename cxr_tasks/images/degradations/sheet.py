"""A contact sheet: one image under every defect and strength, and under the mixtures."""

import math
from itertools import product
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from cxr_tasks import images
from cxr_tasks.images.degradations import DEFECTS, MIXTURES, STRENGTHS, Recipe
from cxr_tasks.images.degradations.planes import GRID_SIDE, with_long_side

_COLUMNS = 2 * len(STRENGTHS)
# On a frontal image the detail holds lung, ribs and the heart's border: both dark and bright.
_DETAIL_CENTRE = (0.38, 0.52)
_DETAIL_SIDE = 0.16  # of the long side
_INSET_SIDE = 0.48  # of a tile's short side
_WHITE, _GREY, _GROUND = 255, 190, 40


def contact_sheet(path: Path, image_id: str, tile_side: int) -> Image.Image:
    """Draw the sheet, in tiles with a long side of `tile_side` and a magnified detail."""
    clean = images.load(path, max(GRID_SIDE, tile_side))
    entries = [(Recipe(()), "inset: a magnified detail")]
    entries += [(Recipe.named(name), "mixture") for name in MIXTURES]
    for (kind, defect), strength in product(DEFECTS.items(), STRENGTHS):
        note = defect.wording.format(defect.amount(strength))
        entries.append((Recipe(((kind, strength),)), note))
    tile_px = with_long_side(clean.size, tile_side)
    gap = max(2, tile_side // 50)
    font_px = max(9, tile_side // 18)
    font = ImageFont.load_default(font_px)
    caption_px = round(2.6 * font_px)
    # A narrow image still gets room for its caption.
    step_x, step_y = max(tile_px[0], 13 * font_px) + gap, caption_px + tile_px[1] + gap
    rows = math.ceil(len(entries) / _COLUMNS)
    sheet = Image.new("L", (_COLUMNS * step_x + gap, rows * step_y + gap), _GROUND)
    pen = ImageDraw.Draw(sheet)
    for place, (recipe, note) in enumerate(entries):
        left, top = gap + place % _COLUMNS * step_x, gap + place // _COLUMNS * step_y
        pen.text((left, top), recipe.name or "clean", _WHITE, font)
        pen.text((left, top + 1.2 * font_px), note, _GREY, font)
        is_geometric = any(DEFECTS[kind].move for kind, _ in recipe.steps)
        degraded = recipe.applied(clean, image_id)
        sheet.paste(_tile(degraded, tile_px, inset=not is_geometric), (left, top + caption_px))
    return sheet


def _tile(grey: Image.Image, tile_px: tuple[int, int], *, inset: bool) -> Image.Image:
    tile = grey.resize(tile_px, Image.Resampling.BICUBIC)
    side = round(_INSET_SIDE * min(tile_px))
    if inset and side > 2:
        reach = min(_DETAIL_SIDE * max(grey.size), min(grey.size) / 2) / 2
        x, y = (share * length for share, length in zip(_DETAIL_CENTRE, grey.size, strict=True))
        region = (x - reach, y - reach, x + reach, y + reach)
        detail = grey.resize((side, side), Image.Resampling.BICUBIC, region)
        ImageDraw.Draw(detail).rectangle((0, 0, side - 1, side - 1), outline=_WHITE)
        tile.paste(detail, (tile.width - side, tile.height - side))
    return tile
