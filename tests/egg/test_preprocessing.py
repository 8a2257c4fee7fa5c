"""Test the polarity estimate, and that chunking neither changes results nor accumulates memory."""

import tracemalloc

import numpy as np
import pytest
from signals import make_egg

from eggpro import egg_cycles
from eggpro.api.cycles import measure_cycles
from eggpro.egg import preprocessing
from eggpro.egg.preprocessing import estimate_closing_sign

pytestmark = pytest.mark.filterwarnings("error")
SR = 16000


@pytest.mark.parametrize("open_quotient", [0.25, 0.5, 0.85])
@pytest.mark.parametrize("f0_hz", [70, 250, 400])
def test_estimate_closing_sign_handles_pressed_and_breathy_voice(f0_hz, open_quotient):
    egg = make_egg(f0_hz, open_quotient=open_quotient)
    assert (estimate_closing_sign(egg, SR), estimate_closing_sign(-egg, SR)) == (1, -1)


@pytest.mark.parametrize(("sign", "polarity", "opposite"), [(1, "rising", "falling"), (-1, "falling", "rising")])
def test_egg_cycles_reports_polarity_and_accepts_override(sign, polarity, opposite):
    egg = sign * make_egg(125, 0.5, open_quotient=0.7)
    assert egg_cycles(egg, sr=SR).attrs["polarity"] == polarity
    table = egg_cycles(egg, sr=SR, polarity=opposite)
    assert table.attrs["polarity"] == opposite
    assert table["open_quotient"].median() == pytest.approx(0.3, abs=0.02)


def test_egg_cycles_is_independent_of_chunk_length(synthetic_utterance, monkeypatch):
    # In the steady part, closures fall exactly on the chunk boundaries.
    egg = np.concatenate([make_egg(125, 3), np.tile(synthetic_utterance[1], 3)])
    egg += 0.05 * np.sin(2 * np.pi * 50.05 * np.arange(len(egg)) / SR)
    expected = egg_cycles(egg, sr=SR)
    monkeypatch.setattr(preprocessing, "MAX_CHUNK_S", 1)
    monkeypatch.setattr(preprocessing, "MAX_CACHED_SAMPLES", 0)
    np.testing.assert_allclose(egg_cycles(egg, sr=SR), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.slow
def test_measure_cycles_memory_grows_only_with_result(monkeypatch):
    monkeypatch.setattr(preprocessing, "MAX_CHUNK_S", 5)
    monkeypatch.setattr(preprocessing, "MAX_CACHED_SAMPLES", 0)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    peak_bytes = []
    for duration_s in (30, 150):
        egg = np.tile(make_egg(125).astype(np.float32), duration_s)
        measure_cycles(egg[:SR], sr=SR)  # loads the compiled kernels
        tracemalloc.start()
        measure_cycles(egg, sr=SR)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] - peak_bytes[0] < egg.nbytes / 3
