import mir_eval
import numpy as np
import pytest

import eggpro
from eggpro import PitchTrack
from eggpro.metrics import compute_closure_errors, compute_ppmcc


def test_score_matches_worked_example():
    times = 0.01 * np.arange(5)
    reference = PitchTrack.from_f0(times, [0, 100, 100, 100, 100])
    estimate = PitchTrack(times, np.array([90.0, 101, 110, 200, 100]), np.arange(5) < 4, np.ones(5))
    scores = eggpro.score(reference, estimate)
    assert (scores.mae, scores.rpa, scores.gpe, scores.ge, scores.vde) == (211 / 4, 0.25, 0.5, 0.5, 0.4)
    assert (scores.ge_forced, scores.mae_both, scores.gpe_both) == (0.25, 37, 1 / 3)


def test_rpa_matches_mir_eval():
    rng = np.random.default_rng(0)
    reference_hz = rng.uniform(80, 300, 500) * (rng.random(500) > 0.3)
    estimate_hz = (
        np.where(reference_hz > 0, reference_hz, 150) * 2 ** rng.normal(0, 0.05, 500) * (rng.random(500) > 0.2)
    )
    times = 0.01 * np.arange(500)
    expected = mir_eval.melody.evaluate(times, reference_hz, times, estimate_hz)["Raw Pitch Accuracy"]
    assert eggpro.score((times, reference_hz), (times, estimate_hz)).rpa == pytest.approx(expected)


def test_score_counts_frames_beyond_estimate_as_errors():
    times = 0.01 * np.arange(100)
    assert eggpro.score((times, np.full(100, 100)), (times[:49], np.full(49, 100))).gpe == 0.5


def test_score_without_voiced_reference_frames_is_nan():
    scores = eggpro.score([0, 0], [0, 100])
    assert np.isnan(scores.mae) and scores.vde == 0.5


def test_track_at_does_not_interpolate_across_discontinuities():
    track = PitchTrack.from_f0([0, 1, 2, 3], [100, 110, 220, 0])
    np.testing.assert_allclose(track.at([0.5, 1.4, 1.6, 2.4, 2.6]).f0, [105, 110, 220, 220, np.nan])


def test_compute_ppmcc_matches_numpy():
    reference, noise = np.random.default_rng(0).random((2, 100))
    assert compute_ppmcc(reference, reference + noise) == pytest.approx(np.corrcoef(reference, reference + noise)[0, 1])


def test_compute_closure_errors_identifies_cycles_with_one_estimate():
    cycle_count, errors_s = compute_closure_errors(0.01 * np.arange(5), np.array([0.011, 0.019, 0.021]))
    assert cycle_count == 3
    np.testing.assert_allclose(errors_s, [0.001])


def test_f1_is_harmonic_mean_of_precision_and_recall():
    scores = eggpro.score([0, 0, 100, 100, 100, 100], [90, 0, 100, 101, 110, 0])
    precision, recall = 2 / 4, 2 / 4
    assert scores.f1 == 2 * precision * recall / (precision + recall)
    assert eggpro.score([0, 0, 0, 100], [100] * 4).f1 == 0.4  # an all-voiced estimate has low precision


def test_score_of_two_lists_equals_score_of_concatenated_frames(tmp_path):
    rng = np.random.default_rng(0)
    references = [rng.uniform(100, 140, n) * (rng.random(n) > 0.3) for n in (9, 40, 200)]
    estimates = [rng.uniform(100, 140, n) * (np.arange(n) // 2 % 5 != 2) for n in (9, 40, 200)]
    expected = pytest.approx(vars(eggpro.score(np.concatenate(references), np.concatenate(estimates))))
    assert vars(eggpro.score(references, estimates)) == expected
    tracks = [PitchTrack.from_f0(0.01 * np.arange(len(f0)), f0) for f0 in references]
    tracks[0].save(tmp_path / "a.json")
    mixed = [tmp_path / "a.json", (tracks[1].times, tracks[1].f0), tracks[2]]
    assert vars(eggpro.score(mixed, estimates)) == vars(eggpro.score(tuple(tracks), estimates)) == expected


VOICED_HZ = np.full(2000, 100)
TIMES = 0.01 * np.arange(2000)


@pytest.mark.parametrize(
    ("reference", "estimate", "message"),
    [
        ([VOICED_HZ] * 2, [VOICED_HZ] * 3, "a list of 2 and a list of 3"),
        (VOICED_HZ, [VOICED_HZ], "one track and a list of 1"),
        ([VOICED_HZ] * 2, [VOICED_HZ, VOICED_HZ / 1000], r"estimate\[1\].*F0 in Hz"),
        ([TIMES, VOICED_HZ], [TIMES, VOICED_HZ], "suggests times"),
        ([(20, 100), (21, 100)], [(20, 100), (21, 100)], "1-D"),
        ([], [], "at least one frame"),
        ((TIMES, VOICED_HZ), (TIMES + 20, VOICED_HZ), r"\(0 to 19.99 s\).*\(20 to 39.99 s\).*no time in common"),
        ((TIMES + 100, VOICED_HZ), (TIMES, VOICED_HZ), "no time in common"),
    ],
)
def test_score_rejects_mismatched_arguments(reference, estimate, message):
    with pytest.raises(ValueError, match=message):
        eggpro.score(reference, estimate)
