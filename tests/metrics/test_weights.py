"""The hub's cache and its offline mode, as huggingface_hub itself reads them."""

import pytest

from cxr_tasks.metrics import weights
from cxr_tasks.metrics.core import Runtime, UnavailableError

FILES = ("config.json", "tokenizer.json", "model.safetensors")
MODEL = weights.HubModel("lab/cached")


@pytest.fixture
def snapshot(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, revision = tmp_path / "models--lab--cached", "a" * 40
    for name in ("refs/main", *(f"snapshots/{revision}/{name}" for name in FILES)):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(revision)
    return repository / "snapshots" / revision


def test_a_cached_model_is_found_offline(snapshot):
    assert MODEL.locate(Runtime()) == snapshot


@pytest.mark.parametrize("name", FILES)
def test_each_file_is_needed_and_is_in_the_signature(snapshot, name):
    before = MODEL.identity(Runtime())
    (snapshot / name).write_text("other")
    assert MODEL.identity(Runtime()) != before
    (snapshot / name).unlink()
    with pytest.raises(UnavailableError, match=r"HF_HUB_OFFLINE is set.*CXR_WEIGHTS/lab/cached"):
        MODEL.locate(Runtime())


def test_a_full_disk_is_named(monkeypatch):
    def download(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(weights, "_obstacle", lambda file: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(UnavailableError, match="No space left on device"):
        MODEL.locate(Runtime())
