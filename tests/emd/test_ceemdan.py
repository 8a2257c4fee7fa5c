"""Test CEEMDAN against PyEMD and the paper's equations, and the options that it shares with EEMD."""

import tracemalloc

import numpy as np
import pytest
from PyEMD import CEEMDAN, EMD

import eggpro
from eggpro.emd import MIN_THREADED_SAMPLES, compute_imfs, count_max_modes, generate_trial_noise

both_ensembles = pytest.mark.parametrize("decompose", [eggpro.eemd, eggpro.ceemdan])


@pytest.fixture
def speech(synthetic_utterance):
    return synthetic_utterance[0][4000 : 4000 + MIN_THREADED_SAMPLES].astype(float)


def generate_paired_noises(seed, trials, length):
    return np.array(
        [sign * generate_trial_noise(seed, pair, length) for pair in range(trials // 2) for sign in (1, -1)]
    )


def assert_matches_pyemd(x, *, trials, sifts=10, noise=0.2, seed=0):
    pyemd = CEEMDAN(trials, noise, parallel=False, FIXE=sifts, range_thr=0, total_power_thr=0)
    pyemd.generate_noise = lambda scale, size: generate_paired_noises(seed, trials, len(x))
    modes = eggpro.ceemdan(x, trials=trials, sifts=sifts, noise=noise, seed=seed)
    np.testing.assert_allclose(modes, pyemd(x), rtol=0, atol=1e-9 * x.std())


def test_ceemdan_matches_pyemd_on_speech(speech):
    assert_matches_pyemd(speech[:1000], trials=4, seed=3)


@pytest.mark.parametrize("signal_count", [2, pytest.param(40, marks=pytest.mark.slow)])
def test_ceemdan_matches_pyemd_on_random_signals_and_options(signal_count):
    rng = np.random.default_rng(0)
    for seed in range(signal_count):
        x = rng.standard_normal(rng.integers(30, 300))
        assert_matches_pyemd(x, trials=2, sifts=rng.integers(1, 12), noise=rng.uniform(0.005, 0.5), seed=seed)


def test_ceemdan_residuals_are_mean_local_means(speech):
    """Check the paper's recursion, r_k = <M(r_(k-1) + beta E_k(w))>, with PyEMD's plain EMD as E and M."""
    emd, x = EMD(FIXE=10), speech[:500] / speech[:500].std()
    noise_modes = [emd(noise, max_imf=3) for noise in generate_paired_noises(0, 4, len(x))]
    residual = x
    for k, mode in enumerate(eggpro.ceemdan(x, n_imfs=3, trials=4)[:-1]):
        noisy_copies = [residual + 0.2 * residual.std() * modes[k] / modes[0].std() for modes in noise_modes]
        local_mean = np.mean([emd(noisy, max_imf=1)[-1] for noisy in noisy_copies], axis=0)
        np.testing.assert_allclose(mode, residual - local_mean, atol=1e-10)
        residual = local_mean


def test_ceemdan_separates_burst_from_tone_where_emd_mixes_them():
    n = np.arange(1000)
    tone, burst = np.sin(2 * np.pi * 0.065 * n), np.sin(2 * np.pi * 0.255 * n) * ((n >= 500) & (n < 750))
    assert np.std(eggpro.ceemdan(tone + burst, n_imfs=1)[0] - burst) < 0.05
    assert np.std(compute_imfs(tone + burst)[0] - burst) > 0.5


def test_ceemdan_decomposes_impulse_into_bands_of_decreasing_frequency():
    modes = eggpro.ceemdan(np.eye(1, 512, 256)[0], n_imfs=5, trials=20)[:-1]
    power = np.abs(np.fft.rfft(modes)) ** 2
    assert (np.diff(power @ np.arange(257) / power.sum(axis=1)) < 0).all()


def test_ceemdan_without_noise_is_emd(speech):
    np.testing.assert_allclose(
        eggpro.ceemdan(speech, n_imfs=4, trials=1, noise=0)[:4], compute_imfs(speech), atol=1e-12
    )


def test_ceemdan_sums_to_input_and_depends_only_on_seed(speech):
    speech.flags.writeable = False
    modes = eggpro.ceemdan(speech, trials=10, threads=1)
    np.testing.assert_allclose(modes.sum(axis=0), speech, rtol=0, atol=1e-14)
    np.testing.assert_array_equal(modes, eggpro.ceemdan(speech, trials=10, threads=3))
    assert not np.allclose(modes[0], eggpro.ceemdan(speech, trials=10, seed=1)[0])


def test_ceemdan_rounds_odd_trials_up(speech):
    np.testing.assert_array_equal(eggpro.ceemdan(speech, trials=3), eggpro.ceemdan(speech, trials=4))


@pytest.mark.parametrize("gain", [1e-300, 1e-6, -1, 32767, 1e300])
def test_ceemdan_does_not_depend_on_scale(speech, gain):
    modes = eggpro.ceemdan(gain * speech, trials=4)
    np.testing.assert_allclose(modes / gain, eggpro.ceemdan(speech, trials=4), rtol=0, atol=1e-10)


@both_ensembles
@pytest.mark.parametrize("x", [[0.5], [1.0, 2.0], [1.0, 2.0, 1.0, 3.0], [0.0] * 100, [0.3] * 100])
def test_ensemble_returns_signal_without_modes_as_residual(decompose, x):
    np.testing.assert_array_equal(decompose(x, n_imfs=None), [x])
    np.testing.assert_array_equal(decompose(x, n_imfs=2), [np.zeros(len(x)), np.zeros(len(x)), x])


@both_ensembles
def test_ensemble_sums_to_short_inputs(decompose):
    rng = np.random.default_rng(0)
    for length in range(5, 40):
        x = rng.integers(-2, 3, length).astype(float)
        modes = decompose(x, n_imfs=None, trials=4)
        assert modes[:-1].any(axis=1).all()
        np.testing.assert_allclose(modes.sum(axis=0), x, atol=1e-12)


@both_ensembles
@pytest.mark.parametrize("sifts", [1, 10, 200])
def test_ensemble_with_n_imfs_none_returns_every_nonzero_mode(decompose, speech, sifts):
    x, options = speech[:1000], {"trials": 4, "sifts": sifts}
    modes = decompose(x, n_imfs=None, **options)
    padded_modes = decompose(x, n_imfs=2 * count_max_modes(len(x)), **options)
    assert modes.any(axis=1).all()
    np.testing.assert_array_equal(modes, padded_modes[padded_modes.any(axis=1)])
    np.testing.assert_array_equal(modes[:2], decompose(x, n_imfs=2, **options)[:2])


@pytest.mark.parametrize(
    ("name", "value"), [("trials", 0), ("n_imfs", 0), ("sifts", 1.5), ("noise", -1), ("seed", -1), ("threads", 0)]
)
def test_ceemdan_names_invalid_argument(name, value):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        eggpro.ceemdan(np.ones(10), **{name: value})


@pytest.mark.parametrize(
    ("decompose", "length", "options", "message"),
    [
        (eggpro.eemd, 3_000_001, {"n_imfs": None}, "3,000,000 samples; got 3,000,001"),
        (eggpro.ceemdan, 5_000_001, {}, "5,000,000 samples; got 5,000,001"),
        (eggpro.ceemdan, 1000, {"trials": 10**7}, "99 samples; got 1,000"),
    ],
)
def test_ensemble_rejects_job_above_memory_limit(decompose, length, options, message):
    with pytest.raises(ValueError, match=message):
        decompose(np.zeros(length), **options)


def test_ceemdan_stores_one_noise_array_per_pair(speech):
    eggpro.ceemdan(speech, n_imfs=1, trials=2)  # loads the kernels
    tracemalloc.start()
    eggpro.ceemdan(speech, n_imfs=3, trials=200, threads=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < (100 + 25) * speech.nbytes
