"""LRRG's protocol, tier files, and estimated tiers."""

import csv

import pytest

from cxr_tasks.core.errors import SetupError
from support import mimic_tree
from support.asking import manifest, samples

STUDY = {"findings": "Clear lungs.", "indication": "Cough.", "lateral": "side.png"}


@pytest.fixture
def ask(tmp_path):
    studies = manifest(tmp_path, STUDY, STUDY, {})

    def ask(text, task="cxr_estimated_custom_mild", **options):
        (tmp_path / "tiers.csv").write_text(text)
        return samples(task, manifest=studies, tiers=tmp_path / "tiers.csv", **options)

    return ask


def test_a_tier_is_one_frontal_image_and_nothing_else(ask, tmp_path):
    tiers = "My tiers\nImage;Tier\n0.png;Standard\n\n1.png; MILD\n2.png;mild\n"
    (sample,) = ask(tiers).values()
    assert [image.id for image in sample.images] == ["1.png"]
    assert sample.prompt.startswith("Write the Findings")
    (tmp_path / "mine.txt").write_text("History: $indication")
    with pytest.raises(SetupError, match=r"no field \$indication"):
        ask(tiers, prompts=tmp_path / "mine.txt")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1.png,awful", "line 3: the tier 'awful' is unknown"),
        ("0.png,severe", r"duplicates: '0.png' \(line 2, line 3\)"),
        ("'0.png,severe", "line 3: '0.png' is repeated"),
        ("side.png,severe", "line 3: 'side.png' is a lateral"),
        ("9.png,severe", "line 3: .* has no image '9.png'"),
    ],
)
def test_a_wrong_row_is_refused_whichever_tier_it_is_in(ask, row, message):
    with pytest.raises(SetupError, match=message):
        ask(f"image,tier\n0.png,mild\n{row}\n")


def test_with_no_file_both_ways_to_get_one_are_given(cli):
    status, out, _ = cli("check", "cxr_lrrg")
    assert status == 2
    assert "from its authors" in out
    assert "cxr-tasks tiers mimic" in out


def test_estimated_tiers_are_never_scored_as_lrrgs(cli, tmp_path, monkeypatch, caplog):
    mimic_tree.write_all(tmp_path)
    monkeypatch.setenv("CXR_DATA", str(tmp_path))
    estimated, own = tmp_path / "estimated.csv", tmp_path / "own.csv"
    assert cli("tiers", "mimic", "--output", estimated)[0] == 0
    rows = list(csv.DictReader(estimated.read_text().splitlines()))
    assert {"noise", "sharpness", "exposure", "contrast", "cut_off", "tilt"} < rows[0].keys()
    tier = rows[0]["tier"]
    count = sum(row["tier"] == tier for row in rows)
    assert len(samples(f"cxr_estimated_mimic_{tier}", tiers=estimated)) == count
    with pytest.raises(SetupError, match="must not be scored as LRRG's"):
        samples(f"cxr_lrrg_{tier}", tiers=estimated)
    assert "LRRG's has" not in caplog.text
    own.write_text(f"dicom_id,tier\nfiles/p10/{rows[0]['image']}.jpg,auxiliary\n")
    assert len(samples("cxr_lrrg_auxiliary", tiers=own)) == 1
    assert "has 1 images with Findings, and LRRG's has 669" in caplog.text
