import numpy as np
import pytest
from signals import compute_cents_error

from eggpro.neural.features import HOP, TRACKER_SR
from eggpro.research.models.tracker_dataset import CLIP_FRAMES, CLIP_LENGTH, reverse_segment, sample_segment

SPEED_FACTORS = np.exp(0.15 * np.sin(2 * np.pi * 1.7 * np.arange(CLIP_LENGTH) / TRACKER_SR))


@pytest.mark.parametrize("speed", [0.8, 1.3])
@pytest.mark.parametrize("speed_factors", [None, SPEED_FACTORS], ids=["constant", "varying"])
def test_sample_segment_has_the_f0_of_its_labels(make_vibrato_utterance, speed, speed_factors):
    speech, f0 = sample_segment(make_vibrato_utterance(6), speed, speed_factors, np.random.default_rng(0))
    assert len(speech) == CLIP_LENGTH
    indices = np.flatnonzero((speech[:-1] < 0) & (speech[1:] >= 0))  # once per cycle, where all harmonics cross zero
    crossings = indices + speech[indices] / (speech[indices] - speech[indices + 1])
    expected = np.interp((crossings[1:] + crossings[:-1]) / 2, np.arange(CLIP_FRAMES) * HOP, f0)
    assert np.quantile(compute_cents_error(TRACKER_SR / np.diff(crossings), expected), 0.95) < 10


def test_reverse_segment_maps_frame_centres_onto_frame_centres():
    speech = np.arange(CLIP_LENGTH, dtype=np.float32)
    reversed_speech, reversed_labels = reverse_segment(speech, speech[::HOP])
    assert len(reversed_speech) == CLIP_LENGTH
    np.testing.assert_array_equal(reversed_speech[::HOP], reversed_labels)
    assert reversed_labels[0] > reversed_labels[-1]
