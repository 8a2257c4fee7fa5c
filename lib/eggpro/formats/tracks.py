"""Save pitch tracks, and load those of eggpro, Praat and other trackers."""

import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from eggpro.formats import praat
from eggpro.formats.csv_writer import ROWS_PER_CHUNK, format_columns_csv
from eggpro.formats.pitch_tier import convert_points_to_track, insert_unvoiced_frames
from eggpro.formats.praat import format_pitch_tier
from eggpro.formats.validation import validate_f0_range, validate_times
from eggpro.track import PitchTrack, fill_gaps
from eggpro.util.arrays import Floats, make_batch_slices
from eggpro.util.files import PathLike, write_text

JSON_FORMAT_VERSION = 1
MIN_VOICED_FLAG = 0.5  # a voicing column holds 0 and 1, or a probability
MAX_CONFIDENCE = 1.5  # an interpolated correlation may exceed 1 slightly; a percentage exceeds it by far


class AllVoicedWarning(UserWarning):
    """A table has an F0 in every frame and a confidence column, but was loaded without a threshold."""

    @property
    def path(self) -> Path:
        """Path of the table."""
        return self.args[0]

    def __str__(self) -> str:
        return (
            f"All frames count as voiced in {self.path}. "
            "To use its confidence column, read it with PitchTrack.load(path, threshold=...)."
        )


def format_track_csv(track: PitchTrack) -> Iterator[str]:
    """Yield `track` as CSV, in chunks."""
    return format_columns_csv(track.to_columns())


def format_track_json(track: PitchTrack) -> Iterator[str]:
    """Yield `track` as JSON at full precision, in chunks. NaN becomes null."""
    yield f'{{"format": {JSON_FORMAT_VERSION}'
    for name, column in track.to_columns().items():
        yield f',\n "{name}": ['
        for batch in make_batch_slices(len(column), ROWS_PER_CHUNK):
            separator = ", " if batch.start else ""
            yield separator + json.dumps(column[batch].tolist())[1:-1].replace("NaN", "null")
        yield "]"
    yield "}\n"


TRACK_FORMATTERS: dict[str, Callable[[PitchTrack], Iterator[str]]] = {
    "csv": format_track_csv,
    "json": format_track_json,
    "PitchTier": format_pitch_tier,
}


def save_track(track: PitchTrack, path: PathLike, *, overwrite: bool) -> None:
    """Write `track` in the format that the suffix of `path` names, regardless of its case."""
    formatter = {f".{name.lower()}": value for name, value in TRACK_FORMATTERS.items()}.get(Path(path).suffix.lower())
    if formatter is None:
        raise ValueError(f"path must end in one of .{', .'.join(TRACK_FORMATTERS)}; got {path}.")
    write_text(path, formatter(track), overwrite=overwrite)


def load_track(
    path: PathLike,
    *,
    hop_s: float | None = None,
    skip_empty: bool = False,
    f0_column: str | int | None = None,
    threshold: float | None = None,
) -> PitchTrack:
    """Read eggpro's JSON, Praat's Pitch or PitchTier, or a table of times and F0 in Hz.

    Parameters
    ----------
    path : path
        The file. Its format is detected from its content.
    hop_s : float, optional
        Frame step in seconds, for a table without times.
    skip_empty : bool
        Treat an empty F0 in a table as unknown instead of unvoiced, and drop its frame.
    f0_column : str or int, optional
        Name, or number from 1, of a table's column of F0 in Hz.
    threshold : float, optional
        From 0 to 1. A frame is voiced only if its confidence is above this.

    Returns
    -------
    PitchTrack

    Warns
    -----
    AllVoicedWarning
        If a table encodes voicing only in its confidence column, as CREPE's does, and `threshold` is None.
    """
    from eggpro.formats.table_reader import read_table  # commands that only write tracks start without it

    if hop_s is not None and not 0 < hop_s < np.inf:
        raise ValueError(f"hop_s must be a positive, finite time in seconds; got {hop_s}.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be from 0 to 1; got {threshold}.")
    path = Path(path)
    content = path.read_bytes()
    contour = praat.read_contour(path, content) if praat.is_praat_file(content) else None
    try:
        if contour:
            return _apply_threshold(_convert_contour(contour), threshold, has_confidence=contour.strength is not None)
        # Only ASCII characters are significant, so those of a title in a legacy code page may be replaced.
        text = content.decode(json.detect_encoding(content), "replace")
        if text.lstrip().startswith("{"):
            return _apply_threshold(_parse_json(text), threshold, has_confidence=True)
        table = read_table(text, hop_s, f0_column)
        track = _apply_threshold(_convert_table(table, skip_empty), threshold, has_confidence="confidence" in table)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if threshold is None and table.keys() == {"time", "f0", "confidence"} and (table["f0"] > 0).all():
        warnings.warn(AllVoicedWarning(path), stacklevel=2)
    return track


def _convert_contour(contour: praat.Contour) -> PitchTrack:
    """Validate a Pitch or a PitchTier, and convert it to a track."""
    validate_times(contour.times, "point")
    validate_f0_range(contour.f0)
    if contour.strength is None:
        return convert_points_to_track(contour.times, contour.f0, contour.start_s, contour.end_s)
    return PitchTrack.from_f0(contour.times, contour.f0, contour.strength)


def _parse_json(text: str) -> PitchTrack:
    """Parse and validate the output of `format_track_json`."""
    try:
        document = json.loads(text)
        if (version := document["format"]) != JSON_FORMAT_VERSION:
            raise ValueError(f"got format {version}; upgrade eggpro to read it")
        columns = np.array([document[name] for name in ("time_s", "f0_hz", "confidence", "f0_filled_hz")], float)
        if columns.ndim != 2 or columns.size == 0:
            raise ValueError("got no frames")
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"expected a track that eggpro saved in format {JSON_FORMAT_VERSION}: {error}.") from None
    times, f0, confidence, f0_filled = (np.asarray(column) for column in columns)
    validate_f0_range(f0)
    if not np.isfinite(times).all() or (np.diff(times) < 0).any():  # user-defined times may repeat or be far apart
        validate_times(times, "frame")
    return PitchTrack(times, np.where(f0 > 0, f0, f0_filled), f0 > 0, confidence)


def _convert_table(table: dict[str, Floats], skip_empty: bool) -> PitchTrack:
    """Convert the result of `read_table` to a track. If all rows are voiced, the gaps between them are unvoiced."""
    if skip_empty:
        table = {name: column[~np.isnan(table["f0"])] for name, column in table.items()}
    times, f0 = table["time"], table["f0"]
    if len(times) == 0:
        raise ValueError("every F0 is empty, so skip_empty leaves no frame.")
    voiced = (f0 > 0) & (table.get("voiced", 1) >= MIN_VOICED_FLAG)
    f0_filled = np.where(voiced, f0, fill_gaps(times, table.get("f0_filled", f0)))
    track = PitchTrack(times, f0_filled, voiced, table.get("confidence", voiced.astype(float)))
    return insert_unvoiced_frames(track, times[0], times[-1]) if voiced.all() and not skip_empty else track


def _apply_threshold(track: PitchTrack, threshold: float | None, *, has_confidence: bool) -> PitchTrack:
    """Mark the frames whose confidence is at most `threshold` as unvoiced."""
    if threshold is None:
        return track
    if not has_confidence:
        raise ValueError(f"threshold={threshold} requires a column named confidence, and the file has none.")
    if (track.confidence > MAX_CONFIDENCE).any():
        raise ValueError(f"threshold requires a confidence from 0 to 1; got up to {np.nanmax(track.confidence):g}.")
    return replace(track, voiced=track.voiced & (track.confidence > threshold))
