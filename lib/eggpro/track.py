"""The pitch contour that every method returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from eggpro.util.arrays import Bools, Floats, find_containing_interval, find_nearest_indices

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

    from eggpro.audio import AudioLike
    from eggpro.util.files import PathLike

MAX_INTERPOLATED_F0_RATIO = 1.2  # a larger ratio between adjacent frames is a discontinuity
MAX_PERIOD_RATIO = 1.35  # of consecutive glottal cycles; a larger one means creak or a missed closure
IRREGULAR_CYCLE_CONFIDENCE = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class PitchTrack:
    """A pitch contour. Every array has shape (n_frames,).

    Attributes
    ----------
    times : ndarray
        Frame centres in seconds, sorted in ascending order.
    f0_filled : ndarray
        F0 in Hz, with an estimate in unvoiced frames too.
    voiced : ndarray of bool
        The voicing decision.
    confidence : ndarray
        From 0 to 1.

    Examples
    --------
    >>> track = PitchTrack.from_f0([0.0, 0.01, 0.02], [0, 100, 102])
    >>> track.f0
    array([ nan, 100., 102.])
    """

    times: Floats
    f0_filled: Floats
    voiced: Bools
    confidence: Floats

    @classmethod
    def from_f0(cls, times: ArrayLike, f0: ArrayLike, confidence: ArrayLike | None = None) -> PitchTrack:
        """Create a track from F0 values that also encode the voicing.

        Parameters
        ----------
        times : array_like, shape (n_frames,)
            Frame centres in seconds.
        f0 : array_like, shape (n_frames,)
            F0 in Hz; 0, negative or NaN where unvoiced.
        confidence : array_like, shape (n_frames,), optional
            By default, 1 in voiced frames and 0 in the others.

        Returns
        -------
        PitchTrack
            Its `f0_filled` repeats the nearest voiced frame in unvoiced frames.
        """
        times_s, f0_hz = np.asarray(times, float), np.asarray(f0, float)
        if times_s.ndim != 1 or times_s.shape != f0_hz.shape:
            raise ValueError(f"times and f0 must be 1-D and equally long; got shapes {times_s.shape}, {f0_hz.shape}.")
        voiced = f0_hz > 0
        confidence = np.asarray(voiced if confidence is None else confidence, float)
        return cls(times_s, fill_gaps(times_s, f0_hz), voiced, confidence)

    @classmethod
    def join(cls, parts: Iterable[PitchTrack]) -> PitchTrack:
        """Concatenate consecutive tracks, such as those of a `PitchStream`. Their times are not shifted."""
        tracks = [part for part in parts if len(part)]
        if not tracks:
            return cls(np.zeros(0), np.zeros(0), np.zeros(0, bool), np.zeros(0))
        return cls(*(np.concatenate([getattr(track, field.name) for track in tracks]) for field in fields(cls)))

    @property
    def f0(self) -> Floats:
        """F0 in Hz, NaN where unvoiced."""
        return np.where(self.voiced, self.f0_filled, np.nan)

    def __len__(self) -> int:
        return len(self.times)

    def at(self, times: ArrayLike) -> PitchTrack:
        """Resample the contour.

        F0 is interpolated linearly, except across a discontinuity or a voicing boundary, where it is that of the
        nearest frame. Voicing is that of the nearest frame, and confidence is interpolated linearly.

        Parameters
        ----------
        times : array_like, shape (n_times,)
            Times in seconds. Beyond the ends of the track, its first or last frame is repeated.

        Returns
        -------
        PitchTrack
            One frame for each of `times`.
        """
        times_s = np.asarray(times, float)
        nearest = find_nearest_indices(self.times, times_s - 1e-9)  # a tie goes to the earlier frame despite rounding
        left = np.maximum(np.searchsorted(self.times, times_s) - 1, 0)
        right = np.minimum(left + 1, len(self) - 1)
        left_f0, right_f0 = self.f0_filled[left], self.f0_filled[right]
        is_continuous = np.maximum(left_f0, right_f0) < MAX_INTERPOLATED_F0_RATIO * np.minimum(left_f0, right_f0)
        is_continuous &= self.voiced[left] == self.voiced[right]
        f0 = np.where(is_continuous, np.interp(times_s, self.times, self.f0_filled), self.f0_filled[nearest])
        return PitchTrack(times_s, f0, self.voiced[nearest], np.interp(times_s, self.times, self.confidence))

    def with_threshold(self, threshold: float | None) -> PitchTrack:
        """Return a track that is voiced where `confidence > threshold`. None keeps the current voicing."""
        return self if threshold is None else replace(self, voiced=self.confidence > threshold)

    def between(self, start: float, stop: float) -> PitchTrack:
        """Return the frames with `start <= time < stop`, in seconds."""
        rows = slice(*np.searchsorted(self.times, [start, stop]))
        return PitchTrack(self.times[rows], self.f0_filled[rows], self.voiced[rows], self.confidence[rows])

    def to_columns(self) -> dict[str, Floats]:
        """Return the columns of a saved track, keyed by their headers."""
        return {
            "time_s": self.times,
            "f0_hz": self.f0,
            "confidence": self.confidence,
            "f0_filled_hz": self.f0_filled,
        }

    def summary(self) -> dict[str, float]:
        """Summarise the voiced frames.

        Returns
        -------
        dict
            The median, minimum, 5th and 95th percentile and maximum of F0 in Hz, which are NaN if no frame is
            voiced, and the fraction of frames that are voiced (`voiced_share`).
        """
        f0 = self.f0_filled[self.voiced]
        values = np.percentile(f0, [50, 0, 5, 95, 100]) if len(f0) else np.full(5, np.nan)
        names = ["median_f0_hz", "min_f0_hz", "p05_f0_hz", "p95_f0_hz", "max_f0_hz"]
        return dict(zip(names, values.tolist())) | {"voiced_share": len(f0) / len(self) if len(self) else np.nan}

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with one row per frame: the columns of `to_columns`, and `voiced`."""
        import pandas as pd

        return pd.DataFrame(self.to_columns()).assign(voiced=self.voiced)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the track to a file.

        Parameters
        ----------
        path : path
            Its suffix selects the format: `.csv`, `.json` (lossless) or Praat's `.PitchTier` (voiced frames only).
        overwrite : bool
            Replace an existing file instead of raising `FileExistsError`.
        """
        from eggpro.formats.tracks import save_track

        save_track(self, path, overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> PitchTrack:
        """Read a saved track, Praat's Pitch or PitchTier, or another tool's table of times and F0.

        Parameters
        ----------
        path : path
            The file. Its format is detected from its content.
        **options
            `hop_s`, `skip_empty`, `f0_column` and `threshold`, as for `eggpro.formats.tracks.load_track`.

        Returns
        -------
        PitchTrack
        """
        from eggpro.formats.tracks import load_track

        return load_track(path, **options)

    def plot(
        self,
        y: AudioLike | None = None,
        *,
        sr: int | None = None,
        ax: Axes | None = None,
        label: str | None = None,
        color: ColorType | None = None,
    ) -> Axes:
        """Plot the contour.

        Parameters
        ----------
        y : path or array_like, optional
            Speech, whose spectrogram is plotted as the background.
        sr : int, optional
            Sample rate of an array `y` in Hz.
        ax : Axes, optional
            By default, a new figure is created.
        label : str, optional
            The track's name in the legend, which is then shown.
        color : matplotlib colour, optional
            By default, each track in `ax` gets another colour.

        Returns
        -------
        Axes

        Examples
        --------
        >>> times = np.arange(100) * 0.01
        >>> ax = PitchTrack.from_f0(times, 100 + 50 * times).plot(label="Reference", color="black")
        >>> ax = PitchTrack.from_f0(times, 105 + 40 * times).plot(ax=ax, label="Estimate")
        """
        from eggpro.display.tracks import plot_track

        return plot_track(self, y, sr=sr, ax=ax, label=label, color=color)

    def __repr__(self) -> str:
        stats = self.summary()
        return (
            f"PitchTrack({len(self)} frames, {stats['voiced_share']:.0%} voiced, median {stats['median_f0_hz']:.1f} Hz)"
        )

    def _repr_png_(self) -> bytes:
        from eggpro.display.tracks import render_thumbnail

        return render_thumbnail(self)


def convert_cycles_to_track(starts: Floats, ends: Floats, times: Floats) -> PitchTrack:
    """Sample the glottal cycles between `starts` and `ends` (s) at the frame `times` (s).

    A frame is voiced if it lies inside a cycle, and its period is interpolated between the centres of the cycles. Its
    confidence is 1, or `IRREGULAR_CYCLE_CONFIDENCE` if an adjacent period differs by more than `MAX_PERIOD_RATIO`.
    """
    f0_hz, confidence = np.zeros((2, len(times)))
    if len(starts):
        periods = ends - starts
        is_contiguous = starts[1:] == ends[:-1]
        is_jump = is_contiguous & (np.abs(np.diff(np.log(periods))) > np.log(MAX_PERIOD_RATIO))
        is_irregular = np.append(is_jump, False) | np.append(False, is_jump)
        cycle_indices = find_containing_interval(starts, ends, times, include_end=True)
        is_voiced = cycle_indices >= 0
        f0_hz[is_voiced] = 1 / np.interp(times[is_voiced], starts + periods / 2, periods)
        confidence[is_voiced] = np.where(is_irregular[cycle_indices[is_voiced]], IRREGULAR_CYCLE_CONFIDENCE, 1)
    return PitchTrack.from_f0(times, f0_hz, confidence)


def fill_gaps(times: Floats, f0: Floats) -> Floats:
    """Replace each F0 that is not positive by that of the nearest voiced frame, or by NaN if no frame is voiced."""
    voiced = f0 > 0
    return f0[voiced][find_nearest_indices(times[voiced], times)] if voiced.any() else np.full(len(f0), np.nan)


def make_frame_times(duration_s: float, hop_s: float = 0.01) -> Floats:
    """Return the multiples of `hop_s` from 0 to `duration_s` inclusive: the frame times of a centred spectrogram."""
    return np.arange(int(duration_s / hop_s + 1e-7) + 1) * hop_s
