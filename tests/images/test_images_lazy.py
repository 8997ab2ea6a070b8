"""The lazy image, in the hands of Pillow, lm-eval and transformers."""

import base64
import copy
import gc
import io
import pickle
import weakref

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from cxr_tasks.images import ImageError, LazyImage, Rendering, lazy, load

COPIERS = [copy.copy, copy.deepcopy, lambda image: pickle.loads(pickle.dumps(image))]


@pytest.fixture
def path(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4096, (120, 100), dtype=np.uint16)
    Image.fromarray(pixels).save(tmp_path / "scan.png")
    return tmp_path / "scan.png"


@pytest.fixture
def image(path):
    return LazyImage(Rendering(path, (100, 120), 60))


@pytest.fixture
def eager(path):
    return load(path, 60).convert("RGB")


def holds_pixels(image):
    kinds = (Image.Image, Image.core.new("L", (1, 1)).__class__, bytes, np.ndarray)
    return any(isinstance(value, kinds) for value in vars(image).values())


def saved(image, kind):
    buffer = io.BytesIO()
    image.save(buffer, format=kind)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("part", "public", "value"),
    [
        ("_mode", "mode", "RGB"),
        ("_size", "size", (3, 2)),
        ("_im", "im", Image.new("L", (1, 1)).im),
    ],
)
def test_pillows_private_parts_are_as_lazy_image_expects(part, public, value):
    advice = f"Pillow has changed Image.{part}: adapt cxr_tasks/images/lazy.py"
    plain = Image.Image()
    assert part in vars(plain) and isinstance(getattr(Image.Image, public), property), advice
    assert part != "_im" or plain._im is None, advice
    setattr(plain, part, value)
    assert getattr(plain, public) is value, advice


def test_pillow_copies_a_readonly_image_before_it_writes():
    advice = "Pillow has changed Image.readonly: adapt cxr_tasks/images/lazy.py"
    plain = Image.new("L", (1, 1))
    plain.readonly, before = 1, plain.im
    plain.putpixel((0, 0), 9)
    assert plain.im is not before, advice


def test_nothing_is_read_until_pixels_are_needed(tmp_path):
    image = LazyImage(Rendering(tmp_path / "absent.png", (2500, 3000), 1024))
    for twin in [image, *(copier(image) for copier in COPIERS)]:
        assert isinstance(twin, LazyImage)
        assert (twin.mode, twin.size, twin.was_read) == ("RGB", (853, 1024), False)
        assert "853x1024" in repr(twin)
    with pytest.raises(ImageError, match=r"absent\.png is missing"):
        image.tobytes()


USES = {
    "array": np.asarray,
    "copy": lambda image: image.copy(),
    "same mode": lambda image: image.convert("RGB"),
    "grey": lambda image: image.convert("L"),
    "resize": lambda image: image.resize((20, 30)),
    "same size": lambda image: image.resize(image.size),
    "crop": lambda image: image.crop((1, 2, 30, 40)),
    "rotate": lambda image: image.rotate(10),
    "pad": lambda image: ImageOps.expand(image, 3),
    "exif": ImageOps.exif_transpose,
    "pixel": lambda image: image.getpixel((3, 4)),
    "access": lambda image: image.load()[3, 4],
    "png": lambda image: saved(image, "PNG"),
    "jpeg": lambda image: saved(image, "JPEG"),
}


@pytest.mark.parametrize("use", USES)
def test_uses_give_the_eager_result_and_pin_nothing(image, eager, use):
    assert np.array_equal(USES[use](image), USES[use](eager))
    assert image.was_read
    assert not holds_pixels(image)
    assert holds_pixels(eager)


@pytest.mark.parametrize("copier", COPIERS)
def test_reading_a_copy_marks_the_original_alone(path, image, eager, copier):
    stranger = LazyImage(Rendering(path, (100, 120), 60))
    assert copier(copier(image)).tobytes() == eager.tobytes()
    assert (image.was_read, stranger.was_read) == (True, False)
    assert len(pickle.dumps(image)) < 1000


def test_a_pickle_outlives_its_original(path, eager):
    pickled = pickle.dumps(LazyImage(Rendering(path, (100, 120), 60)))
    gc.collect()
    assert pickle.loads(pickled).tobytes() == eager.tobytes()


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.paste("red", (0, 0, 9, 9)),
        lambda image: image.putpixel((0, 0), (1, 2, 3)),
        lambda image: image.putalpha(9),
        lambda image: image.thumbnail((9, 9)),
        lambda image: ImageDraw.Draw(image).line((0, 0, 9, 9), "red"),
    ],
)
def test_a_change_in_place_stays_with_that_image(image, eager, change):
    twin, before = copy.copy(image), eager.tobytes()
    change(image)
    change(eager)
    for changed in [image, *(copier(image) for copier in COPIERS)]:
        assert np.array_equal(changed, eager)
    assert twin.tobytes() == before


def test_few_images_stay_decoded_and_each_is_decoded_once(path):
    decodings = []
    rendering = Rendering(
        path, (100, 120), 60, load=lambda *args: decodings.append(args) or load(*args)
    )
    images = [LazyImage(rendering) for _ in range(30)]
    pixels = []
    for image in images:
        saved(image, "PNG")
        pixels.append(weakref.ref(lazy._pixels(image._source)))
    assert len(decodings) == 30
    assert sum(reference() is not None for reference in pixels) <= 4


def test_a_rewritten_file_is_not_served_from_the_cache(path, image):
    image.load()
    Image.new("L", (100, 120), 7).save(path)
    assert LazyImage(Rendering(path, (100, 120), 60)).getpixel((0, 0)) == (7, 7, 7)
    with pytest.raises(ImageError, match="has changed since it was checked"):
        LazyImage(Rendering(path, (120, 100), 60)).load()


def test_lm_evals_resizing_hashing_and_encoding(image, eager):
    from lm_eval.api.model import hash_args
    from lm_eval.models.api_models import create_image_prompt
    from lm_eval.models.utils import resize_image
    from lm_eval.utils import hash_dict_images

    assert resize_image(image, max_dimension=99) is image
    assert not image.was_read
    assert resize_image(image, max_dimension=30) == resize_image(eager, max_dimension=30)
    assert hash_dict_images({"visual": [image]}) == hash_dict_images({"visual": [eager]})
    assert hash_args("generate_until", [image]) == hash_args("generate_until", [eager])
    [message] = create_image_prompt([image], [{"role": "user", "content": "Describe."}])
    sent = base64.b64decode(message["content"][0]["image_url"]["url"].split(",")[1])
    assert Image.open(io.BytesIO(sent)).tobytes() == eager.tobytes()
    assert not holds_pixels(image)


@pytest.mark.parametrize("name", ["CLIPImageProcessor", "Idefics3ImageProcessor"])
def test_image_processors_of_transformers(image, eager, name):
    import transformers
    from transformers.image_utils import load_image

    processor = getattr(transformers, name)(do_image_splitting=False)
    ours, expected = (processor([one], return_tensors="np") for one in (image, eager))
    assert np.array_equal(ours["pixel_values"], expected["pixel_values"])
    assert load_image(image) == eager
    assert not holds_pixels(image)
