"""The 590 test studies of R2Gen (Chen et al. 2020), from its own file or from ReXrank's."""

from collections.abc import Sequence
from pathlib import Path

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.core.signature import digest
from cxr_tasks.datasets.folders import Copy, find_copy
from cxr_tasks.datasets.openi.layouts import R2GEN, REXRANK, layouts_in
from cxr_tasks.datasets.openi.views import with_views_from_pixels
from cxr_tasks.files.tables import Row, index_by, read_json, read_table
from cxr_tasks.images import VIEW_RULE_VERSION

_R2GEN_ORIGIN = "https://github.com/cuhksz-nlp/R2Gen"
_REXRANK_ORIGIN = "https://github.com/rajpurkarlab/ReXrank"
_SIZES = {"train": 2069, "val": 296, "test": 590}
_TEST_DIGEST = "675750188cc2"  # of the test ids and their Findings


def read(request: Request) -> Release:
    """Read the test studies from either file, with no Indication and views from the pixels."""
    copy = find_copy("openi", _R2GEN_ORIGIN)
    if not copy.find_all(R2GEN) and (path := copy.find(REXRANK)):
        entries = [
            (study_id, row.text("section_findings"), row.value("image_path"))
            for study_id, row in _rexrank_rows(path).items()
        ]
    else:
        path = copy.require(R2GEN, note=layouts_in(copy))
        entries = _r2gen_entries(path)
    folder = _image_folder(copy, path, [study_id for study_id, _, _ in entries])
    studies = [
        Study(study_id, _images(names, folder, f"{path}, study {study_id}"), findings=findings)
        for study_id, findings, names in entries
    ]
    _check_unedited(studies, path)
    name = f"openi-r2gen.views{VIEW_RULE_VERSION}"
    return Release(name, path, with_views_from_pixels(_shuffled(studies)), _SIZES["test"])


def read_rexrank(request: Request) -> Release:
    """Read ReXrank's file: each study has the one image that it chose, and its Indication."""
    copy = find_copy("openi", _REXRANK_ORIGIN)
    path = copy.require(REXRANK, note=layouts_in(copy))
    rows = _rexrank_rows(path)
    folder = _image_folder(copy, path, list(rows))
    studies = []
    for study_id, row in rows.items():
        indication, _, comparison = row.text("context").partition("Comparison:")
        key_image = row.text("key_image_path")
        has_frontal = View.FRONTAL in str(row.value("frontal_lateral")).lower()
        view = View.FRONTAL if has_frontal else View.LATERAL
        studies.append(
            Study(
                id=study_id,
                images=(Image(key_image, folder / key_image, view),),
                findings=row.text("section_findings"),
                impression=row.text("section_impression"),
                indication=indication.strip().removeprefix("Indication:").strip(),
                comparison=comparison.strip(),
            )
        )
    _check_unedited(studies, path)
    return Release("openi-rexrank", path, _shuffled(studies), _SIZES["test"])


def _shuffled(studies: Sequence[Study]) -> list[Study]:
    """Shuffle by id. The files begin with their normal studies, all that --limit would see."""
    return sorted(studies, key=lambda study: digest(study.id))


def _rexrank_rows(path: Path) -> dict[str, Row]:
    images = ("image_path", "key_image_path", "frontal_lateral")
    table = read_table(path, ("id", "section_findings", "context", *images), ["section_impression"])
    return index_by(table, "id")


def _r2gen_entries(path: Path) -> list[tuple[str, str, object]]:
    splits = read_json(path)
    if not isinstance(splits, dict) or not all(isinstance(splits.get(s, []), list) for s in _SIZES):
        raise _edited(path, "it does not hold the lists train, val and test")
    sizes = {split: len(splits.get(split, [])) for split in _SIZES}
    if not sizes["test"] or any(sizes[split] > _SIZES[split] for split in _SIZES):
        found, published = (" / ".join(map(str, each.values())) for each in (sizes, _SIZES))
        raise _edited(path, f"its splits have {found} studies, not {published}")
    entries = []
    for number, item in enumerate(splits["test"], start=1):
        match item:
            case {"id": str(study_id), "report": str(findings), "image_path": names}:
                entries.append((study_id, findings, names))
            case _:
                raise _edited(path, f"test item {number} lacks its id, report or image_path")
    return entries


def _images(names: object, folder: Path, where: str) -> tuple[Image, ...]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise SetupError(f"{where}: image_path must be a list of file names.")
    return tuple(Image(name, folder / name) for name in names)


def _image_folder(copy: Copy, table: Path, study_ids: Sequence[str]) -> Path:
    """Find a folder beside the table, or else any. The check of the images names what it lacks."""
    folders = copy.holding(study_ids) or [table.parent / "images"]
    return min(folders, key=lambda folder: not folder.is_relative_to(table.parent))


def _check_unedited(studies: Sequence[Study], path: Path) -> None:
    """Refuse the edited files that circulate. A shorter one counts as a partial copy."""
    if len({study.id for study in studies}) < len(studies):
        raise _edited(path, "an id stands twice among its test studies")
    found = digest(sorted((study.id, study.findings) for study in studies))
    if len(studies) >= _SIZES["test"] and found != _TEST_DIGEST:
        raise _edited(path, "its test studies or their reports differ from the published ones")


def _edited(path: Path, sign: str) -> SetupError:
    return SetupError(
        f"{path} is not R2Gen's split of Open-i: {sign}. Get the original from {_R2GEN_ORIGIN}, "
        "or score your own split with cxr_findings_custom."
    )
