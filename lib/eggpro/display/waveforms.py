"""Read segments and envelopes from a recording of any length in one pass, and plot waveforms."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from eggpro.util.arrays import Floats
from eggpro.util.streaming import map_chunks

MAX_COLUMNS = 4000  # more than the width of a figure in pixels
CHUNK_SAMPLES = 1 << 18


def iter_segments(blocks: Iterable[Floats], index_ranges: Sequence[tuple[int, int]]) -> Iterator[Floats]:
    """Yield the samples of each `(start, stop)` range. Starts must be sorted and non-negative; ranges may overlap.

    Examples
    --------
    >>> [part.tolist() for part in iter_segments([np.arange(3), np.arange(3, 6)], [(1, 4), (2, 3), (5, 9)])]
    [[1.0, 2.0, 3.0], [2.0], [5.0]]
    """
    remaining_blocks = iter(blocks)
    buffer, buffer_stop = np.zeros(0, np.float32), 0
    for start, stop in index_ranges:
        parts = [buffer[max(0, len(buffer) - (buffer_stop - start)) :]]
        while buffer_stop < stop and (block := next(remaining_blocks, None)) is not None:
            if start < buffer_stop + len(block):
                parts.append(block[max(0, start - buffer_stop) :])
            buffer_stop += len(block)
        buffer = np.concatenate(parts)
        yield buffer[: stop - start]


def compute_envelope(blocks: Iterable[Floats], frame_length: int) -> Floats:
    """Return the minimum and the maximum of each frame of `frame_length` samples, shape (2, n_frames)."""

    def compute_extrema(samples: Floats, start: int, valid_slice: slice) -> Floats:
        frame_starts = np.arange(0, len(samples), frame_length)
        return np.stack([np.minimum.reduceat(samples, frame_starts), np.maximum.reduceat(samples, frame_starts)])

    chunk_length = frame_length * max(1, CHUNK_SAMPLES // frame_length)
    return np.hstack(list(map_chunks(compute_extrema, blocks, chunk_length, 0)))


def plot_waveform(ax: Axes, samples: Floats, sr: float, *, start_s: float = 0.0, colour: str) -> None:
    """Plot `samples` from `start_s` on. If they are too many, plot their envelope, since decimation would alias."""
    frame_length = len(samples) // MAX_COLUMNS
    if frame_length < 4:
        ax.plot(start_s + np.arange(len(samples)) / sr, samples, linewidth=0.6, color=colour)
    else:
        minima, maxima = compute_envelope([samples], frame_length)
        times_s = start_s + (np.arange(len(minima)) + 0.5) * frame_length / sr
        ax.fill_between(times_s, minima, maxima, linewidth=0.4, color=colour)
