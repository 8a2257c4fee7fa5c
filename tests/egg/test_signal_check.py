"""Test the check that distinguishes an EGG from speech."""

import numpy as np
import pytest
from scipy import signal

from eggpro import egg_cycles, reconstruct_egg
from eggpro.api.cycles import measure_cycles
from eggpro.egg.cycles import OPENING_COLUMNS

pytestmark = pytest.mark.filterwarnings("error")
SR = 16000


def test_egg_cycles_warns_and_drops_quotients_for_speech(synthetic_utterance):
    with pytest.warns(UserWarning, match="does not look like an EGG"):
        table = egg_cycles(synthetic_utterance[0], sr=SR)
    assert len(table) and table[list(OPENING_COLUMNS)].isna().all(axis=None)


def test_measure_cycles_accepts_narrow_contact_pulses_with_drift():
    times_s = np.arange(SR) / SR
    pulses = np.exp(-((((210 * times_s) % 1 - 0.5) / 0.1) ** 2))
    assert measure_cycles(pulses + 0.2 * np.sin(2 * np.pi * 2 * times_s), sr=SR).warning_message is None


def test_egg_cycles_with_force_returns_quotients_without_warning(synthetic_utterance):
    assert egg_cycles(synthetic_utterance[0], sr=SR, force=True)["open_quotient_hybrid"].notna().all()


def test_signal_check_rejects_pure_tone():
    tone = np.sin(2 * np.pi * 170 * np.arange(SR // 2) / SR)
    assert "steep" in measure_cycles(tone, sr=SR).warning_message


def test_signal_check_accepts_reconstructed_egg(synthetic_utterance):
    assert len(egg_cycles(reconstruct_egg(synthetic_utterance[0], sr=SR).egg, sr=SR)) > 100


@pytest.mark.parametrize("name", ["arctic/slt_a0001", "ptdb/F01_sa1", "svd/37_a_n", "stem/JJWMMA04"])
def test_signal_check_distinguishes_speech_and_egg_channels(recordings, name):
    assert measure_cycles(recordings / f"{name}.flac", channel=0).warning_message
    assert not measure_cycles(recordings / f"{name}.flac", channel=1).warning_message


def make_varying_egg():
    """Return 1 s of an EGG at 125 Hz in low noise, whose contact duration and amplitude vary between cycles."""
    rng = np.random.default_rng(0)
    phase = np.arange(128) / 128
    contacts = [np.interp(phase, [0, 0.06, 0.2, end, 1], [0, 1, 0.9, 0, 0]) for end in rng.uniform(0.43, 0.47, 125)]
    egg = (contacts * rng.uniform(0.95, 1, (125, 1))).ravel() + 0.003 * rng.standard_normal(SR)
    return (egg - egg.mean()) / np.abs(egg - egg.mean()).max()


@pytest.mark.parametrize("processing", ["none", "resampling", "AC coupling"])
@pytest.mark.parametrize(("gain_db", "sign"), [(6, 1), (12, -1), (30, 1)])
def test_measure_cycles_reports_clipping_and_keeps_closures(gain_db, sign, processing):
    egg = sign * make_varying_egg()
    clipped = np.clip(10 ** (gain_db / 20) * egg, -1, 1)
    samples, sr = {
        "none": (clipped, SR),
        "resampling": (signal.resample_poly(clipped, 441, 160), 44100),
        "AC coupling": (signal.lfilter(*signal.butter(1, 10, "highpass", fs=SR), clipped), SR),
    }[processing]
    expected, actual = measure_cycles(egg, sr=SR), measure_cycles(0.4 * samples, sr=sr)
    assert expected.warning_message is None and "is clipped" in actual.warning_message
    assert actual.polarity == expected.polarity and np.isnan(actual.columns["open_quotient"]).all()
    np.testing.assert_allclose(actual.closures[-120:], expected.closures[-120:], atol=4e-4)


def test_measure_cycles_reports_clipping_before_ac_coupling_with_drift():
    egg = make_varying_egg() + 0.15 * np.sin(2 * np.pi * 7 * np.arange(SR) / SR)
    coupled = signal.lfilter(*signal.butter(1, 20, "highpass", fs=SR), np.clip(2 * egg, -1, 1))
    assert "is clipped" in measure_cycles(0.4 * coupled, sr=SR).warning_message


@pytest.mark.parametrize("sign", [1, -1])
def test_measure_cycles_integrates_derivative_and_reports_it(synthetic_utterance, sign):
    egg = sign * synthetic_utterance[1]
    expected, actual = (measure_cycles(x, sr=SR, force=True) for x in (egg, np.diff(egg, prepend=egg[0])))
    assert "dEGG" in actual.warning_message and actual.polarity == expected.polarity
    np.testing.assert_allclose(actual.closures, expected.closures, atol=1e-4)
    assert np.median(np.abs(actual.columns["open_quotient"] - expected.columns["open_quotient"])) < 0.01


@pytest.mark.parametrize(("name", "cause"), [("vowel_clipped", "is clipped"), ("phrase_derivative", "dEGG")])
def test_egg_cycles_names_cause_of_empty_quotients(inputs, name, cause):
    expected = egg_cycles(inputs / f"egg/{name.partition('_')[0]}.flac")
    with pytest.warns(UserWarning, match=cause):
        table = egg_cycles(inputs / f"egg/{name}.flac")
    assert table.attrs["polarity"] == "rising" and table["open_quotient"].isna().all()
    assert len(table) == pytest.approx(len(expected), rel=0.02)
