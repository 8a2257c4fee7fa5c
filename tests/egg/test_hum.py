"""Test the estimation and subtraction of mains hum."""

import numpy as np
import pytest
from signals import make_egg

from eggpro.api.cycles import measure_cycles
from eggpro.egg.config import HumConfig
from eggpro.egg.hum import estimate_hum, subtract_hum


@pytest.mark.parametrize(("frequency_hz", "sr"), [(49.8, 16000), (50, 11025), (60.1, 44100)])
def test_subtract_hum_is_accurate_up_to_both_ends(frequency_hz, sr):
    egg = make_egg(137, 2.03, sr)
    noisy = (egg + 0.3 * np.sin(2 * np.pi * frequency_hz * np.arange(len(egg)) / sr + 1)).astype(np.float32)
    np.testing.assert_allclose(subtract_hum(noisy, sr, estimate_hum(noisy, sr, HumConfig())), egg, atol=0.005)


def test_estimate_hum_ignores_glide_through_mains_frequencies():
    times_s = np.arange(16000) / 16000
    glide = ((75 * times_s - 20 * times_s**2) % 1).astype(np.float32)
    assert estimate_hum(glide, 16000, HumConfig()) == {}


def make_buzz(frequency_hz, sample_count):
    """Return 20 harmonics with a sawtooth's spectrum at 16 kHz, with a standard deviation of 1."""
    phases = 2 * np.pi * frequency_hz * np.arange(sample_count) / 16000
    buzz = sum(np.sin(harmonic * phases) / harmonic for harmonic in range(1, 21))
    return buzz / buzz.std()


@pytest.mark.parametrize(
    ("frequency_hz", "pause_s"),
    [(50.1, 1), (59.9, 1), (100, 1), (120.1, 1), pytest.param(100, 65, marks=pytest.mark.slow)],
)
def test_measure_cycles_subtracts_buzz(synthetic_utterance, frequency_hz, pause_s):
    voice = synthetic_utterance[1]
    egg = np.pad(voice, (16000, 16000 * pause_s))
    expected = measure_cycles(egg, sr=16000)
    actual = measure_cycles(egg + 0.1 * voice.std() * make_buzz(frequency_hz, len(egg)), sr=16000)
    assert actual.warning_message is None
    np.testing.assert_allclose(actual.closures, expected.closures, atol=1e-4)
    assert np.median(np.abs(actual.columns["open_quotient"] - expected.columns["open_quotient"])) < 0.01


@pytest.mark.parametrize("open_quotient", [0.35, 0.5, 0.7])
@pytest.mark.parametrize("f0_hz", [50, 60, 100, 120])
def test_measure_cycles_keeps_steady_voice_at_mains_frequency(f0_hz, open_quotient):
    cycles = measure_cycles(np.pad(make_egg(f0_hz, 1.5, 16000, open_quotient), 3200), sr=16000)
    assert len(cycles.starts) == pytest.approx(1.5 * f0_hz, abs=1)
    assert np.median(cycles.columns["open_quotient"]) == pytest.approx(open_quotient, abs=0.01)


def test_measure_cycles_keeps_soft_half_of_steady_voice_at_mains_harmonic():
    egg = make_egg(120, 1)
    assert len(measure_cycles(np.concatenate([egg, 0.1 * egg]), sr=16000).starts) > 235


@pytest.mark.parametrize(("name", "cycle_count"), [("phrase_buzz_100hz", 252), ("steady_60hz", 90)])
def test_measure_cycles_counts_cycles_of_recording_with_mains_period(inputs, name, cycle_count):
    assert len(measure_cycles(inputs / f"egg/{name}.flac").starts) == pytest.approx(cycle_count, abs=1)
