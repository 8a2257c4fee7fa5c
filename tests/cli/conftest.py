import numpy as np
import pytest
from commands import write_audio
from signals import make_voice


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to a directory that contains only a.wav: 0.5 s each of 120 Hz, silence and 240 Hz."""
    monkeypatch.chdir(tmp_path)
    write_audio("a.wav", np.concatenate([make_voice(120, 0.5), np.zeros(8000), make_voice(240, 0.5)]))
