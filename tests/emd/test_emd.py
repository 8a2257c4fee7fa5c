"""Test EMD and EEMD against PyEMD."""

from functools import cache

import numpy as np
import pytest
from PyEMD import EMD

import eggpro
from eggpro.emd import compute_eemd, compute_imfs, generate_trial_noise


def compute_pyemd_imfs(x, n_imfs):
    """Return PyEMD's modes for ten sifts each, with zeros for modes that do not exist."""
    emd = EMD(FIXE=10, range_thr=0, total_power_thr=0)
    emd.emd(x, max_imf=n_imfs)
    modes = emd.get_imfs_and_residue()[0]
    return np.vstack([modes, np.zeros((n_imfs - len(modes), len(x)))])


def assert_matches_pyemd(x, n_imfs, atol=1e-10):
    np.testing.assert_allclose(compute_imfs(x, n_imfs=n_imfs), compute_pyemd_imfs(x, n_imfs), atol=atol)


def test_compute_imfs_matches_pyemd_on_speech(synthetic_utterance):
    assert_matches_pyemd(synthetic_utterance[0][:16000].astype(float), 8)


def test_compute_imfs_matches_pyemd_with_plateaus(synthetic_utterance):
    x = np.round(synthetic_utterance[0][4000:9000] * 60.0).astype(float)
    x[:3] = [0.1, 0.3, 0.2]  # PyEMD misclassifies a plateau at the first samples
    assert_matches_pyemd(x, 4, atol=1e-9)


@pytest.mark.parametrize("start", range(20, 29))
def test_compute_imfs_handles_plateau_in_any_simd_lane(start):
    x = np.random.default_rng(start).standard_normal(100)
    x[start : start + 4] = 3
    assert_matches_pyemd(x, 4)


@pytest.mark.parametrize("signal_count", [20, pytest.param(80, marks=pytest.mark.slow)])
def test_compute_imfs_matches_pyemd_to_last_mode(signal_count):
    rng = np.random.default_rng(0)
    for length in rng.integers(8, 200, signal_count):
        assert_matches_pyemd(rng.standard_normal(length), 8)


@pytest.mark.parametrize("length", [1380, 1450, 1480, 1560, 1640, 2900, 3001])
def test_compute_imfs_matches_pyemd_across_segment_boundaries(length):
    assert_matches_pyemd(np.random.default_rng(length).standard_normal(length), 2)


def test_eemd_averages_pyemd_over_trial_noises(synthetic_utterance):
    x = synthetic_utterance[0][4000:6000].astype(float)
    noises = [np.random.default_rng([5, trial]).standard_normal(len(x)) for trial in range(3)]
    expected = np.mean([compute_pyemd_imfs(x + 0.2 * x.std() * noise, 4) for noise in noises], axis=0)
    np.testing.assert_allclose(eggpro.eemd(x, trials=3, seed=5)[:4], expected, atol=1e-10)


def test_eemd_sums_to_input_and_depends_only_on_seed(synthetic_utterance):
    x = synthetic_utterance[0]
    modes = eggpro.eemd(x, trials=7, threads=1)
    assert modes.shape == (5, len(x))
    np.testing.assert_allclose(modes.sum(axis=0), x, atol=1e-12)
    np.testing.assert_array_equal(modes, eggpro.eemd(x, trials=7, threads=3))
    assert not np.allclose(modes, eggpro.eemd(x, trials=7, seed=1))


@pytest.mark.parametrize("x", [[0.5], [1.0, 2.0, 1.0], [0.3] * 100])
def test_eemd_returns_signal_without_modes_as_residual(x):
    np.testing.assert_array_equal(eggpro.eemd(x, n_imfs=2), [np.zeros(len(x)), np.zeros(len(x)), x])


@pytest.mark.parametrize(
    ("name", "value"), [("trials", 0), ("n_imfs", 0), ("sifts", 1.5), ("noise", -1), ("seed", -1), ("threads", 0)]
)
def test_eemd_names_invalid_argument(name, value):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        eggpro.eemd(np.ones(10), **{name: value})


def test_compute_eemd_gives_same_modes_with_cached_noise():
    noise_source = cache(generate_trial_noise)
    options = {"n_imfs": 2, "trials": 3, "sifts": 4, "noise": 0.2, "seed": 1}
    for x in np.random.default_rng(0).standard_normal((2, 500)):
        np.testing.assert_array_equal(compute_eemd(x, noise_source=noise_source, **options), compute_eemd(x, **options))
    assert noise_source.cache_info().misses == 3
