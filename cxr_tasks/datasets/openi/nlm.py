"""The US National Library of Medicine's own release: XML reports and PNG images."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from cxr_tasks.core import paths
from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Image, Study
from cxr_tasks.datasets.folders import Copy, find_copy
from cxr_tasks.datasets.openi.coding import labels_of
from cxr_tasks.datasets.openi.layouts import NLM_REPORT, layouts_in
from cxr_tasks.datasets.openi.views import with_views_from_pixels
from cxr_tasks.datasets.xml_files import read_xml
from cxr_tasks.files.archives import unpack
from cxr_tasks.images import VIEW_RULE_VERSION

logger = logging.getLogger(__name__)

ADDRESS = "https://openi.nlm.nih.gov/imgs/collections/"


@dataclass(frozen=True)
class Archive:
    stem: str
    suffix: str
    count: int
    max_bytes: int
    member: str  # a regular expression for the names of its files


REPORTS = Archive("NLMCXR_reports", ".xml", 3955, 2**28, NLM_REPORT)
IMAGES = Archive("NLMCXR_png", ".png", 7470, 2**33, r"CXR\d+_.+\.png")


def read(request: Request) -> Release:
    copy = find_copy("openi", ADDRESS)
    reports, images = (_folder(archive, copy, request) for archive in (REPORTS, IMAGES))
    files = [path for path in reports.iterdir() if re.fullmatch(NLM_REPORT, path.name.lower())]
    studies = [_study(path, images) for path in sorted(files, key=lambda path: int(path.stem))]
    name = f"openi-nlm.views{VIEW_RULE_VERSION}"
    return Release(name, reports, with_views_from_pixels(studies), REPORTS.count)


def _study(path: Path, images: Path) -> Study:
    root = read_xml(path, "eCitation", "an Open-i report")
    sections = {part.get("Label"): part.text or "" for part in root.iter("AbstractText")}
    image_ids = [parent.get("id", "") for parent in root.iter("parentImage")]
    return Study(
        id=f"CXR{path.stem}",
        images=tuple(Image(image_id, images / f"{image_id}.png") for image_id in image_ids),
        findings=sections.get("FINDINGS", ""),
        impression=sections.get("IMPRESSION", ""),
        indication=sections.get("INDICATION", ""),
        comparison=sections.get("COMPARISON", ""),
        labels=labels_of(code.text or "" for code in root.iterfind("MeSH/major")),
    )


def _folder(archive: Archive, copy: Copy, request: Request) -> Path:
    """Find the user's files, or else unpack their archive, or else our download."""
    if folder := copy.fullest(archive.member):
        return folder
    ours = paths.home() / "data" / "openi"
    if packed := copy.find(f"{archive.stem}.tgz", f"{archive.stem}.tar.gz"):
        # Named after the user's file, so that it never stands in for the download or another copy.
        folder = ours / f"{archive.stem}-{packed.stat().st_size}"
        unpack(packed, folder, suffix=archive.suffix, max_bytes=archive.max_bytes)
        return folder
    folder, packed = ours / archive.stem, ours / f"{archive.stem}.tgz"
    if not folder.is_dir() and not packed.is_file():
        _download(packed, copy, request)
    count = unpack(packed, folder, suffix=archive.suffix, max_bytes=archive.max_bytes)
    if count != archive.count:
        raise SetupError(
            f"{folder} holds {count:,} files, but NLM's {packed.name} has {archive.count:,}. "
            f"Delete the folder and {packed}, and run again."
        )
    return folder


def _download(target: Path, copy: Copy, request: Request) -> None:
    absence = copy.absence(f"copy of Open-i's {target.name}")
    problem = f"{absence} {layouts_in(copy)}".rstrip()
    failure = "A run will download it."
    if request.download:
        from cxr_tasks.files.download import DownloadError, download

        logger.info("%s Downloading it to %s.", problem, target.parent)
        try:
            return download(ADDRESS + target.name, target)
        except DownloadError as error:
            failure = str(error)
    raise SetupError(
        f"{problem} {failure}\n"
        f"To work offline, get {REPORTS.stem}.tgz and {IMAGES.stem}.tgz (1.4 GB) from {ADDRESS}, "
        "put them in a folder named openi, and set CXR_DATA to that folder's parent.\n"
        "To try things out with no data, use --tasks cxr_demo."
    )
