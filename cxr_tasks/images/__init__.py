"""Image files to 8-bit display pixels: at once, lazily, or only as a check."""

from cxr_tasks.images.display import VERSION, load
from cxr_tasks.images.inspection import ImageInfo, inspect_all
from cxr_tasks.images.lazy import LazyImage
from cxr_tasks.images.limits import ImageError
from cxr_tasks.images.rendering import Rendering
from cxr_tasks.images.sizes import bounded_size
from cxr_tasks.images.view import VIEW_RULE_VERSION, view_from_pixels

__all__ = [
    "VERSION",
    "VIEW_RULE_VERSION",
    "ImageError",
    "ImageInfo",
    "LazyImage",
    "Rendering",
    "bounded_size",
    "inspect_all",
    "load",
    "view_from_pixels",
]
