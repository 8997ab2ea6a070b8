"""The XML files of the sets that have one for each study."""

from pathlib import Path
from xml.etree import ElementTree

from cxr_tasks.core.errors import SetupError


def read_xml(path: Path, tag: str, what: str, *, only_ascii: bool = False) -> ElementTree.Element:
    """The root, which must be `tag`. With `only_ascii`, the file may be in any encoding."""
    try:
        content = path.read_bytes()
        try:
            root = ElementTree.fromstring(content)
        except (ElementTree.ParseError, ValueError, LookupError):
            if not only_ascii:
                raise
            root = ElementTree.fromstring(content.decode("ascii", errors="ignore"))
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        raise SetupError(f"Cannot read {path} ({error}). Unpack it again.") from None
    if root.tag != tag:
        raise SetupError(f"{path} is not {what}. Move it out of that folder.")
    return root
