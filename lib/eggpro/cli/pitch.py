"""The command `eggpro pitch`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np

from eggpro.api.pitch import resolve_pitch_options, track_pitch
from eggpro.audio import open_recording
from eggpro.cli.batch import Row
from eggpro.cli.figures import TimeRange
from eggpro.cli.options import BATCH_OPTIONS, EXISTING_PATH, TABLE_OPTIONS, TableOptions, add_format_option
from eggpro.cli.tables import Analysis, run_table_command
from eggpro.formats.pitch_tier import TIME_TOLERANCE_S, convert_points_to_track, insert_frames, is_stylised
from eggpro.formats.praat import Interval, read_contour
from eggpro.formats.tracks import TRACK_FORMATTERS
from eggpro.intervals import Table, tabulate_track_points
from eggpro.pitch.registry import DEFAULT_METHOD, METHODS
from eggpro.track import PitchTrack
from eggpro.util.arrays import find_nearest_indices

if TYPE_CHECKING:
    from matplotlib.figure import Figure

F0_TOLERANCE_HZ = 1e-3
DURATION_TOLERANCE_S = 0.05  # decoders of a lossy file differ in the padding that they remove


@click.command(params=[*BATCH_OPTIONS, *TABLE_OPTIONS])
@click.option("--corrected", type=EXISTING_PATH, help="Take F0 from this PitchTier, or from those in this directory.")
@add_format_option(TRACK_FORMATTERS)
@click.option("-m", "--method", type=click.Choice(list(METHODS)), default=DEFAULT_METHOD, show_default=True)
@click.option("--fmin", type=float, help="Lowest F0 in Hz.  [default: the method's]")
@click.option("--fmax", type=float, help="Highest F0 in Hz.  [default: the method's]")
@click.option(
    "--hop",
    "hop_s",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.01,
    show_default=True,
    help="Frame step in seconds.",
)
@click.option("--threshold", type=float, help="The confidence above which a frame is voiced.  [default: the method's]")
@click.option("--checkpoint", type=EXISTING_PATH, help="Other weights for the method neural or eggcodec.")
def pitch(hop_s: float, **values: Any) -> None:
    """Track the pitch of files or directories.

    One file prints its track. Several print a summary with one row per file, and --output stores their tracks.

    \b
    eggpro pitch a.wav > a.csv
    eggpro pitch a.wav -o a.PitchTier --plot
    eggpro pitch recordings/ -o tracks/ > summary.csv
    eggpro pitch recordings/ --textgrid recordings/ --tier vowels > vowels.csv
    eggpro pitch recordings/ --textgrid recordings/ --points 10 --corrected fixed/ > contours.csv
    """
    method_options = {name: values.pop(name) for name in ("method", "fmin", "fmax", "checkpoint", "threshold")}
    options = TableOptions(**values)
    try:
        resolve_pitch_options(**method_options)
    except (OSError, ValueError) as error:
        raise click.UsageError(str(error)) from None

    def analyse_recording(path: Path, pitch_tier_path: Path | None) -> tuple[Analysis, list[str]]:
        track = detailed_track = track_pitch(path, hop_s=hop_s, channel=options.channel, **method_options)
        if pitch_tier_path:
            duration_s = open_recording(path, channel=0).duration_s
            track, detailed_track = _apply_pitch_tier(track, pitch_tier_path, hop_s, duration_s)
        return _PitchAnalysis(track, detailed_track, path, options), []

    run_table_command(
        analyse_recording,
        options,
        output_formats=TRACK_FORMATTERS,
        correction_class="PitchTier",
        skip_egg_files=True,
        checkpoint=method_options["checkpoint"],
    )


class _PitchAnalysis(NamedTuple):
    """The `Analysis` of a pitch track."""

    track: PitchTrack
    detailed_track: PitchTrack  # also has the points of a correction that lie between frames
    path: Path
    options: TableOptions

    def format_result(self, output_format: str) -> Iterable[str]:
        return TRACK_FORMATTERS[output_format](self.track)

    def summarise(self, start_s: float, end_s: float) -> Row:
        return self.track.between(start_s, end_s).summary()

    def tabulate_details(self, intervals: Sequence[Interval]) -> Table:
        return tabulate_track_points(self.detailed_track, intervals, self.options.points or 1)

    def plot_figures(self, time_ranges: list[TimeRange]) -> Iterator[Figure]:
        from eggpro.display.tracks import plot_pitch_segments, plot_recording_pitch

        recording = open_recording(self.path, channel=self.options.channel)
        if time_ranges:
            yield from plot_pitch_segments(self.track, recording, time_ranges)
        else:
            yield plot_recording_pitch(self.track, recording)


def _apply_pitch_tier(track: PitchTrack, path: Path, hop_s: float, duration_s: float) -> tuple[PitchTrack, PitchTrack]:
    """Give `track` the voicing and F0 of the PitchTier at `path`. Changed frames get a confidence of 1 or 0.

    Return the corrected track, and a copy that also has the tier's points between frames. Raise `ValueError` unless
    the tier spans the recording's `duration_s`.
    """
    contour = read_contour(path, path.read_bytes())
    point_times, point_f0_hz = contour.times[contour.f0 > 0], contour.f0[contour.f0 > 0]
    start_s, end_s = contour.start_s, point_times.max(initial=contour.end_s)
    tier = convert_points_to_track(point_times, point_f0_hz, start_s, end_s, fallback_hop_s=hop_s)
    max_shortfall_s = np.diff(tier.times).max(initial=hop_s)  # a saved track ends at its last frame
    if max(abs(start_s), end_s - duration_s, duration_s - end_s - max_shortfall_s) > DURATION_TOLERANCE_S:
        raise ValueError(
            f"{path} lasts {end_s - start_s:.3f} s (from {start_s:g} to {end_s:g} s), but the recording lasts "
            f"{duration_s:.3f} s. It may belong to another recording."
        )
    frames = tier.at(track.times)
    voiced, f0_hz = frames.voiced, frames.f0_filled
    is_tracker_point = np.abs(track.at(point_times).f0 - point_f0_hz) <= F0_TOLERANCE_HZ
    if is_stylised(point_times, point_f0_hz) and is_tracker_point.any():
        # The gaps of a stylised tier are not unvoiced segments, so keep the tracker's voicing.
        voiced |= track.voiced & (track.times >= point_times[0]) & (track.times <= point_times[-1])
        f0_hz = np.interp(track.times, point_times, point_f0_hz)
    is_moved = voiced & (np.abs(f0_hz - track.f0_filled) > F0_TOLERANCE_HZ)
    confidence = np.where(is_moved | (voiced != track.voiced), voiced, track.confidence)
    corrected = PitchTrack(track.times, np.where(is_moved, f0_hz, track.f0_filled), voiced, confidence)
    is_off_frame = np.abs(point_times - track.times[find_nearest_indices(track.times, point_times)]) > TIME_TOLERANCE_S
    return corrected, insert_frames(corrected, point_times[is_off_frame], point_f0_hz[is_off_frame])
