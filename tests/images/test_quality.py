import math
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps

from cxr_tasks import images
from cxr_tasks.images.degradations import Recipe
from cxr_tasks.images.quality import VERSION, measure, measure_pixels, tier_of


@pytest.fixture(scope="module")
def chest(drawn_demo):
    return images.load(next(drawn_demo.glob("*/demo-02-frontal*.png")))  # a normal one


@pytest.mark.parametrize(
    ("name", "field", "least_change"),
    [
        ("low-dose:severe", "noise", 0.008),
        ("grid-lines:severe", "noise", 0.008),
        ("motion:severe", "sharpness", -0.03),
        ("blur:severe", "sharpness", -0.02),
        ("over-exposure:severe", "exposure", 0.1),
        ("scatter:severe", "contrast", -0.05),
        ("tilt:severe", "tilt", 10),
    ],
)
def test_a_defect_moves_its_measure_and_lowers_the_score(chest, name, field, least_change):
    clean, poor = measure_pixels(chest), measure_pixels(Recipe.named(name).applied(chest, "a"))
    assert (getattr(poor, field) - getattr(clean, field)) / least_change > 1
    assert poor.score < clean.score


@pytest.mark.parametrize("degrees", [-13, 7])
def test_tilt_is_in_degrees(chest, degrees):
    turned = chest.rotate(degrees, Image.Resampling.BICUBIC)
    assert measure_pixels(turned).tilt == pytest.approx(abs(degrees), abs=2)


@pytest.mark.parametrize(
    "kept", [(0, 0.3, 1, 1), (0, 0, 1, 0.55), (0.27, 0, 1, 1), (0, 0, 0.73, 1)]
)
def test_lung_that_is_cropped_or_masked_is_cut_off(chest, kept):
    box = tuple(round(share * side) for share, side in zip(kept, chest.size * 2, strict=True))
    masked = Image.new("L", chest.size)
    masked.paste(chest.crop(box), box)
    assert measure_pixels(chest.crop(box)).cut_off > 0.6
    assert measure_pixels(masked).cut_off > 0.6


def test_padding_and_a_half_opaque_lung_are_not_cut_off(chest, drawn_demo):
    assert measure_pixels(ImageOps.expand(chest, (90, 0, 0, 120))).cut_off < 0.2
    assert measure(next(drawn_demo.glob("*/demo-01-frontal*.png"))).cut_off < 0.2  # an effusion


def test_the_size_of_the_file_matters_little(chest, tmp_path):
    scores = []
    for width in (256, 512, 1500):
        chest.resize((width, width * chest.height // chest.width)).save(
            tmp_path / "a.jpg", quality=98
        )
        scores.append(measure(tmp_path / "a.jpg").score)
    assert np.ptp(scores) < 0.06


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 1), (300, 300)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_is_severe(tmp_path, size, level):
    Image.new("L", size, level).save(tmp_path / "a.png")
    quality = measure(tmp_path / "a.png")
    assert all(type(value) is float and math.isfinite(value) for value in astuple(quality))
    assert tier_of(quality) == "severe"


@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(
    arrays(
        np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 255)
    )
)
def test_any_pixels_give_measures_in_range(levels):
    quality = measure_pixels(Image.fromarray(levels))
    assert all(math.isfinite(value) and value >= 0 for value in astuple(quality))
    assert max(quality.exposure, quality.contrast, quality.cut_off, quality.score) <= 1


def test_tiers_begin_at_their_thresholds(chest):
    quality = measure_pixels(chest)
    tiers = [tier_of(replace(quality, score=score)) for score in (0.7, 0.699, 0.5, 0.499)]
    assert tiers == ["standard", "mild", "mild", "severe"]


def test_measures_change_only_with_the_version(chest):
    expected = (0.006, 0.122, 0.0, 0.632, 0.075, 0.02, 0.987)
    assert (VERSION, *astuple(measure_pixels(chest))) == pytest.approx((1, *expected), abs=1e-3)


def test_real_radiographs_outrank_their_severe_copies(shared):
    data = shared / "data"
    paths = sorted([*data.glob("nih/images/*.png"), *data.glob("rsna/stage_2_train_images/*.dcm")])
    for path in paths[::8] or pytest.fail("no images"):
        copy = Recipe.named("severe").load(path, 1024, image_id=path.stem)
        assert measure_pixels(copy).score < measure(path).score
