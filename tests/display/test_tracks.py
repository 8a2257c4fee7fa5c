"""Test the figures of pitch tracks and reconstructed EGGs."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from signals import make_voice

from eggpro import PitchTrack, Reconstruction
from eggpro.audio import open_recording
from eggpro.display.tracks import plot_pitch_segments, plot_recording_pitch

SR = 16000


def test_plot_pitch_segments_shows_samples_and_spectrum_of_range():
    samples = np.concatenate([make_voice(100), make_voice(300)])
    times_s = np.arange(201) / 100
    track = PitchTrack.from_f0(times_s, np.where(times_s < 1, 100, 300))
    (figure,) = plot_pitch_segments(track, open_recording(samples, SR), [(1.2, 1.4)])
    waveform_ax, f0_ax = figure.axes
    plotted_times_s, plotted_samples = waveform_ax.lines[0].get_data()
    np.testing.assert_allclose(plotted_samples, samples[np.round(plotted_times_s * SR).astype(int)], atol=1e-6)
    levels_db, (start_s, end_s, min_hz, max_hz) = f0_ax.images[0].get_array(), f0_ax.images[0].get_extent()
    assert start_s < 1.2 < 1.4 < end_s and set(f0_ax.lines[0].get_ydata()) == {300}
    peak_hz = min_hz + (levels_db.mean(axis=1).argmax() + 0.5) / len(levels_db) * (max_hz - min_hz)
    assert peak_hz == pytest.approx(300, abs=8)


@pytest.mark.slow
def test_plot_recording_pitch_uses_one_row_per_minute_for_25_minutes():
    times_s = np.arange(150_001) / 100
    track = PitchTrack.from_f0(times_s, 100 + times_s // 60)
    axes = plot_recording_pitch(track, open_recording(np.zeros(1500 * 4000, np.float32), 4000)).axes
    assert [ax.get_xlim() for ax in axes] == [(60 * row, 60 * row + 60) for row in range(25)]
    assert [set(ax.lines[0].get_ydata()) for ax in axes] == [{100 + row} for row in range(25)]


def test_plot_track_shows_median_of_long_track():
    times_s = np.arange(150_000) / 100
    track = PitchTrack.from_f0(times_s, np.random.default_rng(0).normal(100 + times_s / 15, 10))
    plotted_times_s, median_hz = track.plot(ax=Figure().subplots()).lines[0].get_data()
    np.testing.assert_allclose(median_hz, 100 + np.array(plotted_times_s) / 15, atol=2)


@pytest.mark.parametrize("frame_count", [100, 13_000])
def test_plot_track_distinguishes_tracks_in_shared_axes(frame_count):
    track = PitchTrack.from_f0(np.arange(frame_count) / 100, np.full(frame_count, 100))
    ax = track.plot(ax=Figure().subplots(), label="Reference", color="black")
    for label in ("A", "B"):
        track.plot(ax=ax, label=label)
    colours = [line.get_color() for line in ax.lines]
    assert colours[0] == "black" and len(set(colours)) == 3
    assert {text.get_text().split(",")[0] for text in ax.get_legend().texts} >= {"Reference", "A", "B"}


def test_plot_reconstruction_preserves_peak_of_long_egg():
    egg = np.zeros(1_000_000, np.float32)
    egg[123_457] = 1
    ax = Reconstruction(egg, SR, np.zeros(0)).plot(ax=Figure().subplots())
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == 1
