import numpy as np
from signals import make_voice

from eggpro.audio import open_recording
from eggpro.research.corpora.labels import compute_cycle_labels, compute_ensemble_labels


def test_compute_ensemble_labels_rejects_quiet_hum_and_keeps_voice_at_same_f0():
    speech = np.concatenate([make_voice(120), 0.02 * make_voice(120), make_voice(200)])
    times, f0_hz = compute_ensemble_labels(open_recording(speech, 16000)).T
    assert not f0_hz[(times > 1.1) & (times < 1.9)].any()
    np.testing.assert_allclose(f0_hz[(times > 0.1) & (times < 0.9)], 120, rtol=0.01)


def test_compute_cycle_labels_marks_irregular_cycles_as_unknown():
    closures = np.array([0.005, 0.015, 0.025, 0.035, 0.055])
    labels = compute_cycle_labels(closures[:-1], closures[1:], duration_s=0.06)
    np.testing.assert_allclose(labels[:, 1], [0, 100, 100, np.nan, np.nan, np.nan, 0])
