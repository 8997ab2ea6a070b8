"""The user's own studies: a table with one row for each."""

import logging
import os
import re
from dataclasses import replace

from cxr_tasks.core.dataset import Dataset, Release, Request
from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.core.signature import digest
from cxr_tasks.core.vocabulary import NAMES
from cxr_tasks.datasets import cells, manifest_labels
from cxr_tasks.files import spellings
from cxr_tasks.files.tables import Row, Table, index_by, read_own_table, unread_columns

logger = logging.getLogger(__name__)

_REQUIRED = ("id", "image")
_ANSWERS = ("findings", "impression", *manifest_labels.COLUMNS)
_CONTEXT = ("lateral", "indication", "technique", "comparison")
_PRIOR = ("prior_id", "prior", "prior_report")
_OPTIONAL = ("patient", "view", "sex", "age", *_ANSWERS, *_CONTEXT, *_PRIOR)
_ALIASES = {
    "id": ("study_id",),
    "image": ("frontal", "image_path"),
    "findings": ("reference",),
    "patient": ("patient_id", "subject_id"),
    "prior": ("prior_image",),
    **manifest_labels.ALIASES,
}
_FRONTAL = {"frontal", "pa", "ap", "posteroanterior", "anteroposterior"}
_LATERAL = {"lateral", "lat", "ll", "rl"}


def read(request: Request) -> Release:
    """Read the studies of the table that the option `cxr_manifest` names."""
    if request.manifest is None:
        raise SetupError(
            "This task reads your own studies. Name a CSV or JSON Lines file with the columns "
            "id, image and, for reports, findings: --metadata cxr_manifest=studies.csv"
        )
    table = read_own_table(request.manifest, _REQUIRED, _OPTIONAL, _ALIASES)
    _check_columns(table)
    rows = index_by(table, "id")
    labels = manifest_labels.labels_of(table)
    studies = {
        study_id: replace(_study(study_id, row, table), labels=its_labels)
        for (study_id, row), its_labels in zip(rows.items(), labels, strict=True)
    }
    with_priors = [_with_prior(studies[name], row, studies, table) for name, row in rows.items()]
    inputs = digest(sorted(map(_inputs, with_priors)))
    return Release(f"custom@{inputs}", table.path, with_priors)


def _inputs(study: Study) -> list[str]:
    """List what a model may be shown, which the signature's hash of references does not cover."""
    prior = study.prior or Study("")
    files = [f"{image.view} {image.path.name}" for image in (*study.images, *prior.images)]
    texts = (study.indication, study.technique, study.comparison, prior.findings, prior.impression)
    return [study.id, *files, *(" ".join(text.split()) for text in texts)]


def _check_columns(table: Table) -> None:
    if unread := unread_columns(table, [name for name in _OPTIONAL if name not in NAMES]):
        logger.warning("%s: %s", table.path, unread)
    for column, reader in (("sex", cells.sex), ("age", cells.age_years)):
        given = (row for row in table.rows if _code(row, column))
        if odd := [row.place for row in given if reader(row.text(column)) in ("", None)]:
            logger.warning("%s: %r is taken as unknown on %s.", table.path, column, some_of(odd))


def _code(row: Row, column: str) -> str:
    return spellings.code(row.text(column))


def _study(study_id: str, row: Row, table: Table) -> Study:
    if _code(row, "lateral") and _code(row, "lateral") == _code(row, "image"):
        raise SetupError(f"{row.where}: the lateral is the image itself. Leave it empty.")
    grounded = manifest_labels.grounded_of(row)
    return Study(
        id=study_id,
        images=(
            *_images(row, "image", table, *_view(row)),
            *_images(row, "lateral", table, View.LATERAL),
        ),
        patient=spellings.code(row.read("patient", spellings.whole_id)) or None,
        findings=cells.text(row, "findings") or " ".join(each.text for each in grounded).strip(),
        indication=cells.text(row, "indication"),
        impression=cells.text(row, "impression"),
        technique=cells.text(row, "technique"),
        comparison=cells.text(row, "comparison"),
        grounded=grounded,
        progression=manifest_labels.progression_of(row),
        sex=cells.sex(row.text("sex")),
        age_years=cells.age_years(row.text("age")),
    )


def _view(row: Row) -> tuple[View, str]:
    """Read the view and the projection from a cell such as `LL` or `AP portable`."""
    cell = _code(row, "view")
    words = set(re.findall(r"[a-z]+", cell.lower().replace("o-", "o")))
    if cell and bool(words & _FRONTAL) == bool(words & _LATERAL):
        raise SetupError(f"{row.where}: the view {cell[:20]!r} is unknown. Use frontal or lateral.")
    projection = "".join(map(cells.projection, sorted(words)))
    return View.LATERAL if words & _LATERAL else View.FRONTAL, cells.projection(projection)


def _images(
    row: Row, column: str, table: Table, view: View, projection: str = ""
) -> tuple[Image, ...]:
    name = _code(row, column).replace("\\", "/")
    # Path.expanduser would raise for a name such as ~$x.png.
    path = table.path.parent / os.path.expanduser(name)  # noqa: PTH111
    return (Image(name, path, view, projection),) if name else ()


def _with_prior(study: Study, row: Row, studies: dict[str, Study], table: Table) -> Study:
    images, report = _images(row, "prior", table, View.FRONTAL), cells.text(row, "prior_report")
    prior = Study(f"{study.id}-prior", images, study.patient, report) if images else None
    if prior_id := _code(row, "prior_id"):
        if images or report:
            raise SetupError(f"{row.where}: give prior_id, or prior and prior_report, not both.")
        # A spreadsheet or pandas makes floats of whole numbers in a column that has gaps.
        prior = studies.get(prior_id) or studies.get(prior_id.removesuffix(".0"))
        if prior is None or prior is study:
            raise SetupError(f"{row.where}: prior_id must be the id of another row, or empty.")
        if prior.patient != study.patient:
            raise SetupError(f"{row.where}: the row that prior_id names has another patient.")
    if prior and {image.path for image in prior.images} & {image.path for image in study.images}:
        raise SetupError(f"{row.where}: the prior image is the current one. Name an earlier one.")
    if prior is None and (study.progression or report):
        raise SetupError(
            f"{row.where}: a prior_report or a progression needs the earlier image. Give it in "
            "the column prior."
        )
    return replace(study, prior=prior)


DATASETS = [Dataset("custom", read, "Your manifest", "Yours")]
