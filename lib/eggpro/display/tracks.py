"""Plot pitch tracks and reconstructed EGGs, over the spectrogram of their recording."""

import io
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from eggpro.audio import SR, AudioLike, Recording, open_recording
from eggpro.display.overview import MAX_SINGLE_ROW_S, plot_overview
from eggpro.display.style import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY
from eggpro.display.waveforms import iter_segments, plot_waveform
from eggpro.reconstruction import Reconstruction
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, extract_frames
from eggpro.util.streaming import map_chunks

WINDOW = np.hanning(800)  # 50 ms, which resolves the harmonics
FFT_SIZE = 2048
MIN_HOP = 80  # samples
DYNAMIC_RANGE_DB = 65
MAX_SPECTROGRAM_COLUMNS = 1500
MAX_PLOTTED_FRAMES = 12_000  # two minutes; more dots would merge into a bar
SUMMARY_SEGMENTS = 150  # for a track with more voiced frames
TRACK_COLOURS = (BLUE, ORANGE, GREEN, PINK, GREY)
SPECTROGRAM_TRACK_COLOURS = (SKY, "white", GREEN, "black")  # these contrast with the colour map
MAX_PLOTTED_CLOSURES = 200_000
SEGMENT_MARGINS = {"left": 0.085, "right": 0.975, "top": 0.91, "bottom": 0.11, "hspace": 0.08}


def plot_spectrogram(recording: Recording, ax: Axes, max_hz: float, *, start_s: float = 0.0) -> None:
    """Plot a narrow-band spectrogram.

    Parameters
    ----------
    recording : Recording
        The signal, of any length.
    ax : Axes
        The target axes.
    max_hz : float
        The upper limit of the frequency axis.
    start_s : float
        The time of the recording's first sample.
    """
    hop = max(MIN_HOP, int(recording.duration_s * SR / MAX_SPECTROGRAM_COLUMNS))
    bin_count = int(max_hz * FFT_SIZE / SR) + 2

    def compute_magnitudes(speech: Floats, start: int, valid_slice: slice) -> Floats:
        centres = np.arange(valid_slice.start, valid_slice.stop or len(speech) + 1, hop)
        return np.abs(np.fft.rfft(extract_frames(speech, centres, len(WINDOW)) * WINDOW, FFT_SIZE)[:, :bin_count])

    magnitudes = map_chunks(compute_magnitudes, recording.iter_blocks(SR), hop * max(1, 10 * SR // hop), len(WINDOW))
    levels_db = 20 * np.log10(np.concatenate(list(magnitudes)).T + 1e-9)
    left, right = start_s + np.array([-0.5, levels_db.shape[1] - 0.5]) * hop / SR
    bottom, top = np.array([-0.5, len(levels_db) - 0.5]) * SR / FFT_SIZE
    max_db = max(levels_db.max(), -DYNAMIC_RANGE_DB)  # so that digital silence is dark
    ax.imshow(
        levels_db,
        "magma",
        vmin=max_db - DYNAMIC_RANGE_DB,
        vmax=max_db,
        interpolation="bilinear",
        origin="lower",
        aspect="auto",
        extent=(left, right, bottom, top),
    )
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)", ylim=(0, max_hz))


def plot_track(
    track: PitchTrack,
    y: AudioLike | None,
    *,
    sr: int | None,
    ax: Axes | None,
    label: str | None,
    color: ColorType | None,
) -> Axes:
    """Plot each voiced frame, or the percentiles of a long track. `PitchTrack.plot` documents the arguments."""
    ax = ax or _create_axes()
    ax.set(xlabel="Time (s)", ylabel="F0 (Hz)")
    if y is not None:
        plot_spectrogram(open_recording(y, sr), ax, _choose_frequency_limit(track))
    palette = SPECTROGRAM_TRACK_COLOURS if ax.images else TRACK_COLOURS
    colour = palette[len(ax.lines) % len(palette)] if color is None else color
    if track.voiced.sum() <= MAX_PLOTTED_FRAMES:
        ax.plot(track.times, track.f0, ".", markersize=3, color=colour, label=label)
    else:
        _plot_f0_percentiles(track, ax, colour, label)
    if label:
        ax.legend(fontsize=8, markerscale=2.5, facecolor="0.7" if ax.images else "inherit")
    return ax


def plot_reconstruction(result: Reconstruction, y: AudioLike | None, *, sr: int | None, ax: Axes | None) -> Axes:
    """Plot the estimated EGG, with a marker above each closure. `Reconstruction.plot` documents the arguments."""
    ax = ax or _create_axes()
    ax.set_xlabel("Time (s)")
    if y is not None:
        plot_spectrogram(open_recording(y, sr), ax, 4000)
        ax = ax.twinx()  # type: ignore[assignment]
    plot_waveform(ax, result.egg, result.sr, colour=BLUE if y is None else SKY)
    closures_s = result.closures[:: 1 + len(result.closures) // MAX_PLOTTED_CLOSURES]
    ax.plot(closures_s, np.full(len(closures_s), 1.1 * result.egg.max()), "|", color=RED, label="Closures")
    ax.set_ylabel("Estimated EGG")
    return ax


def render_thumbnail(result: PitchTrack | Reconstruction) -> bytes:
    """Return the small PNG image that represents `result` in a notebook."""
    figure = Figure((7, 2.2), layout="constrained")
    result.plot(ax=figure.subplots()).set_title(repr(result), fontsize=9)
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def plot_recording_pitch(track: PitchTrack, recording: Recording) -> Figure:
    """Plot a track with its whole recording: over the spectrogram if it is short, or else as an overview."""
    if recording.duration_s > MAX_SINGLE_ROW_S:
        return plot_overview(recording, track.times, track.f0)
    return next(plot_pitch_segments(track, recording, [(0, recording.duration_s)]))


def plot_pitch_segments(
    track: PitchTrack, recording: Recording, time_ranges: Sequence[tuple[float, float]]
) -> Iterator[Figure]:
    """Plot the waveform, the spectrogram and F0 of several segments, in one pass over the recording.

    Parameters
    ----------
    track : PitchTrack
        The track of the whole recording.
    recording : Recording
        The signal.
    time_ranges : sequence of (float, float)
        The start and end of each segment in seconds, sorted by start.

    Yields
    ------
    Figure
        One for each segment.
    """
    margin = len(WINDOW) // 2  # so that the spectrogram is valid up to the edges
    index_ranges = [
        (max(0, round(start_s * SR) - margin), max(0, round(end_s * SR) + margin)) for start_s, end_s in time_ranges
    ]
    segments = iter_segments(recording.iter_blocks(SR), index_ranges)
    for (start_s, end_s), (start, _), samples in zip(time_ranges, index_ranges, segments):
        figure = Figure((9, 4.6))
        waveform_ax, f0_ax = figure.subplots(2, sharex=True, height_ratios=[1, 2.4], gridspec_kw=SEGMENT_MARGINS)
        segment = track.between(start_s, end_s)
        max_hz = _choose_frequency_limit(segment)
        if len(samples):  # a TextGrid may be longer than its recording
            plot_waveform(waveform_ax, samples, SR, start_s=start / SR, colour=GREY)
            plot_spectrogram(open_recording(samples, SR), f0_ax, max_hz, start_s=start / SR)
        size = 9 if end_s - start_s < 1 else 5
        f0_ax.plot(
            segment.times, segment.f0, ".", markersize=size, color=SKY, markeredgecolor="black", markeredgewidth=0.3
        )
        waveform_ax.set_ylabel("Waveform")
        f0_ax.set(xlim=(start_s, end_s), ylim=(0, max_hz), xlabel="Time (s)", ylabel="F0 and spectrum (Hz)")
        f0_ax.ticklabel_format(axis="x", useOffset=False)
        yield figure


def _choose_frequency_limit(track: PitchTrack) -> float:
    """Return an upper axis limit in Hz that leaves space for one or two harmonics above `track`."""
    return 1.6 * float(track.f0_filled[track.voiced].max(initial=350))


def _plot_f0_percentiles(track: PitchTrack, ax: Axes, colour: ColorType, label: str | None) -> None:
    """Plot the median F0 of `SUMMARY_SEGMENTS` equal segments, with a band from the 5th to the 95th percentile."""
    edges_s = np.linspace(track.times[0], track.times[-1], SUMMARY_SEGMENTS + 1)
    times_s = (edges_s[:-1] + edges_s[1:]) / 2
    summaries = [track.between(start_s, end_s).summary() for start_s, end_s in pairwise(edges_s)]
    low_hz, median_hz, high_hz = ([row[f"{name}_f0_hz"] for row in summaries] for name in ("p05", "median", "p95"))
    ax.fill_between(times_s, low_hz, high_hz, color=colour, alpha=0.3, linewidth=0, label="5th to 95th percentile")
    ax.plot(times_s, median_hz, ".-", markersize=3, color=colour, label=f"{label}, median F0" if label else "Median F0")
    ax.legend(loc="upper right", ncols=2, fontsize=8)


def _create_axes() -> Axes:
    """Return the axes of a new pyplot figure."""
    import matplotlib.pyplot as plt  # selects a backend, which the other plots do not need

    return plt.subplots(figsize=(9, 3.2), layout="constrained")[1]
