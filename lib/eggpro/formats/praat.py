"""Read and write Praat's TextGrid, PitchTier, Pitch and PointProcess files.

Praat itself reads them, through parselmouth, so every variant and encoding is supported. They are written in the long
text format, with numbers at full precision so that they round-trip exactly.
"""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike

SIGNATURES = (b"ooTextFile", b"ooBinaryFile", b"Praat chronological TextGrid text file")
HEADER_BYTES = 400
MAX_PATH_LENGTH = 255
MIN_DOMAIN_S = 1e-6  # Praat requires xmax > xmin
LISTING_DECIMALS = 25  # enough to preserve every bit of a time
# Praat crashes on a TextGrid that declares no tiers: by <absent> in text, and by a zero after its times in binary.
NO_TIERS_TEXT_PATTERN = rb'(?i)"TextGrid"[^"<]*<absent>'
NO_TIERS_BINARY_PATTERN = rb"(?s)ooBinaryFile\x08TextGrid.{16}\x00"

_PRAAT_LOCK = threading.Lock()  # Praat's object list, output and error state are global


class Interval(NamedTuple):
    """A labelled interval of a TextGrid. `interval` is its number in the tier, from 1, as Praat displays it."""

    tier: str
    interval: int
    label: str
    start_s: float
    end_s: float


class Contour(NamedTuple):
    """The points of a PitchTier or the frames of a Pitch. The arrays have shape (n_points,)."""

    times: Floats  # s
    f0: Floats  # Hz; 0 in the unvoiced frames of a Pitch
    strength: Floats | None  # None for a PitchTier
    start_s: float
    end_s: float


def format_pitch_tier(track: PitchTrack) -> Iterator[str]:
    """Yield the voiced frames of `track` as a PitchTier that spans all its frames, in chunks."""
    yield _format_header("PitchTier", track.times[0], track.times[-1]) + f"points: size = {track.voiced.sum()}\n"
    for number, (time_s, f0_hz) in enumerate(zip(track.times[track.voiced], track.f0_filled[track.voiced]), 1):
        yield f"points [{number}]:\n    number = {float(time_s)}\n    value = {float(f0_hz)}\n"


def format_point_process(times: Floats, end_s: float) -> Iterator[str]:
    """Yield `times` (s) as a PointProcess from 0 to `end_s`, in chunks."""
    yield _format_header("PointProcess", 0, end_s) + f"nt = {len(times)}\nt []:\n"
    for number, time_s in enumerate(times, 1):
        yield f"    t [{number}] = {float(time_s)}\n"


def format_point_textgrid(times: Floats, end_s: float) -> Iterator[str]:
    """Yield `times` (s) as a TextGrid from 0 to `end_s` with one point tier, named closures, in chunks."""
    yield _format_header("TextGrid", 0, end_s) + (
        "tiers? <exists>\nsize = 1\nitem []:\n    item [1]:\n"
        '        class = "TextTier"\n        name = "closures"\n'
        f"        xmin = 0\n        xmax = {float(end_s)}\n        points: size = {len(times)}\n"
    )
    for number, time_s in enumerate(times, 1):
        yield f'        points [{number}]:\n            number = {float(time_s)}\n            mark = ""\n'


def get_ascii_header(content: bytes) -> bytes:
    """Return the ASCII characters at the start of `content`, without a byte order mark and the zeros of UTF-16."""
    return re.sub(rb"[^\x01-\x7f]", b"", content[:HEADER_BYTES])


def is_praat_file(content: bytes) -> bool:
    """Return whether `content` starts like a Praat object. Scripts, audio files and tables do not."""
    return any(signature in get_ascii_header(content) for signature in SIGNATURES)


def read_intervals(path: PathLike, tier: str | int | None = None, label: str | None = None) -> list[Interval]:
    """Read the labelled intervals of a TextGrid.

    Parameters
    ----------
    path : path
        The TextGrid.
    tier : str or int, optional
        A name, which selects every interval tier that has it, or else a number from 1. By default, all interval tiers.
    label : str, optional
        A regular expression, which may match anywhere in a label, as in Praat.

    Returns
    -------
    list of Interval
        Ordered by tier, then by time. Labels are stripped of surrounding white space, and are never empty.
    """
    try:
        pattern = re.compile(label or "")
    except re.error as error:
        raise ValueError(f"label must be a regular expression; got {label!r}: {error}.") from None
    intervals = []
    with _open_object(Path(path), "TextGrid") as textgrid:
        for tier_number, tier_name in _select_tiers(path, textgrid, tier).items():
            intervals += _read_tier(path, textgrid, tier_number, tier_name)
    return [interval for interval in intervals if interval.label and pattern.search(interval.label)]


def read_point_process(path: PathLike) -> Floats:
    """Read the distinct times of a PointProcess, in seconds and in ascending order. Undefined ones are NaN."""
    from parselmouth.praat import call

    with _open_object(Path(path), "PointProcess") as points:
        return np.unique(call(points, "To Matrix").values) if call(points, "Get number of points") else np.empty(0)


def read_contour(path: Path, content: bytes) -> Contour:
    """Read a PitchTier or a Pitch. `content` holds the bytes of `path`, which may be a pipe that was already read."""
    from parselmouth.praat import call

    with _open_object(path, "PitchTier", "Pitch", content=content) as pitch:
        start_s, end_s = call(pitch, "Get start time"), call(pitch, "Get end time")
        if pitch.class_name == "Pitch":
            candidates = pitch.to_array()  # `selected_array` crashes on a frame without candidates
            if candidates.size == 0 or np.isnan(candidates[0]["frequency"]).any():
                raise ValueError(f"{path} is damaged: a frame has no pitch candidate.")
            best = candidates[0]
            f0 = np.where(best["frequency"] < pitch.ceiling, best["frequency"], 0)  # Praat's voicing rule
            return Contour(pitch.xs(), f0, best["strength"], start_s, end_s)
        points = np.empty((0, 2))
        if call(pitch, "Get number of points") > 0:
            points = np.array(call(call(pitch, "Down to TableOfReal", "Hertz"), "To Matrix").values)
        return Contour(points[:, 0], points[:, 1], None, start_s, end_s)


@contextmanager
def _open_object(path: Path, *class_names: str, content: bytes | None = None) -> Iterator[Any]:
    """Yield the Praat object in `path`, which must have one of `class_names`, while holding `_PRAAT_LOCK`.

    Praat's errors become `ValueError`, also inside the `with` block.
    """
    import parselmouth

    expected_class = " or ".join(class_names)
    content = path.read_bytes() if content is None else content
    if not is_praat_file(content):
        raise ValueError(f"{path}: expected a {expected_class}, but the file has no Praat header.")
    if re.search(NO_TIERS_TEXT_PATTERN, get_ascii_header(content)) or re.match(NO_TIERS_BINARY_PATTERN, content):
        raise ValueError(f"{path} is a TextGrid without tiers.")
    with _PRAAT_LOCK, ExitStack() as stack:
        praat_path = str(path.absolute())
        if not (praat_path.isascii() and len(praat_path) <= MAX_PATH_LENGTH and path.is_file()):
            # Praat cannot open a pipe, nor every path that the operating system allows.
            import tempfile

            praat_path = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "object"))
            Path(praat_path).write_bytes(content)
        try:
            praat_object = parselmouth.read(praat_path)
            if praat_object.class_name not in class_names:
                raise ValueError(f"{path}: expected a {expected_class}; got a {praat_object.class_name}.")
            yield praat_object
        except parselmouth.PraatError as error:
            reason = str(error).splitlines()[0].replace(praat_path, path.name)
            raise ValueError(f"Praat cannot read {path} as a {expected_class}: {reason}") from None


def _select_tiers(path: PathLike, textgrid: Any, tier: str | int | None) -> dict[int, str]:
    """Return the names of the interval tiers that `tier` selects, by tier number."""
    from parselmouth.praat import call

    numbers = range(1, call(textgrid, "Get number of tiers") + 1)
    names = {n: call(textgrid, "Get tier name", n) for n in numbers if call(textgrid, "Is interval tier", n)}
    if not names:
        raise ValueError(f"{path} has no interval tier.")
    by_name = {number: name for number, name in names.items() if tier is None or name == tier}
    by_number = {number: name for number, name in names.items() if str(number) == str(tier)}
    if not by_name and not by_number:
        available_tiers = ", ".join(f"{name} ({number})" for number, name in names.items())
        raise ValueError(f"{path} has no interval tier {tier}; it has: {available_tiers}.")
    return by_name or by_number


def _read_tier(path: PathLike, textgrid: Any, tier_number: int, tier_name: str) -> list[Interval]:
    """Return the intervals of one tier that have a text, and log a warning for each interval of zero duration."""
    from parselmouth.praat import call

    single_tier = call(textgrid, "Extract one tier", tier_number)
    numbers_by_start = {}
    for number, (start_s, end_s, _) in enumerate(_list_intervals(single_tier, include_empty=True), 1):
        numbers_by_start[start_s] = number
        if start_s == end_s:
            logging.getLogger(__name__).warning(
                f"Warning: {path}, tier {tier_name}: interval {number} has zero duration. "
                f"Praat drops any other interval that starts at {start_s:g} s."
            )
    rows = _list_intervals(single_tier, include_empty=False)  # the full listing shows an empty label as "?"
    return [Interval(tier_name, numbers_by_start[start], text.strip(), start, end) for start, end, text in rows]


def _list_intervals(textgrid: Any, *, include_empty: bool) -> Iterator[tuple[float, float, str]]:
    """Yield the start (s), end (s) and text of each interval of a TextGrid with one tier.

    Praat's listing is fifty times faster than one query per interval. Its columns are start, tier, text and end,
    tab-separated and unquoted. A label may contain tabs and newlines, so a random tier name delimits the rows.
    """
    from parselmouth.praat import call

    marker = os.urandom(8).hex()
    call(textgrid, "Set tier name", 1, marker)
    fragments = call(textgrid, "List", False, LISTING_DECIMALS, True, include_empty).split(f"\t{marker}\t")
    for before, after in zip(fragments, fragments[1:]):
        text, _, remainder = after.rpartition("\t")
        yield float(before.rpartition("\n")[2]), float(remainder.partition("\n")[0]), text


def _format_header(class_name: str, start_s: float, end_s: float) -> str:
    return (
        f'File type = "ooTextFile"\nObject class = "{class_name}"\n\n'
        f"xmin = {float(start_s)}\nxmax = {float(max(end_s, start_s + MIN_DOMAIN_S))}\n"
    )
