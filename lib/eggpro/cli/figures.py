"""Name and save the figures of `--plot`: one per recording, or one per labelled interval."""

from __future__ import annotations

import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from eggpro.cli.discovery import deduplicate_names
from eggpro.cli.outputs import TemporaryOutputs
from eggpro.formats.praat import Interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 130
MAX_NAME_BYTES = 40  # of a tier name or a label within a file name, which file systems limit to 255 bytes
MARGIN_FRACTION = 0.1  # of an interval's duration, shown on either side of it
MIN_MARGIN_S = 0.02

TimeRange = tuple[float, float]  # start and end, s

_matplotlib_lock = threading.Lock()  # matplotlib is not thread-safe


def make_figure_paths(stem: Path, intervals: Sequence[Interval] | None) -> dict[Path, Interval | None]:
    """Return `STEM.png` if `intervals` is None, else `STEM.TIER.NUMBER.LABEL.png` with each, sorted by time."""
    if intervals is None:
        return {Path(f"{stem}.png"): None}
    names = [f"{sanitise_name(item.tier)}.{item.interval:04d}.{sanitise_name(item.label)}" for item in intervals]
    pairs = sorted(zip(deduplicate_names(names), intervals), key=lambda pair: _add_margins(pair[1]))
    return {Path(f"{stem}.{name}.png"): interval for name, interval in pairs}


def save_figures(
    recording_name: str,
    figure_paths: dict[Path, Interval | None],
    plot_figures: Callable[[list[TimeRange]], Iterator[Figure]],
    outputs: TemporaryOutputs,
) -> None:
    """Title and save the figures that `plot_figures`, a method of `tables.Analysis`, yields for `figure_paths`."""
    from eggpro.display.style import GREEN, set_title

    time_ranges = [_add_margins(interval) for interval in figure_paths.values() if interval]
    with _matplotlib_lock:
        for (target, interval), figure in zip(figure_paths.items(), plot_figures(time_ranges)):
            title = recording_name
            if interval:
                title += f", {interval.tier} {interval.interval}: {interval.label}"
                for ax, boundary_s in product(figure.axes, (interval.start_s, interval.end_s)):
                    ax.axvline(boundary_s, color=GREEN, linestyle="--", linewidth=1.2)
            set_title(figure, title)
            with outputs[target].write() as path:
                figure.savefig(path, dpi=DPI)


def sanitise_name(text: str) -> str:
    """Make `text` valid within a file name on any system. Letters of every script, their marks and digits are kept.

    Examples
    --------
    >>> sanitise_name("../ma˥˩ 妈?"), sanitise_name("@")
    ('___ma˥˩_妈_', '_')
    """
    name = "".join(character if _is_portable(character) else "_" for character in unicodedata.normalize("NFC", text))
    return name.encode()[:MAX_NAME_BYTES].decode(errors="ignore") or "_"


def _is_portable(character: str) -> bool:
    """Return whether `character` is a letter, a mark, a number, a hyphen or a tone letter (category Sk)."""
    if character.isascii():
        return character.isalnum() or character == "-"
    return unicodedata.category(character).startswith(("L", "M", "N", "Sk"))


def _add_margins(interval: Interval) -> TimeRange:
    """Return the time range that the figure of `interval` shows."""
    margin_s = max(MARGIN_FRACTION * (interval.end_s - interval.start_s), MIN_MARGIN_S)
    return interval.start_s - margin_s, interval.end_s + margin_s
