"""Run the steps of the cycle analysis on a whole recording."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from eggpro.audio import Recording, open_recording
from eggpro.egg.candidates import concatenate_tables, iter_candidate_tables, sort_table
from eggpro.egg.config import CycleConfig, PolarityConfig
from eggpro.egg.measurement import measure_chunk_cycles, time_closures
from eggpro.egg.preprocessing import Chunk, ChunkReader, compute_polarity_scores, detect_derivative, estimate_polarity
from eggpro.egg.selection import reject_spurious_closures, select_candidates, select_corrected_cycles, select_cycles
from eggpro.egg.signal_check import FORCE_HINT, check_signal_type, compute_shape_features, detect_clipping
from eggpro.util.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

POLARITY_SIGNS = {"rising": 1, "falling": -1}
BOUNDARY_MARGIN_S = 0.0001  # a closure this near to a chunk boundary comes from both chunks; selection merges the two
MIN_DEGG_F0_HZ = 30  # for most of the cycles of a dEGG
NO_DEGG_DETECTION = PolarityConfig(min_degg_score=np.inf)
OPENING_COLUMNS = (
    "open_quotient",
    "contact_quotient",
    "open_quotient_peaks",
    "opening_s",
    "open_quotient_hybrid",
    "open_quotient_threshold",
)


@dataclass(frozen=True, eq=False)
class Cycles:
    """The glottal cycles of a recording.

    Attributes
    ----------
    columns : dict of ndarray, each of shape (n_cycles,)
        The columns that `eggpro.egg_cycles` documents.
    closures : ndarray, shape (n_closures,)
        Sorted glottal closure instants in seconds.
    polarity : {"rising", "falling"}
        The direction of the signal when the folds close.
    seconds : float
        The duration of the recording.
    warning_message : str or None
        The reason why the quotients are unreliable, if there is one: the signal is clipped, a dEGG, or no EGG.
    is_egg : bool
        False if the cycles are not those of an EGG. A clipped EGG and a dEGG are EGGs, with valid closures and F0.
    recording : Recording
        The input, which plots read again.
    config : CycleConfig
        The options and thresholds of the analysis.
    """

    columns: dict[str, Floats]
    closures: Floats
    polarity: str
    seconds: float
    warning_message: str | None
    is_egg: bool
    recording: Recording
    config: CycleConfig

    @property
    def starts(self) -> Floats:
        """The closure that starts each cycle, in seconds."""
        return self.columns["time_s"]

    @property
    def ends(self) -> Floats:
        """The closure that ends each cycle, in seconds."""
        return self.columns["end_s"]

    def to_pandas(self) -> pd.DataFrame:
        """Return the columns as a DataFrame, with the polarity in its `attrs`."""
        import pandas as pd

        table = pd.DataFrame(self.columns)
        table.attrs["polarity"] = self.polarity
        return table


def find_cycles(egg: Floats, sr: int) -> Cycles:
    """Find the cycles of an array that is known to be an EGG, for labels and scores.

    Parameters
    ----------
    egg : ndarray, shape (n_samples,)
        The signal, of either polarity.
    sr : int
        Sample rate in Hz.

    Returns
    -------
    Cycles
        Those of 40 Hz or more. They keep their quotients even if the signal-type check fails.
    """
    return analyse_recording(open_recording(egg, sr), CycleConfig(fmin=40.0, auto_polarity=NO_DEGG_DETECTION))


def analyse_recording(recording: Recording, config: CycleConfig, corrected_closures_s: Floats | None = None) -> Cycles:
    """Find and measure the cycles of a recording, in passes for the polarity, the closures and the measures.

    Parameters
    ----------
    recording : Recording
        An EGG of any length, or its derivative (dEGG), which is integrated first.
    config : CycleConfig
        Validated options, and the thresholds.
    corrected_closures_s : ndarray, shape (n_closures,), optional
        Sorted, unique times in seconds, which replace the detected closures.

    Returns
    -------
    Cycles
        With quotients, whatever the result of the signal-type check.
    """
    reader = ChunkReader(recording, config.hum)
    scores = _score_frames(reader, config)
    if is_derivative := detect_derivative(scores, config.auto_polarity):
        reader = ChunkReader(recording, config.hum, integrate=True)
        scores = _score_frames(reader, config)
    sign = POLARITY_SIGNS.get(config.polarity) or estimate_polarity(scores, config.auto_polarity)
    closures_s, columns, features = _measure_recording(reader, sign, config, corrected_closures_s)

    if is_derivative and not (columns["f0_hz"] > MIN_DEGG_F0_HZ).sum() > len(closures_s) / 2:
        # Clicks are pulses too, and their integral has steps, but they are sparse.
        return analyse_recording(recording, replace(config, auto_polarity=NO_DEGG_DETECTION), corrected_closures_s)

    is_clipped = detect_clipping(features, recording.sr, config.signal_check)
    if (
        is_clipped
        and config.polarity == "auto"
        and estimate_polarity(scores, config.auto_polarity, is_clipped=True) != sign
    ):
        sign = -sign
        closures_s, columns, features = _measure_recording(reader, sign, config, corrected_closures_s)

    message = check_signal_type(features, recording.name, config.signal_check)
    is_egg = message is None
    if is_clipped:
        message = f"{recording.name} is clipped, which distorts the shape of its cycles. {FORCE_HINT}"
    elif is_egg and is_derivative:
        message = (
            f"{recording.name} does not look like an EGG, but like its derivative (dEGG), so its integral was "
            f"analysed. Select the EGG itself with --channel (in Python, channel=). {FORCE_HINT}"
        )
    polarity = "rising" if sign > 0 else "falling"
    return Cycles(columns, closures_s, polarity, recording.duration_s, message, is_egg, recording, config)


def _measure_recording(
    reader: ChunkReader, sign: int, config: CycleConfig, corrected_closures_s: Floats | None
) -> tuple[Floats, dict[str, Floats], Floats]:
    """Return the closures in seconds, the columns of the cycles, and the result of `compute_shape_features`."""
    candidates = concatenate_tables(reader.map(lambda chunk: _find_chunk_closures(chunk, sign, config)))
    closures_s, is_cycle = select_cycles(sort_table(candidates, "time_s"), config)
    if corrected_closures_s is not None:
        is_cycle = select_corrected_cycles(corrected_closures_s, closures_s, is_cycle, config)
        closures_s = corrected_closures_s
    starts_s, ends_s = closures_s[:-1][is_cycle], closures_s[1:][is_cycle]

    def measure_chunk(chunk: Chunk) -> tuple[dict[str, Floats], Floats]:
        rows = chunk.find_valid_rows(starts_s)
        table = measure_chunk_cycles(chunk, starts_s[rows], ends_s[rows], sign, config)
        return table, compute_shape_features(chunk, table, sign, config.hum)

    tables, shape_features = zip(*reader.map(measure_chunk))
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return closures_s, columns, np.concatenate(shape_features)


def _score_frames(reader: ChunkReader, config: CycleConfig) -> Floats:
    """Return the result of `compute_polarity_scores` for the frames of all chunks."""
    return np.concatenate(
        reader.map(
            lambda chunk: compute_polarity_scores(chunk.samples[chunk.valid_slice], chunk.sr, config.auto_polarity)
        )
    )


def _find_chunk_closures(chunk: Chunk, sign: int, config: CycleConfig) -> np.ndarray:
    """Return the candidate table of the timed closures and electrode artefacts in a chunk's valid slice."""
    candidates = select_candidates(iter_candidate_tables(chunk, sign, config), config.selection)
    # An edge that the chunk truncates cannot be timed.
    margins = np.minimum(candidates["position"], len(chunk.samples) - candidates["position"])
    candidates = candidates.compress(margins / chunk.sr > candidates["rise_time_s"])
    if len(candidates) == 0:
        return candidates
    candidates["position"] = time_closures(chunk, candidates, sign, config)
    candidates["time_s"] = (chunk.start + candidates["position"]) / chunk.sr
    candidates["hum_ratio"] = 2 * chunk.get_hum_amplitudes(candidates["position"]) / candidates["amplitude"]
    candidates = sort_table(reject_spurious_closures(candidates, chunk.sr, config.selection), "time_s")
    return candidates[chunk.find_valid_rows(candidates["time_s"], BOUNDARY_MARGIN_S)].copy()  # frees the overlap
