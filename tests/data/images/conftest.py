import pytest


@pytest.fixture
def raw(tmp_path, monkeypatch):
    """An empty folder of raw data, with an empty cache."""
    monkeypatch.setenv("FAIRJAX_DATA_DIR", str(tmp_path / "raw"))
    monkeypatch.setenv("FAIRJAX_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "raw"
