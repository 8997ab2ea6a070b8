"""What can be wrong with an image file."""

from cxr_tasks.core.errors import SetupError


class ImageError(SetupError):
    """An image that cannot be shown to a model. The message names the file and the cause."""


class UnusableError(Exception):
    """A decoder's cause for refusing its bytes, worded to follow the name of the file."""
