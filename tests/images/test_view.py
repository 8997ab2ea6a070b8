"""Frontal or lateral, from the pixels."""

import hashlib
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from cxr_tasks.core.records import View
from cxr_tasks.images import VIEW_RULE_VERSION, ImageError, view_from_pixels
from cxr_tasks.images.view import WEIGHTS, direction_counts, frontal_score
from support.paths import ROOT

BENCHMARK = ROOT / "benchmarks/view_agreement.py"


def sketch(body, *lungs):
    image = Image.new("L", (200, 200), 10)
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle(body, 50, fill=200)
    for lung in lungs:
        draw.ellipse(lung, fill=60)
    return image.filter(ImageFilter.GaussianBlur(9))


SKETCHES = {
    View.FRONTAL: sketch((5, 5, 195, 260), (28, 25, 88, 160), (112, 25, 172, 160)),
    View.LATERAL: sketch((35, -20, 170, 260), (55, 45, 150, 165)),
}


@pytest.fixture(scope="module")
def benchmark():
    return SimpleNamespace(**runpy.run_path(str(BENCHMARK)))


@pytest.fixture(scope="module")
def parts(benchmark, shared):
    return benchmark.openi_parts(shared / "data")


@pytest.mark.parametrize("size", [(512, 624), (512, 420), (64, 64), (1100, 1500)])
@pytest.mark.parametrize("view", SKETCHES)
def test_two_lungs_are_frontal_and_one_is_lateral(tmp_path, view, size):
    SKETCHES[view].resize(size).convert("RGB").save(tmp_path / "scan.png")
    assert view_from_pixels(tmp_path / "scan.png") is view


@pytest.mark.parametrize("size", [(1, 1), (513, 624)])
def test_a_blank_image_is_not_frontal(tmp_path, size):
    Image.new("L", size, 131).save(tmp_path / "blank.png")
    assert view_from_pixels(tmp_path / "blank.png") is View.LATERAL


def test_an_unreadable_image_has_no_view(tmp_path):
    with pytest.raises(ImageError, match="is missing"):
        view_from_pixels(tmp_path / "absent.png")


def test_counts_of_an_image_that_brightens_downwards():
    counts = direction_counts(Image.linear_gradient("L"))
    assert [np.unique(table).tolist() for table in counts] == [[0], [0], [32], [0]]


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 3), st.integers(1, 3))
def test_mirroring_stretching_and_brightening_change_nothing(width, height, across, down):
    pixels = np.random.default_rng([width, height]).integers(0, 200, (height, width), np.uint8)
    changed = pixels.repeat(across, axis=1).repeat(down, axis=0) + 55
    assert np.array_equal(
        direction_counts(ImageOps.mirror(Image.fromarray(changed))),
        direction_counts(Image.fromarray(pixels)),
    )


def test_the_rule_changes_only_with_its_version():
    pattern = np.frombuffer(hashlib.shake_128(b"view").digest(61 * 47), np.uint8).reshape(61, 47)
    weights = hashlib.sha256(repr(WEIGHTS).encode()).hexdigest()[:8]
    assert (VIEW_RULE_VERSION, weights, frontal_score(Image.fromarray(pattern))) == (
        1,
        "09e6d4a0",
        -2770,
    )


def test_no_study_is_on_both_sides_of_the_split(parts):
    studies = {name: {sample.study for sample in part} for name, part in parts.items()}
    assert not studies["tuning"] & (studies["held out"] | studies["NLM"])


def test_agreement_with_kaggle_on_held_out_images(benchmark, parts):
    held_out = parts["held out"]
    assert len(held_out) > 600
    assert len(benchmark.disagreements(held_out)) <= 0.015 * len(held_out)


def test_agreement_on_nlms_own_files(benchmark, parts):
    assert len(parts["NLM"]) == 11
    for change in ("unchanged", "gamma 0.5", "gamma 2", "contrast cut to 25%", "10% black border"):
        assert benchmark.disagreements(parts["NLM"], change) == []
