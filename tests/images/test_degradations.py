"""Recipes: their names, sizes, determinism and boxes."""

import hashlib
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image

from cxr_tasks import images
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box
from cxr_tasks.images.degradations import DEFECTS, MIXTURES, STRENGTHS, VERSION, Recipe

SEVERE = [f"{kind}:severe" for kind in DEFECTS]
EVERYTHING = Recipe.named("+".join(SEVERE))


def pattern(width, height):
    rows, columns = np.indices((height, width))
    return Image.fromarray((30 + (rows * 3 + columns**2 // 7) % 200).astype(np.uint8))


@pytest.fixture
def picture(tmp_path):
    pattern(150, 120).save(tmp_path / "picture.png")
    return tmp_path / "picture.png"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (" Severe ", "severe"),
        ("LOW_DOSE : Mild", "low-dose:mild"),
        ("low dose mild", "low-dose:mild"),
        ("severe overexposure", "over-exposure:severe"),
        ("compression:mild + tilt=severe", "tilt:severe+compression:mild"),
        ("low-dose:mild+blur:mild+scatter:mild+motion:mild", "mild"),
        ("mild+tilt:mild", "tilt:mild+motion:mild+scatter:mild+blur:mild+low-dose:mild"),
    ],
)
def test_every_spelling_has_one_identity(text, name):
    recipe = Recipe.named(text)
    assert recipe.identity == f"{name}.{VERSION}"
    assert recipe == Recipe.named(name) == pickle.loads(pickle.dumps(recipe))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sever", "Did you mean severe?"),
        ("moderate", "'moderate' is unknown."),
        ("blurr:mild", "Did you mean blur:mild?"),
        ("blur:moderat", "Did you mean blur:moderate?"),
        ("blur:3", "The strengths are mild, moderate, severe."),
        ("Low_dose", "Did you mean low-dose:mild?"),
        ("blur:mild,tilt:mild", "join several with +"),
        ("blur:mild+blur:severe", "'blur:severe' repeats a kind."),
        ("severe+blur:mild", "a mixture of motion, scatter, blur, low-dose"),
        ("blur:mild+", "'' is unknown."),
        ("", "'' is unknown."),
    ],
)
def test_a_wrong_name_is_refused_with_the_cure(text, message):
    with pytest.raises(SetupError) as refusal:
        Recipe.named(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("max_side", [None, 1, 333, 1024, 1100])
def test_the_size_is_that_of_the_clean_image(tmp_path, max_side):
    exif = Image.Exif()
    exif[0x0112] = 6  # stored on its side
    pattern(2311, 149).save(tmp_path / "a.jpg", exif=exif)
    degraded = EVERYTHING.load(tmp_path / "a.jpg", max_side, image_id="a")
    assert degraded.size == images.load(tmp_path / "a.jpg", max_side).size
    assert (degraded.mode, degraded.info) == ("L", {})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("size", "level"), [((1, 1), 128), ((1, 900), 255), ((900, 1), 90), ((40, 30), 0)]
)
def test_blank_and_tiny_images_pass_through_every_kind(size, level):
    for name in SEVERE:
        assert Recipe.named(name).applied(Image.new("L", size, level), "a").size == size


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "a.png").write_bytes(b"")
    with pytest.raises(images.ImageError, match=r"a\.png is empty"):
        EVERYTHING.load(tmp_path / "a.png", 1024, image_id="a")


def test_pixels_follow_the_id_and_not_the_path(picture):
    twin = picture.with_name("twin.png")
    twin.write_bytes(picture.read_bytes())
    load = Recipe.named("low-dose:severe").load
    assert load(picture, None, image_id="a") == load(twin, None, image_id="a")
    assert load(picture, None, image_id="a") != load(picture, None, image_id="b")


def test_pixels_do_not_depend_on_order_or_threads(picture):
    def pixels(image_id):
        return EVERYTHING.load(picture, 100, image_id=image_id).tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pixels, "dcba"))[::-1] == list(map(pixels, "abcd"))


def test_another_process_gives_the_same_pixels(picture):
    code = (
        "import pickle, sys; recipe, path = pickle.load(sys.stdin.buffer);"
        "sys.stdout.buffer.write(recipe.load(path, None, image_id='a').tobytes())"
    )
    other = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps((EVERYTHING, picture)),
        env={**os.environ, "PYTHONHASHSEED": "7", "RANK": "3", "WORLD_SIZE": "4"},
        capture_output=True,
        check=True,
    )
    assert other.stdout == EVERYTHING.load(picture, None, image_id="a").tobytes()


def test_pixels_change_only_with_the_version():
    names = [*MIXTURES, *(f"{kind}:{strength}" for kind in DEFECTS for strength in STRENGTHS)]
    pixels = b"".join(Recipe.named(name).applied(pattern(300, 90), "a").tobytes() for name in names)
    assert (VERSION, hashlib.sha256(pixels).hexdigest()[:12]) == (1, "2b9b3ef03683")


def test_left_stays_left():
    ramp = Image.fromarray(np.tile(np.arange(60, 220, dtype=np.uint8), (160, 1)))
    for image_id in "abcd":
        levels = np.asarray(EVERYTHING.applied(ramp, image_id))[60:100]
        assert levels[:, 40:60].mean() + 20 < levels[:, 100:120].mean()


def test_only_tilt_and_cut_off_move_boxes():
    box = Box(0.01, 0.02, 0.99, 0.98)
    names = [*MIXTURES, *SEVERE]
    moving = [name for name in names if Recipe.named(name).moved(box, (50, 70), "a") is not box]
    assert moving == ["tilt:severe", "cut-off:severe"]


@given(
    name=st.sampled_from(["tilt:severe", "cut-off:severe", "cut-off:moderate+tilt:moderate"]),
    size=st.sampled_from([(200, 200), (160, 320), (300, 140)]),
    corner=st.tuples(st.integers(0, 18), st.integers(0, 18)),
    sides=st.tuples(st.integers(2, 20), st.integers(2, 20)),
    image_id=st.text(max_size=3),
)
def test_boxes_follow_the_pixels(name, size, corner, sides, image_id):
    twentieths = [*corner, *(min(20, a + b) for a, b in zip(corner, sides, strict=True))]
    grey = Image.new("L", size)
    grey.paste(255, tuple(n * side // 20 for n, side in zip(twentieths, size * 2, strict=True)))
    recipe = Recipe.named(name)
    lit = np.asarray(recipe.applied(grey, image_id)) > 127
    box = recipe.moved(Box(*(n / 20 for n in twentieths)), size, image_id)
    if box is None:
        assert not lit.any()
        return
    expected = np.multiply([box.x0, box.y0, box.x1, box.y1], size * 2)
    # An edge may cut a turned box to a thin wedge, whose last few pixels are less than half lit.
    if lit.any():
        assert Image.fromarray(lit).getbbox() == pytest.approx(expected, abs=4)
    else:
        assert min(expected[2:] - expected[:2]) < 1


def test_a_box_that_is_turned_out_of_the_frame_is_lost():
    assert Recipe.named("tilt:severe").moved(Box(0, 0, 0.03, 0.03), (90, 90), "a") is None


def test_ids_share_out_the_sides_and_directions():
    def places(name, box):
        return {Recipe.named(name).moved(box, (90, 90), str(number)) for number in range(40)}

    assert len(places("cut-off:mild", Box(0, 0, 1, 1))) == 4
    assert len(places("tilt:mild", Box(0.2, 0.2, 0.3, 0.3))) == 2
