"""The XML files of the sets that have one for each study."""

from pathlib import Path
from xml.etree import ElementTree

from cxr_tasks.core.errors import SetupError


def read_xml(path: Path, tag: str, what: str, encoding: str | None = None) -> ElementTree.Element:
    """Return the root, which must be `tag`. An `encoding` replaces the one that is declared."""
    try:
        root = ElementTree.parse(path, ElementTree.XMLParser(encoding=encoding)).getroot()
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        raise SetupError(f"Cannot read {path} ({error}). Unpack it again.") from None
    if root.tag != tag:
        raise SetupError(f"{path} is not {what}. Move it out of that folder.")
    return root
