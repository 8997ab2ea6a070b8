import hashlib
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import View
from cxr_tasks.datasets.demo import phantoms
from cxr_tasks.datasets.demo.cases import CASES, Kind, Size
from cxr_tasks.datasets.demo.frontal import draw_frontal
from cxr_tasks.datasets.demo.lateral import draw_lateral
from cxr_tasks.datasets.demo.phantoms import write_report
from cxr_tasks.text.labels import FINDINGS

LESIONS = [
    pytest.param(case, lesion, id=f"{case.id}-{lesion.kind.name.lower()}")
    for case in CASES
    for lesion in case.lesions
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("demo") / "new folder"


@pytest.fixture(scope="module")
def studies(folder):
    return phantoms.studies(folder)


def pixels(picture):
    return np.asarray(picture, dtype=int)


def positives(study):
    return [finding for finding in study.grounded if finding.label]


def area(finding):
    return sum((box.x1 - box.x0) * (box.y1 - box.y0) for box in finding.boxes)


def test_texts_and_boxes_change_only_with_the_version(studies):
    facts = [
        (
            (it.id, it.patient, it.prior and it.prior.id, [image.id for image in it.images]),
            (it.indication, it.technique, it.comparison, it.findings, it.impression),
            [(f.label, [(b.x0, b.y0, b.x1, b.y1) for b in f.boxes]) for f in it.grounded],
        )
        for it in studies
    ]
    digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
    assert (phantoms.VERSION, digest) == (1, "ce462fa6be937746")


def test_the_set_is_as_documented(studies):
    assert len({study.id for study in studies}) == 26
    assert Counter(Counter(study.patient for study in studies).values()) == {1: 12, 2: 7}
    assert sum(study.first(View.LATERAL) is not None for study in studies) == 20
    assert sum(not positives(study) for study in studies) == 5
    labels = {finding.label for study in studies for finding in positives(study)}
    assert len(labels) == 9
    assert labels <= set(FINDINGS)
    assert [[finding.label for finding in positives(study)] for study in studies[:4]] == [
        ["Pleural Effusion"],
        [],
        ["Support Devices", "Cardiomegaly"],
        ["Pneumothorax"],
    ]


def test_reports_are_their_grounded_sentences(studies):
    assert len({study.findings for study in studies}) == len(studies)
    for study in studies:
        assert re.split(r"(?<=\.) ", study.findings) == [it.text for it in study.grounded]
        assert all(bool(it.boxes) == bool(it.label) for it in study.grounded)
        assert ("lateral" in study.technique) == (study.first(View.LATERAL) is not None)
        for box in (box for finding in study.grounded for box in finding.boxes):
            assert 0 <= box.x0 < box.x1 <= 1
            assert 0 <= box.y0 < box.y1 <= 1


def test_the_indication_does_not_depend_on_the_findings(studies):
    for case, study in zip(CASES, studies, strict=True):
        assert write_report(replace(case, lesions=()), (), None).indication == study.indication


def test_comparisons_are_true(studies):
    for study in studies:
        if study.prior is None:
            assert study.comparison == "None."
            assert "creased" not in study.findings + study.impression
            continue
        assert study.prior in studies
        assert study.prior.patient == study.patient
        (now, *_), (before,) = positives(study), positives(study.prior)
        growth = round(area(now) / area(before) - 1, 1)
        change = "increased" if growth > 0.1 else "decreased" if growth < -0.1 else "unchanged"
        trend = {"increased": "worsened", "decreased": "improved", "unchanged": "stable"}[change]
        assert study.progression == {now.label: trend}
        assert now.label == before.label
        assert change in now.text
        assert change in study.impression


@pytest.mark.parametrize(("case", "lesion"), LESIONS)
def test_a_lesion_changes_the_pixels_in_its_boxes_and_no_others(studies, case, lesion):
    study = studies[CASES.index(case)]
    finding = positives(study)[case.lesions.index(lesion)]
    without = replace(case, lesions=tuple(it for it in case.lesions if it != lesion))
    change = pixels(Image.open(study.first(View.FRONTAL).path)) - pixels(draw_frontal(without))
    height, width = change.shape
    outside = change.copy()
    for box in finding.boxes:
        rows = slice(round(box.y0 * height), round(box.y1 * height))
        columns = slice(round(box.x0 * width), round(box.x1 * width))
        outside[rows, columns] = 0
        assert (abs(change[rows, columns]) > 15).sum() > 100
        ys, xs = np.nonzero(abs(change[rows, columns]) > 3)
        assert (np.ptp(ys) + 1) * (np.ptp(xs) + 1) > 0.5 * change[rows, columns].size
    assert abs(outside).max() <= 3
    if lesion.kind is not Kind.FRACTURE:
        assert (change.sum() < 0) == (lesion.kind is Kind.PNEUMOTHORAX)  # only air is darker

    if side := re.search("left|right", finding.text):
        centre = np.average(np.arange(width), weights=abs(change).sum(axis=0)) / width
        assert side[0] == ("right" if centre < 0.5 else "left")


@pytest.mark.parametrize("kind", [Kind.EFFUSION, Kind.CONSOLIDATION, Kind.CARDIOMEGALY])
def test_the_lateral_shows_the_lesion_too(kind):
    case = next(it for it in CASES if it.lesion(kind) and it.lesion(kind).size is Size.LARGE)
    diseased = draw_lateral(replace(case, lesions=(case.lesion(kind),)))
    assert (pixels(diseased) - pixels(draw_lateral(replace(case, lesions=()))) > 15).sum() > 1000


def test_every_picture_says_that_it_is_synthetic(studies):
    sizes, labels = set(), []
    for image in (image for study in studies for image in study.images):
        with Image.open(image.path) as picture:
            assert picture.mode == "L"
            assert picture.info["Comment"].startswith("SYNTHETIC")
            sizes.add(picture.size)
            labels.append(pixels(picture.crop((8, 8, 104, 28))) > 200)
    assert sizes == {(512, 512), (512, 448), (464, 512)}
    assert np.all(labels, axis=0).sum() > 100


def test_parallel_jobs_draw_only_what_is_missing_and_only_once(studies, folder, monkeypatch):
    lost = studies[2].images[0].path
    before = lost.read_bytes()
    lost.unlink()
    drawn = []
    monkeypatch.setattr(phantoms, "draw_frontal", lambda it: drawn.append(it) or draw_frontal(it))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(phantoms.studies, [folder] * 3)) == [studies] * 3
    assert drawn == [CASES[2]]
    assert lost.read_bytes() == before
    assert not list(folder.glob("*.part"))


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match=r"Cannot write .*file.*CXR_HOME"):
        phantoms.studies(tmp_path / "file" / "demo")
