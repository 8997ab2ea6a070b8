import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def strip(tmp_path):
    Image.linear_gradient("L").resize((200, 20)).save(tmp_path / "strip.png")
    return tmp_path / "strip.png"


def test_the_phantom_is_drawn_in_33_different_ways(cli, demo, tmp_path):
    output = tmp_path / "new" / "sheet.png"
    assert cli("sheet", "--output", output, "--tile", 128) == (0, f"Saved: {output}\n", "")
    levels = np.asarray(Image.open(output))[2:, 2:]
    cells = [cell for row in np.split(levels, 6) for cell in np.split(row, 6, axis=1)]
    pictures = [cell[30:] for cell in cells]  # without the captions
    assert len({picture.tobytes() for picture in pictures if picture.std() > 20}) == 33


def test_the_id_seeds_the_sheet_and_defaults_to_the_stem(cli, strip, tmp_path):
    def drawn(*arguments):
        assert cli("sheet", strip, "--output", tmp_path / "s.png", "--tile", 64, *arguments)[0] == 0
        return (tmp_path / "s.png").read_bytes()

    assert drawn() == drawn("--id", "strip") != drawn("--id", "other")


def test_one_pixel_is_enough(cli, tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "dot.png")
    assert cli("sheet", tmp_path / "dot.png", "--output", tmp_path / "s.jpg", "--tile", 64)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lost.png --output s.png", "lost.png is missing"),
        ("strip.png --output ./strip.png", "would overwrite"),
        ("strip.png --output s.txt", "end its name in .png or .jpg"),
        ("strip.png --output s.png --tile 0", "--tile must be from 64 to 1024"),
    ],
)
def test_a_mistake_gets_one_message(cli, strip, monkeypatch, arguments, message):
    monkeypatch.chdir(strip.parent)
    before = strip.read_bytes()
    status, _, error = cli("sheet", *arguments.split())
    assert status == 2
    assert message in error
    assert strip.read_bytes() == before
