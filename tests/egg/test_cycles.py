"""Test the whole cycle analysis, on signals with known closures."""

import numpy as np
import pytest
import soundfile
from scipy import signal
from signals import make_egg

from eggpro import egg_cycles
from eggpro.api.cycles import measure_cycles
from eggpro.audio import open_recording
from eggpro.egg.config import CycleConfig, SelectionConfig
from eggpro.egg.cycles import analyse_recording, find_cycles

pytestmark = pytest.mark.filterwarnings("error")
SR = 16000
# The periods in seconds and the relative amplitudes of each pattern.
CREAK_PATTERNS = {
    "double pulses": ([0.006, 0.011] * 15, [1, 0.3]),
    "slow double pulses": ([0.007, 0.04] * 8, [0.4, 1]),
    "triple pulses": ([0.004, 0.005, 0.03] * 6, [1, 0.5, 0.35]),
    "slowing to 12 Hz": ([0.008, 0.009, 0.012, 0.018, 0.03, 0.06, 0.083, 0.05, 0.02, 0.01], [1]),
    "aperiodic": (np.random.default_rng(1).uniform(0.008, 0.06, 30), np.random.default_rng(2).uniform(0.4, 1, 31)),
}


def make_creak_egg(periods_s, amplitudes):
    """Return an EGG with these cycles in low noise, and its closures in seconds. `amplitudes` is repeated."""
    closures_s = 0.05 + np.cumsum([0, *periods_s])
    times_s = np.arange(round((closures_s[-1] + 0.06) * SR)) / SR
    egg = 2e-4 * np.random.default_rng(0).standard_normal(len(times_s))
    amplitudes = np.resize(amplitudes, len(closures_s))
    for closure_s, period_s, amplitude in zip(closures_s, [*periods_s, periods_s[-1]], amplitudes):
        opening = (closure_s + 0.55 * period_s - times_s) / min(0.06 * period_s, 0.001)
        egg += 0.1 * amplitude * (1 + np.tanh((times_s - closure_s) / 0.00015)) * (1 + np.tanh(opening))
    return egg, closures_s


def compute_recall(table, reference_starts_s, reference_f0_hz):
    """Return the fraction of reference cycles that `table` contains, within 1 ms and 10% of F0."""
    reference_starts_s = np.asarray(reference_starts_s)
    nearest = table.iloc[np.abs(table["time_s"].to_numpy()[:, None] - reference_starts_s).argmin(axis=0)]
    matches_time = np.abs(nearest["time_s"].to_numpy() - reference_starts_s) < 0.001
    matches_f0 = np.abs(nearest["f0_hz"].to_numpy() / np.asarray(reference_f0_hz) - 1) < 0.1
    return np.mean(matches_time & matches_f0)


@pytest.mark.parametrize("sr", [16000, 44100, 96000, 192000])
@pytest.mark.parametrize(
    ("f0_hz", "open_quotient"), [(50, 0.5), (55, 0.45), (60, 0.6), (125, 0.3), (330, 0.5), (800, 0.55)]
)
def test_egg_cycles_recovers_known_f0_and_quotients(sr, f0_hz, open_quotient):
    table = egg_cycles(make_egg(f0_hz, 1, sr, open_quotient), sr=sr)
    assert f0_hz - 4 <= len(table) <= f0_hz
    np.testing.assert_allclose(table["f0_hz"][1:-1], f0_hz, rtol=0.02)
    assert np.median(np.abs(table["time_s"] - np.round(table["time_s"] * f0_hz) / f0_hz)) < 6e-5
    for name in ("open_quotient", "open_quotient_peaks", "open_quotient_hybrid", "open_quotient_threshold"):
        assert table[name].median() == pytest.approx(open_quotient, abs=0.04)
    assert table["contact_quotient"].median() == pytest.approx(1 - open_quotient, abs=0.04)


@pytest.mark.parametrize(
    "degradation", ["inverted", "drift", "hum 50", "hum 60", "mains harmonic", "click", "low gain", "offset"]
)
def test_egg_cycles_is_robust_to_degradation(synthetic_utterance, degradation):
    egg = synthetic_utterance[1].astype(float)
    times_s = np.arange(len(egg)) / SR
    degraded = {
        "inverted": -egg,
        "drift": egg + 1.5 * np.sin(2 * np.pi * 1.3 * times_s) + 0.5,
        "hum 50": egg + 0.15 * np.sin(2 * np.pi * 50 * times_s + 1) + 0.02 * np.sin(2 * np.pi * 150 * times_s),
        "hum 60": -egg + 0.15 * np.sin(2 * np.pi * 59.9 * times_s),
        "mains harmonic": egg + 0.003 * np.sin(2 * np.pi * 100 * times_s),
        "click": egg - 5 * (np.arange(len(egg)) == 200),
        "low gain": 1e-4 * egg,
        "offset": 0.01 * egg + 0.9,
    }[degradation]
    expected, actual = egg_cycles(egg, sr=SR), egg_cycles(degraded, sr=SR)
    assert len(actual) == len(expected) > 100
    np.testing.assert_allclose(actual["time_s"], expected["time_s"], atol=1e-4)
    assert np.median(np.abs(actual["open_quotient"] - expected["open_quotient"])) < 0.01


@pytest.mark.parametrize("attenuation_db", [20, 40])
def test_egg_cycles_finds_attenuated_segment_after_strong_one(synthetic_utterance, attenuation_db):
    egg = synthetic_utterance[1]
    expected = egg_cycles(egg, sr=SR)
    table = egg_cycles(np.concatenate([egg, egg * 10 ** (-attenuation_db / 20)]), sr=SR)
    assert len(table) <= 2 * len(expected)
    assert compute_recall(table, expected["time_s"] + len(egg) / SR, expected["f0_hz"]) > 0.97


@pytest.mark.parametrize("amplitude", [3, -3])
def test_egg_cycles_drops_only_cycles_under_electrode_artefacts(amplitude):
    egg = make_egg(130, 4)
    impulses = amplitude * (np.arange(len(egg)) % 6100 == 3000)
    table = egg_cycles(egg + signal.lfilter([1], [1, -0.99], impulses), sr=SR)
    assert len(table) >= 4 * 130 - 4 * np.count_nonzero(impulses)
    assert np.mean(np.abs(table["f0_hz"] / 130 - 1) < 0.05) > 0.97


def test_egg_cycles_tracks_weak_egg_in_strong_noise():
    times_s = np.arange(48000) / 48000
    phase = 2 * np.pi * (180 * times_s + 20 * times_s**2)
    noise = 0.5 * np.random.default_rng(0).standard_normal(len(times_s))
    table = egg_cycles(np.sin(phase) + 0.2 * np.sin(2 * phase) + noise + 20 * np.sin(15 * times_s), sr=48000)
    assert len(table) > 190
    np.testing.assert_allclose(table["f0_hz"], 180 + 40 * table["time_s"], rtol=0.1)
    assert (table["open_quotient_hybrid"].diff().abs() > 0.1).mean() < 0.04


@pytest.mark.parametrize("pattern", CREAK_PATTERNS)
def test_egg_cycles_keeps_every_pulse_of_creak(pattern):
    egg, closures_s = make_creak_egg(*CREAK_PATTERNS[pattern])
    table = egg_cycles(egg, sr=SR)
    np.testing.assert_allclose(table["time_s"], closures_s[:-1], atol=1e-4)
    np.testing.assert_allclose(table["end_s"], closures_s[1:], atol=1e-4)


def test_egg_cycles_drops_cycles_below_fmin():
    egg, _ = make_creak_egg(*CREAK_PATTERNS["slowing to 12 Hz"])
    assert egg_cycles(egg, sr=SR, fmin=25)["f0_hz"].min() == pytest.approx(1 / 0.03, rel=0.01)


def test_egg_cycles_ignores_bump_in_open_phase():
    phase = (110 * np.arange(SR) / SR) % 1
    table = egg_cycles(make_egg(110) + 0.12 * np.exp(-(((phase - 0.7) / 0.1) ** 2)), sr=SR, force=True)
    assert len(table) > 105
    np.testing.assert_allclose(table["f0_hz"], 110, rtol=0.02)


@pytest.mark.parametrize("silence_s", [0.04, 0.08, 0.25])
def test_egg_cycles_excludes_unvoiced_interval(silence_s):
    vowel = make_egg(125, 0.498)
    assert egg_cycles(np.concatenate([vowel, np.zeros(round(silence_s * SR)), vowel]), sr=SR)["f0_hz"].min() > 100


@pytest.mark.parametrize(
    "signal_type",
    ["one sample", "silence", "offset", "dither", "white", "brown", "low-pass", "clicks", "hum", "staircase"],
)
def test_egg_cycles_returns_empty_table_without_vibration(signal_type):
    rng = np.random.default_rng(0)
    times_s = np.arange(20 * SR) / SR
    white = rng.standard_normal(len(times_s))
    samples = {
        "one sample": [0.1],
        "silence": np.zeros(SR),
        "offset": np.full(SR, 0.3),
        "dither": rng.integers(-1, 2, len(times_s)).astype(np.int16),
        "white": white,
        "brown": white.cumsum(),
        "low-pass": signal.sosfilt(signal.butter(4, 200, fs=SR, output="sos"), white),
        "clicks": 0.01 * white + (rng.random(len(times_s)) < 10 / SR),
        "hum": np.sin(2 * np.pi * 50 * times_s) + 0.2 * np.sin(2 * np.pi * 150 * times_s) + 0.001 * white,
        "staircase": np.round(200 * np.sin(2 * times_s)).astype(np.int16),
    }[signal_type]
    table = egg_cycles(samples, sr=SR)
    assert table.empty and "open_quotient" in table


@pytest.mark.parametrize("seed", range(20))
def test_measure_cycles_returns_consistent_columns_for_random_signal(seed):
    rng = np.random.default_rng(seed)
    sr = int(rng.choice([4000, 8000, 11025, 16000, 44100]))
    egg = make_egg(rng.uniform(15, 900), 10 ** rng.uniform(-3, 0), sr, rng.uniform(0.2, 0.8))
    egg = egg + 10 ** rng.uniform(-4, -1) * rng.standard_normal(len(egg))
    result = measure_cycles(egg, sr=sr, force=True, smoothing_s=[None, 0, 0.005][seed % 3])
    columns = result.columns
    assert (np.diff(result.closures) > 0).all()
    assert np.isin(result.starts, result.closures).all() and np.isin(result.ends, result.closures).all()
    assert ((result.starts < columns["opening_s"]) & (columns["opening_s"] < result.ends)).all()
    for name in ("open_quotient", "open_quotient_hybrid", "open_quotient_threshold"):
        assert ((columns[name] >= 0) & (columns[name] <= 1)).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [("level", 43), ("level", np.nan), ("smoothing_s", 1), ("polarity", "up"), ("method", "mean"), ("fmin", 9)],
)
def test_egg_cycles_names_invalid_option(name, value):
    with pytest.raises(ValueError, match=name):
        egg_cycles(make_egg(), sr=SR, **{name: value})


def test_analyse_recording_passes_thresholds_to_kernels():
    recording = open_recording(make_egg(), SR)
    no_seeds = SelectionConfig(min_evidence=np.inf, seed_crest_factor=np.inf)
    assert len(analyse_recording(recording, CycleConfig()).starts) > 120
    assert len(analyse_recording(recording, CycleConfig(selection=no_seeds)).starts) == 0


def test_find_cycles_keeps_quotients_when_signal_check_fails(synthetic_utterance):
    cycles = find_cycles(synthetic_utterance[0], SR)
    assert cycles.warning_message and cycles.to_pandas()["open_quotient"].notna().all()


def test_egg_cycles_matches_reference_f0_of_fda(recordings):
    audio, sr = soundfile.read(recordings / "fda/rl050.flac")
    table = egg_cycles(audio, sr=sr, channel=1)
    times_s, reference_hz = np.loadtxt(recordings / "fda/rl050.f0.csv", delimiter=",", skiprows=1).T
    is_voiced = reference_hz > 0
    estimate_hz = np.interp(times_s[is_voiced], table["time_s"], table["f0_hz"])
    assert np.mean(np.abs(estimate_hz / reference_hz[is_voiced] - 1) < 0.1) > 0.93


def test_egg_cycles_matches_reference_f0_of_noisy_recording(recordings):
    table = egg_cycles(recordings / "originals/lar_F01_sa1.wav")
    reference_hz = np.loadtxt(recordings / "originals/ref_F01_sa1.f0")[:, 0]
    is_voiced = reference_hz > 0
    times_s = (0.016 + 0.01 * np.arange(len(reference_hz)))[is_voiced]
    cycles = table.iloc[table["end_s"].searchsorted(times_s).clip(max=len(table) - 1)]
    matches_f0 = np.abs(cycles["f0_hz"] / reference_hz[is_voiced] - 1) < 0.1
    assert np.mean((cycles["time_s"] <= times_s) & matches_f0) > 0.9
    assert table["open_quotient_hybrid"].notna().all()


@pytest.mark.parametrize("name", ["f13_double_pulsed", "m11_slow", "m1_constricted"])
def test_egg_cycles_matches_published_cycles_of_creak(recordings, name):
    starts_s, _, f0_hz = np.loadtxt(recordings / f"creak/{name}.cycles.csv", delimiter=",", skiprows=1).T
    table = egg_cycles(recordings / f"creak/{name}.flac", channel=1)
    assert len(table) == len(starts_s) and compute_recall(table, starts_s, f0_hz) == 1


def test_egg_cycles_finds_weak_vowel_among_strong_ones(recordings):
    table = egg_cycles(recordings / "svd/24_iau.flac", channel=1)
    vowel = table[table["time_s"].between(12, 13)]
    assert (vowel["end_s"] - vowel["time_s"]).sum() > 0.95


@pytest.mark.parametrize(("name", "min_recall"), [("soft_half", 0.995), ("pops", 0.98)])
def test_egg_cycles_recovers_cycles_of_degraded_recording(inputs, name, min_recall):
    expected, table = egg_cycles(inputs / "egg/clean.flac"), egg_cycles(inputs / f"egg/{name}.flac")
    assert len(table) <= len(expected) + 2
    assert compute_recall(table, expected["time_s"], expected["f0_hz"]) > min_recall
