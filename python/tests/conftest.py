"""These tests run against an installed wheel, as `.ci/wheel` does it. They need numpy, pytest, websockets and a Unix."""

import pytest
import sensevox
from material import CAMPPLUS, STANDIN, asset


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """An empty working folder and cache. A download would fail at once, since no folder can be made for it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "no-cache").touch()
    monkeypatch.setenv("SENSEVOX_MODELS", str(tmp_path / "no-cache"))
    monkeypatch.setenv("SENSEVOX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "huggingface"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("HF_TOKEN", raising=False)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "models"
    folder.mkdir()
    monkeypatch.setenv("SENSEVOX_MODELS", str(folder))
    return folder


@pytest.fixture
def speaker_model(cache):
    for name in [CAMPPLUS, "pyannote-segmentation-3.0.onnx"]:
        (cache / name).symlink_to(asset("SENSEVOX_SPEAKER_MODELS", name))


@pytest.fixture
def model():
    return sensevox.load(STANDIN, backend="cpu", vad="energy")
