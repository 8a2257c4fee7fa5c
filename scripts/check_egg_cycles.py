"""Evaluate `eggpro cycles` on a directory of corpora: `python scripts/check_egg_cycles.py DIRECTORY`.

This prints the tables of docs/cycles.md. In each recording, channel 0 is speech, and channel 1, if present, is the EGG.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy import ndimage

from eggpro import PitchTrack, reconstruct_egg, track_pitch
from eggpro.api.cycles import measure_cycles
from eggpro.audio import read_channels
from eggpro.egg.cycles import Cycles
from eggpro.metrics import GROSS_ERROR_RATIO
from eggpro.research.corpora.utterances import read_manifest
from eggpro.util.arrays import Floats, find_containing_interval

MIN_CONFIDENCE = 0.9  # of the pitch tracker, in a frame that is scored
F0_TOLERANCE = 0.1  # the relative error within which a published cycle counts as detected
MAX_QUOTIENT_STEP = 0.1  # between consecutive cycles; a larger difference is a jump
# By kind of signal, the column that counts the errors of the signal-type check
ERROR_COLUMNS = {"speech": "Speech accepted", "EGG": "EGGs rejected", "reconstructed": "Reconstructed EGGs rejected"}
# By column of the accuracy table, the count that it is a percentage of
DENOMINATORS = {
    "agree": "frames",
    "too high": "frames",
    "too low": "frames",
    "no cycle": "frames",
    "clear opening": "cycles",
    "derivative jumps": "pairs",
    "hybrid jumps": "pairs",
}

Row = dict[str, object]


def measure_corpora(directory: Path, reconstruct_every: int) -> Iterator[Row]:
    """Yield a row for each channel of each recording, and for the reconstructed EGG of every Nth recording."""
    for manifest_path in sorted(directory.glob("*/manifest.csv")):
        if not {"id", "has_egg"} <= set(pd.read_csv(manifest_path, nrows=0)):
            continue  # noises and room impulse responses
        corpus = manifest_path.parent
        for index, entry in enumerate(read_manifest(corpus, ["id", "has_egg"]).to_dict("records")):
            audio, sr = read_channels(corpus / f"{entry['id']}.flac")
            signals = {"speech": audio[:, 0]}
            if entry["has_egg"] == "1":
                signals["EGG"] = audio[:, 1]
            if index % reconstruct_every == 0:
                signals["reconstructed"] = reconstruct_egg(audio[:, 0], sr=sr).egg
            for kind, samples in signals.items():
                cycles = measure_cycles(samples, sr=sr, force=True)
                row: Row = {
                    "corpus": corpus.name,
                    "is_test": entry["split"] == "test",
                    "signal": kind,
                    "has_warning": cycles.warning_message is not None,
                    "cycles": len(cycles.starts),
                }
                if kind == "EGG":
                    row |= compare_with_track(cycles, track_pitch(audio[:, 0], sr=sr))
                    row |= count_quotient_jumps(cycles)
                    row |= compare_with_published(cycles, corpus / f"{entry['id']}.cycles.csv")
                yield row


def compare_with_track(cycles: Cycles, track: PitchTrack) -> Row:
    """Count the confident frames of `track` whose cycle has the same, a higher or a lower F0, or is missing."""
    is_confident = ndimage.binary_erosion(track.confidence > MIN_CONFIDENCE)
    ratio = sample_cycle_f0(cycles, track.times[is_confident]) / track.f0_filled[is_confident]
    return {
        "frames": is_confident.sum(),
        "agree": (np.abs(ratio - 1) <= GROSS_ERROR_RATIO).sum(),
        "too high": (ratio > 1 + GROSS_ERROR_RATIO).sum(),
        "too low": (ratio < 1 - GROSS_ERROR_RATIO).sum(),
        "no cycle": np.isnan(ratio).sum(),
    }


def count_quotient_jumps(cycles: Cycles) -> Row:
    """Count the pairs of contiguous cycles, the jumps of their open quotients, and the cycles with an opening peak."""
    is_contiguous = cycles.starts[1:] == cycles.ends[:-1]
    row: Row = {"pairs": is_contiguous.sum(), "clear opening": np.isfinite(cycles.columns["open_quotient_peaks"]).sum()}
    for name, column in (("derivative jumps", "open_quotient"), ("hybrid jumps", "open_quotient_hybrid")):
        row[name] = (np.abs(np.diff(cycles.columns[column]))[is_contiguous] > MAX_QUOTIENT_STEP).sum()
    return row


def compare_with_published(cycles: Cycles, path: Path) -> Row:
    """Count the published cycles in `path`, a table of `start_s`, `end_s` and `f0_hz`, and those that are detected."""
    if not path.is_file():
        return {"published": 0, "detected": 0}
    published = pd.read_csv(path)
    f0_hz = sample_cycle_f0(cycles, ((published["start_s"] + published["end_s"]) / 2).to_numpy())
    return {"published": len(published), "detected": (np.abs(f0_hz / published["f0_hz"] - 1) <= F0_TOLERANCE).sum()}


def sample_cycle_f0(cycles: Cycles, times: Floats) -> Floats:
    """Return the F0 (Hz) of the cycle that contains each of `times` (s), or NaN if none does."""
    indices = find_containing_interval(cycles.starts, cycles.ends, times, include_end=True)
    return np.append(cycles.columns["f0_hz"], np.nan)[indices]


def tabulate_signal_check_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """Count, for each corpus and in total, the speech signals without a warning and the EGGs with one."""
    rows = rows.assign(is_error=rows["has_warning"] != (rows["signal"] == "speech"))
    counts = pd.concat(
        table.groupby(["corpus", "is_test", "signal"])["is_error"].agg(["sum", "size"])
        for table in (rows, rows.assign(corpus="all"))
    )
    cells = counts["sum"].astype(str) + " of " + counts["size"].astype(str)
    table = cells.unstack(fill_value="", sort=False)[list(ERROR_COLUMNS)].rename(columns=ERROR_COLUMNS)
    table = table.rename(index={True: "test", False: "train, validation"}, level="is_test")
    return table.reset_index(names=["corpus", "speakers"])


def tabulate_accuracy(rows: pd.DataFrame) -> pd.DataFrame:
    """Convert the counts of each corpus with an EGG to percentages."""
    sums = rows[rows["signal"] == "EGG"].groupby("corpus").sum(numeric_only=True)
    percentages = {name: (100 * sums[name] / sums[total]).round(1) for name, total in DENOMINATORS.items()}
    return pd.DataFrame({"cycles": sums["cycles"], **percentages}).reset_index()


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--reconstruct-every", default=10, type=click.IntRange(1), help="Also check every Nth reconstructed EGG.")
def main(directory: Path, reconstruct_every: int) -> None:
    """Print the error rates of the signal-type check, which tells an EGG from speech, and the accuracy of cycles."""
    rows = pd.DataFrame(measure_corpora(directory, reconstruct_every))
    if "frames" not in rows:
        raise click.ClickException(f"DIRECTORY must contain a corpus with an EGG; got none in {directory}.")
    for table in (tabulate_signal_check_errors(rows), tabulate_accuracy(rows)):
        click.echo(table.to_markdown(index=False) + "\n")
    click.echo(f"Published cycles found: {rows['detected'].sum():.0f} of {rows['published'].sum():.0f}")


if __name__ == "__main__":
    main()
