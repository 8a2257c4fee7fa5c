import pytest
from loopback import start_server

from eggpro.research.corpora import download


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Start a loopback server, and change to an empty working directory, which has an empty download cache."""
    monkeypatch.setattr(download, "RETRY", download.RETRY.new(backoff_factor=0))
    monkeypatch.chdir(tmp_path)
    with start_server() as server:
        yield server
