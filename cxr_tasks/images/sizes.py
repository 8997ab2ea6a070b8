"""The size at which an image is shown."""

Size = tuple[int, int]  # width, height


def bounded_size(size: Size, max_side: int | None) -> Size:
    """Shrink `size`, if need be, so that its long side is at most `max_side`.

    The short side is rounded to the nearest pixel, halves up, and is at least 1.
    """
    width, height = size
    long_side = max(width, height)
    if max_side is None or long_side <= max_side:
        return width, height
    width, height = (max(1, (2 * side * max_side + long_side) // (2 * long_side)) for side in size)
    return width, height
