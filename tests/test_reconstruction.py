"""Saving and displaying a predicted EGG, and the safety of the checkpoints that predict one."""

import pickle

import numpy as np
import pytest
from signals import make_voice

import eggpro
from eggpro import Reconstruction


@pytest.fixture(scope="module")
def reconstruction(synthetic_utterance):
    return eggpro.reconstruct_egg(synthetic_utterance[0], sr=16000)


def test_reconstruction_round_trips_exactly(tmp_path, reconstruction):
    reconstruction.save(tmp_path / "a.npz")
    loaded = Reconstruction.load(tmp_path / "a.npz")
    np.testing.assert_array_equal(loaded.egg, reconstruction.egg)
    np.testing.assert_array_equal(loaded.to_pandas()["time_s"], reconstruction.closures)


def test_reconstruction_renders_thumbnail_and_spectrogram(synthetic_utterance, reconstruction):
    assert reconstruction._repr_png_().startswith(b"\x89PNG")
    assert reconstruction.plot(synthetic_utterance[0], sr=16000).figure.axes[0].images


def test_pickled_checkpoint_is_rejected_without_execution(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "executed"), "w")

    (tmp_path / "model.pt").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(ValueError, match="model.pt"):
        eggpro.track_pitch(make_voice(), sr=16000, method="eggcodec", checkpoint=tmp_path / "model.pt")
    assert not (tmp_path / "executed").exists()
