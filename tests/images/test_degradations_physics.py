"""Each defect does what its model says, at every size."""

import math

import numpy as np
import pytest
from PIL import Image

from cxr_tasks import images
from cxr_tasks.images.degradations import DEFECTS, MIXTURES, STRENGTHS, Recipe, planes

BICUBIC = Image.Resampling.BICUBIC


def degraded(name, grey, image_id="a"):
    return np.asarray(Recipe.named(name).applied(grey, image_id), dtype=float)


def change(name, grey):
    return degraded(name, grey) - np.asarray(grey)


def transmission(levels):
    return np.exp(-3.5 * levels / 255)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def chest(drawn_demo):
    return images.load(min(drawn_demo.glob("*/*frontal*.png")))


@pytest.fixture(scope="module")
def large(chest, tmp_path_factory):
    """A grainy JPEG that is large enough for the decoder to halve it."""
    levels = np.asarray(chest.resize((1400, 2100), BICUBIC))
    grainy = np.random.default_rng(0).normal(levels, 2).clip(0, 255).astype(np.uint8)
    path = tmp_path_factory.mktemp("large") / "large.jpg"
    Image.fromarray(grainy).save(path, quality=95)
    return path


def test_noise_follows_the_dose_law():
    variances = [
        transmission(degraded(f"low-dose:{strength}", Image.new("L", (1024, 256), level))).var()
        / (transmission(level) * (1 / dose - 1))
        for strength, dose in zip(STRENGTHS, (0.5, 0.25, 0.1), strict=True)
        for level in (60, 120, 180)
    ]
    assert max(variances) / min(variances) < 1.07  # rounding to 8 bits adds 5% to the least


def test_noise_is_worst_in_bright_regions_and_leaves_the_mean_signal():
    dark, bright = (degraded("low-dose:severe", Image.new("L", (512, 128), n)) for n in (60, 180))
    assert bright.std() / dark.std() == pytest.approx(math.exp(3.5 * 120 / 255 / 2), rel=0.05)
    assert transmission(bright).mean() == pytest.approx(transmission(180), rel=0.005)


@pytest.mark.parametrize("kind", DEFECTS)
def test_a_defect_grows_with_its_strength(chest, kind):
    mild, moderate, severe = (change(f"{kind}:{strength}", chest) for strength in STRENGTHS)
    assert 0 < rms(mild) < rms(moderate) < rms(severe)
    if kind != "compression":  # whose errors are rounding errors, and so have no direction
        assert np.corrcoef(moderate.ravel(), severe.ravel())[0, 1] > 0.6


def test_the_severe_mixture_is_the_mild_one_grown(chest):
    assert MIXTURES["mild"].keys() == MIXTURES["severe"].keys()
    assert rms(change("severe", chest)) > 1.5 * rms(change("mild", chest))


def moments(spread):
    """The covariance of a blurred point, in rows and columns."""
    offsets = np.indices(spread.shape).reshape(2, -1) - len(spread) // 2
    assert spread.sum() == pytest.approx(1, abs=1e-5)
    assert offsets @ spread.ravel() == pytest.approx([0, 0], abs=1e-4)
    return (offsets * spread.ravel()) @ offsets.T


def point():
    plane = np.zeros((301, 301), dtype=np.float32)  # more than one band of rows
    plane[150, 150] = 1
    return plane


@pytest.mark.parametrize("sigma", [0.15, 0.6, 3, 7.5])
def test_a_gaussian_has_its_variance_even_within_a_pixel(sigma):
    expected = pytest.approx(np.eye(2), abs=0.005)
    assert moments(planes.gaussian_blur(point(), sigma)) / sigma**2 == expected


@pytest.mark.parametrize(("length", "degrees"), [(0.7, 0), (4, -25), (40, 12)])
def test_motion_spreads_a_point_along_its_line_alone(length, degrees):
    along = np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])
    expected = pytest.approx(np.outer(along, along), abs=0.01)
    assert moments(planes.line_blur(point(), length, degrees)) / (length**2 / 12) == expected


@pytest.mark.parametrize("kind", ["motion", "blur", "scatter", "low-resolution"])
def test_a_blur_leaves_an_even_grey_as_it_is_up_to_the_edges(kind):
    for level in (0, 1, 128, 254, 255):
        assert not change(f"{kind}:severe", Image.new("L", (300, 260), level)).any()


def test_scatter_lowers_contrast_and_keeps_brightness(chest):
    fogged = degraded("scatter:severe", chest)
    assert fogged.mean() == pytest.approx(np.mean(chest), abs=0.6)
    assert fogged.std() < 0.9 * np.std(chest)


def test_a_black_border_does_not_use_up_the_burnt_share():
    grey = Image.new("L", (400, 400))
    grey.paste(Image.linear_gradient("L").resize((200, 200)), (100, 100))
    burnt = degraded("over-exposure:severe", grey)[100:300, 100:300] == 0
    assert burnt.mean() == pytest.approx(0.2, abs=0.01)


def test_grid_lines_have_their_amplitude_and_fade_where_they_cannot_be_resolved():
    lines = transmission(degraded("grid-lines:severe", Image.new("L", (1024, 1024), 128)))
    assert np.ptp(lines) / 2 / lines.mean() == pytest.approx(0.1, abs=0.01)
    assert abs(change("grid-lines:severe", Image.new("L", (32, 32), 128))[2:-2, 2:-2]).max() <= 1


@pytest.mark.parametrize("name", [*(f"{kind}:severe" for kind in DEFECTS), "severe"])
def test_reduced_and_small_images_change_as_at_native_size(large, name):
    recipe, native = Recipe.named(name), images.load(large)
    at_native = recipe.applied(native, "a")

    def assert_alike(clean, quick):
        plain = np.subtract(
            *(grey.resize(clean.size, BICUBIC) for grey in (at_native, native)), dtype=float
        )
        ours = np.subtract(quick, clean, dtype=float)
        # Below the side marker, where blurring and shrinking do not commute: white meets black.
        ours, plain = ours[len(ours) // 5 :], plain[len(plain) // 5 :]
        assert rms(ours) == pytest.approx(rms(plain), rel=0.15)
        if name != "compression:severe":  # the least difference rounds a block the other way
            assert np.corrcoef(ours.ravel(), plain.ravel())[0, 1] > 0.9

    assert_alike(images.load(large, 1024), recipe.load(large, 1024, image_id="a"))
    small = images.load(large, 384)  # 256 wide
    assert_alike(small, recipe.applied(small, "a"))
