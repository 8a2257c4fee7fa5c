"""Test the measures of a cycle, on shapes with known values and against peakdet."""

import numpy as np
import pytest
import soundfile
from signals import make_egg

from eggpro import egg_cycles
from eggpro.egg import peakdet

pytestmark = pytest.mark.filterwarnings("error")
SR = 44100


def make_piecewise_linear_egg(phases, levels, f0_hz=110):
    """Return 0.5 s of an EGG whose cycles interpolate `levels` linearly between `phases`."""
    return np.interp((f0_hz * np.arange(SR // 2) / SR) % 1, phases, levels)


def test_columns_are_ordered_and_consistent():
    table = egg_cycles(make_egg(), sr=16000)
    assert list(table) == [
        *("time_s", "f0_hz", "open_quotient", "contact_quotient", "open_quotient_peaks", "peak_amplitude"),
        *("opening_s", "end_s", "open_quotient_hybrid", "open_quotient_threshold"),
    ]
    np.testing.assert_allclose((table["end_s"] - table["opening_s"]) * table["f0_hz"], table["open_quotient"])
    assert table["peak_amplitude"].median() == pytest.approx(0.2 * 125 / 0.015, rel=0.03)


@pytest.mark.parametrize("f0_hz", [14, 40, 110])
@pytest.mark.parametrize("level", [0.25, 3 / 7, 0.6])
def test_level_quotients_are_robust_to_drift(f0_hz, level):
    # The EGG closes at a phase of 0.01, and falls linearly from 0.2 to 0.7.
    egg = make_piecewise_linear_egg([0, 0.008, 0.012, 0.02, 0.2, 0.7, 1], [0, 0.2, 0.8, 1, 1, 0, 0], f0_hz)
    table = egg_cycles(egg + np.linspace(0, 5, len(egg)), sr=SR, level=level)
    opening_phase = 0.7 - 0.5 * level
    assert table["open_quotient_hybrid"].median() == pytest.approx(1.01 - opening_phase, abs=0.004)
    assert table["open_quotient_threshold"].median() == pytest.approx(1.01 - opening_phase, abs=0.006)


def test_threshold_quotient_uses_level_for_closing_too():
    egg = make_piecewise_linear_egg([0, 0.2, 0.21, 0.4, 0.6, 1], [0, 0.5, 1, 1, 0, 0])
    table = egg_cycles(egg, sr=SR, level=0.25)
    assert table["open_quotient_hybrid"].median() == pytest.approx(1.205 - 0.55, abs=0.01)
    assert table["open_quotient_threshold"].median() == pytest.approx(1.1 - 0.55, abs=0.01)


@pytest.mark.parametrize("opening_shape", ["linear", "equal peaks", "unequal peaks"])
def test_peak_quotient_is_nan_for_ambiguous_opening(opening_shape):
    egg = {
        "linear": make_piecewise_linear_egg([0, 0.02, 0.2, 0.7, 1], [0, 1, 1, 0, 0]),
        "equal peaks": make_egg(110, 0.5, SR, 0.7) + make_egg(110, 0.5, SR, 0.45),
        "unequal peaks": make_egg(110, 0.5, SR, 0.7) + 0.8 * make_egg(110, 0.5, SR, 0.45),
    }[opening_shape]
    table = egg_cycles(egg, sr=SR)
    assert len(table) > 50 and table["open_quotient_peaks"].isna().all()
    assert table[["open_quotient_hybrid", "open_quotient_threshold"]].notna().all(axis=None)


def test_peak_quotient_is_defined_for_clean_recordings(recordings):
    quotients = [egg_cycles(path, channel=1)["open_quotient_peaks"] for path in recordings.glob("arctic/bdl_*.flac")]
    assert np.isfinite(np.concatenate(quotients)).mean() > 0.9


@pytest.mark.parametrize(
    ("method", "expected_phase"), [("first", 0), ("highest", 0.05), ("last", 0.05), ("barycentre", 0.03)]
)
def test_method_resolves_double_closing_peak(method, expected_phase):
    egg = make_egg(110, 0.5, SR)
    table = egg_cycles(0.8 * egg + np.roll(egg, round(0.05 * SR / 110)), sr=SR, method=method)
    assert np.median((table["time_s"] * 110 + 0.5) % 1 - 0.5) == pytest.approx(expected_phase, abs=0.004)


def test_smoothing_reduces_quotient_error_in_noise():
    egg = make_egg(110, 1, SR) + 0.03 * np.random.default_rng(0).standard_normal(SR)
    errors = {
        smoothing_s: (egg_cycles(egg, sr=SR, smoothing_s=smoothing_s)["open_quotient"] - 0.6).abs().mean()
        for smoothing_s in (0, 0.001, None)
    }
    assert errors[0] > 0.1 and errors[0.001] < 0.03 and errors[None] < 0.02


def test_measures_match_peakdet_on_clean_recording(recordings):
    audio, sr = soundfile.read(recordings / "creak/m1_constricted.flac")
    egg = audio[:, 1]
    closures_s, amplitudes = peakdet.find_closures(egg, sr, method="barycentre", extrapolate=False)
    slope = peakdet.compute_smoothed_derivative(egg)
    quotients, _ = peakdet.compute_open_quotients(egg, slope, closures_s[:-1], closures_s[1:], sr, "barycentre")
    table = egg_cycles(egg, sr=sr)
    np.testing.assert_allclose(table["time_s"], closures_s[:-1] - 1 / sr, atol=1e-4)  # peakdet is one sample late
    np.testing.assert_allclose(table["peak_amplitude"], sr * amplitudes[:-1], rtol=0.01)
    assert np.median(np.abs(table["open_quotient"] - quotients)) < 0.005
