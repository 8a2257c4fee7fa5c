"""Plot all analyses of one sound on a shared time axis that pans and zooms in the browser."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from pathlib import Path

import numpy as np
from plotly import graph_objects as go
from plotly.offline import get_plotlyjs
from scipy.signal import ShortTimeFFT
from traitlets import Unicode

from eggpro.audio import SR
from eggpro.display.style import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY
from eggpro.pitch.registry import METHODS
from eggpro.research.explore.browser import ScriptWidget
from eggpro.research.explore.sound import Sound
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, Ints

PALETTE = (RED, "#999933", "#332288", ORANGE, GREEN, BLUE, "#882255", PINK, SKY)  # with three of Paul Tol's colours
COLOURS = dict(zip(METHODS, cycle(PALETTE)))
WAVEFORM_NAMES = ("Sound", "Mode 1", "Mode 2", "Mode 3", "Mode 4", "EGG")
MAX_WAVEFORM_POINTS = 3000  # in the visible time range, so zooming in shows more detail
WINDOW_LENGTH, HOP_LENGTH, FFT_SIZE = 768, 160, 1024
MIN_AXIS_LIMIT_HZ, MAX_FREQUENCY_HZ = 500, 1200
DYNAMIC_RANGE_DB = 60
LOWER_PANEL = {"yaxis": "y2", "hoverinfo": "x"}
LAYOUT = {
    "template": "simple_white",
    "height": 370,
    "margin": {"l": 60, "r": 30, "t": 25, "b": 40},
    "showlegend": True,
    "legend": {
        "orientation": "h",
        "y": 1,
        "yanchor": "bottom",
        "itemclick": False,
        "itemdoubleclick": False,
    },
    "modebar": {"orientation": "v", "uirevision": "constant"},  # an update keeps the selected drag mode
    "xaxis": {"title": {"text": "Time (s)", "standoff": 4}, "anchor": "y2"},
    "yaxis": {"title": {"text": "F0 (Hz)", "standoff": 4}, "domain": [0.44, 1], "fixedrange": True},
    "yaxis2": {
        "domain": [0, 0.41],
        "fixedrange": True,
        "range": [0.3 - len(WAVEFORM_NAMES), 0.6],
        "tickvals": [-row for row in range(len(WAVEFORM_NAMES))],
        "ticktext": WAVEFORM_NAMES,
    },
}


class SoundFigure(ScriptWidget):
    """The Plotly figure of the page. Every update replaces all of it, so the browser holds no state of its own.

    The upper panel has F0 over the spectrogram. The lower one has the waveforms of the sound, its modes and the
    reconstructed EGG.
    """

    _esm = Path(__file__).with_name("figure.js").read_text(encoding="utf-8")  # anywidget's documented hook
    plotly_source = Unicode(get_plotlyjs()).tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self.on_msg(lambda _, message, buffers: self.set_time_range(*message["timeRange"]))

    def show_sound(self, sound: Sound, tracks: Mapping[str, PitchTrack], *, keep_zoom: bool) -> None:
        """Plot `sound` with `tracks`, by method name. The time range is reset unless `keep_zoom` is set."""
        self._sound = sound
        self._traces = [_plot_spectrogram(sound.speech), *_plot_tracks(tracks, sound.reference), _plot_closures(sound)]
        max_f0_hz = max((np.nanquantile(track.f0, 0.98) for track in tracks.values() if track.voiced.any()), default=0)
        self._axis_limit_hz = np.clip(1.2 * max_f0_hz, MIN_AXIS_LIMIT_HZ, MAX_FREQUENCY_HZ).item()
        self.set_time_range(*(self._time_range_s if keep_zoom else (0, sound.duration_s)))

    def set_time_range(self, start_s: float, stop_s: float) -> None:
        """Send the figure to the browser, with the waveforms at the resolution of `start_s` to `stop_s`."""
        self._time_range_s: tuple[float, float] = start_s, stop_s
        figure = go.Figure([*self._traces, *_plot_waveforms(self._sound, start_s, stop_s)], LAYOUT)
        figure.update_layout(
            xaxis_range=self._time_range_s,
            xaxis_autorangeoptions={"minallowed": 0, "maxallowed": self._sound.duration_s},
            yaxis_range=(0, self._axis_limit_hz),
            meta={"file_stem": self._sound.file_stem},
        )
        self.json_store.value = figure.to_json()


def _plot_spectrogram(speech: Floats) -> go.Heatmap:
    """Plot the magnitude in integer dB, up to `MAX_FREQUENCY_HZ`."""
    stft = ShortTimeFFT(np.hanning(WINDOW_LENGTH), HOP_LENGTH, SR, mfft=FFT_SIZE)
    times, bin_count = np.arange(0, len(speech), HOP_LENGTH) / SR, MAX_FREQUENCY_HZ * FFT_SIZE // SR
    spectra = stft.stft(np.pad(speech, (0, WINDOW_LENGTH)), p0=0, p1=len(times))  # it rejects a very short signal
    level_db = 20 * np.log10(np.abs(spectra[:bin_count]) + 1e-12)
    level_db = (level_db - level_db.max() + DYNAMIC_RANGE_DB).clip(0).astype(np.uint8)
    return go.Heatmap(
        x=times, y=stft.f[:bin_count], z=level_db, colorscale=["white", "#999999"], showscale=False, hoverinfo="skip"
    )


def _plot_tracks(tracks: Mapping[str, PitchTrack], reference: PitchTrack | None) -> Iterator[go.Scatter]:
    """Plot `tracks` as markers, and `reference` as a line."""
    for index, (name, track) in enumerate(tracks.items(), start=1):
        size = 4 + 3.5 * (len(tracks) - index)  # larger markers stay visible behind smaller ones
        marker = {"color": COLOURS[name], "size": size}
        yield go.Scatter(x=track.times, y=track.f0, name=name, mode="markers", marker=marker)
    if reference is not None:
        yield go.Scatter(x=reference.times, y=reference.f0, name="True F0", line={"color": "black", "width": 1})


def _plot_closures(sound: Sound) -> go.Scatter:
    """Plot a marker below the EGG at each closure."""
    closures, marker = sound.egg.closures, {"color": RED, "size": 6, "symbol": "triangle-up"}
    heights = np.full(len(closures), 0.42 - len(WAVEFORM_NAMES))
    return go.Scatter(x=closures, y=heights, name="Closures", mode="markers", marker=marker, **LOWER_PANEL)


def _plot_waveforms(sound: Sound, start_s: float, stop_s: float) -> Iterator[go.Scatter]:
    """Plot each waveform from `start_s` to `stop_s`, normalised to its peak in that range.

    The EGG is normalised to its peak in the whole sound, so that it stays flat in an unvoiced segment.
    """
    start, stop = np.clip([int(start_s * SR), int(stop_s * SR) + 2], 0, len(sound.speech))
    style = {
        "mode": "lines",
        "line": {"width": 1, "color": GREY, "simplify": False},
        "showlegend": False,
        **LOWER_PANEL,
    }
    for row, (name, waveform) in enumerate(zip(WAVEFORM_NAMES, [sound.speech, *sound.modes, sound.egg.egg])):
        indices = _select_extreme_indices(waveform, start, stop)
        peak = np.abs(waveform if name == "EGG" else waveform[indices]).max(initial=1e-12)
        yield go.Scatter(x=indices / SR, y=0.45 * waveform[indices] / peak - row, name=name, **style)


def _select_extreme_indices(waveform: Floats, start: int, stop: int) -> Ints:
    """Decimate `waveform[start:stop]` to the indices of each block's minimum and maximum."""
    block_length = 1 + 2 * (stop - start) // MAX_WAVEFORM_POINTS
    offsets = np.arange(start, stop - block_length + 1, block_length)
    blocks = waveform[offsets[:, None] + np.arange(block_length)]
    return np.union1d(offsets + blocks.argmin(axis=1), offsets + blocks.argmax(axis=1))
