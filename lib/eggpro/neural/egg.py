"""Run the EGG network on a recording of any length."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from eggpro.audio import SR, Recording
from eggpro.neural.chunks import SpeechChunk, map_speech_chunks
from eggpro.neural.closures import PEAK_RADIUS, measure_period_errors, pick_closures, solve_closure_shifts
from eggpro.neural.features import EGG_LEVEL_BLOCK, normalise_gain
from eggpro.neural.runtime import WEIGHTS_DIRECTORY, run_network
from eggpro.util.arrays import Floats, slice_with_padding
from eggpro.util.files import PathLike
from eggpro.util.streaming import resample_blocks

CHUNK_SIZE = 500 * EGG_LEVEL_BLOCK  # samples at 16 kHz, as is the next; both must be multiples of 80 ms
NETWORK_CONTEXT = 30 * EGG_LEVEL_BLOCK  # more distant samples affect the output only through the speech level
OUTPUT_GAIN = 0.15  # scales the network's unit-power output to a level that rarely clips


def stream_egg(recording: Recording, write: Callable[[Floats], object], checkpoint: PathLike | None = None) -> Floats:
    """Predict the EGG of a recording block by block, and detect its glottal closures.

    A small network maps 16 kHz speech to an EGG waveform and to an activation that peaks at each closure. Peaks that
    form a periodic run are accepted as closures.

    Parameters
    ----------
    recording : Recording
        Speech at any sample rate.
    write : callable
        Called with consecutive blocks of the EGG, which together have the length and sample rate of `recording`.
    checkpoint : path, optional
        An ONNX EGG network to use instead of the packaged one.

    Returns
    -------
    ndarray, shape (n_closures,)
        Glottal closure instants in seconds.

    References
    ----------
    The method is this project's own: see docs/model-card.md.
    """
    model_path = WEIGHTS_DIRECTORY / "egg.onnx" if checkpoint is None else Path(checkpoint)
    closure_tables = []

    def iter_egg_blocks() -> Iterator[Floats]:
        analyse = partial(_analyse_chunk, model_path)
        for egg, closure_table in map_speech_chunks(analyse, recording, SR, CHUNK_SIZE, NETWORK_CONTEXT):
            closure_tables.append(closure_table)
            yield egg

    # Round-trip resampling changes the length by a few samples, so the last block waits until the length is known.
    egg_blocks = resample_blocks(iter_egg_blocks(), SR, recording.sr)
    last_block, written_count = next(egg_blocks), 0
    for block in egg_blocks:
        write(last_block)
        last_block, written_count = block, written_count + len(last_block)
    write(slice_with_padding(last_block, 0, recording.sample_count - written_count))
    positions, errors, weights = np.hstack(closure_tables)
    return (positions + solve_closure_shifts(errors, weights)) / SR


def _analyse_chunk(model_path: Path, chunk: SpeechChunk) -> tuple[Floats, Floats]:
    """Return the EGG of the valid slice of `chunk`, and its closures' positions, period errors and weights as rows."""
    speech, start, valid_slice, speech_level = chunk
    valid_start, valid_stop = valid_slice.start, valid_slice.stop or len(speech)
    egg, logits = run_network(model_path, normalise_gain(speech, speech_level), output_name="egg")
    positions = pick_closures(logits[0, : len(speech)]) if len(speech) > 4 * PEAK_RADIUS else np.zeros(0)
    closure_table = np.vstack([start + positions, *measure_period_errors(speech, positions)])
    is_valid = (positions >= valid_start) & (positions < valid_stop)
    return OUTPUT_GAIN * egg[0, valid_start:valid_stop], closure_table[:, is_valid]
