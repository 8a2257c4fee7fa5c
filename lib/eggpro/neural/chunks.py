"""Split a recording of any length into the chunks that a network reads, each with its speech level."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from eggpro.audio import Recording
from eggpro.neural.features import TRACKER_SR, remove_dc_offset
from eggpro.neural.level import (
    MIN_SPEECH_FRAMES,
    SPEECH_LEVEL_HOP,
    SPEECH_LEVEL_RADIUS,
    SpeechLevelMeter,
    estimate_speech_level,
)
from eggpro.util.arrays import Floats, Ints
from eggpro.util.streaming import count_chunk_threads, iter_chunks, resample_blocks
from eggpro.util.threads import Result, map_in_threads


class SpeechChunk(NamedTuple):
    """A chunk of a recording. The first three fields are the arguments that `map_chunks` passes."""

    speech: Floats
    start: int
    valid_slice: slice
    speech_level: Floats  # as `estimate_speech_level` returns it, from `speech[0]` on


def map_speech_chunks(
    analyse: Callable[[SpeechChunk], Result], recording: Recording, sr: int, size: int, context: int
) -> Iterator[Result]:
    """Analyse a recording as `map_chunks` does, with a speech level that does not depend on the chunks.

    The level of the first speech applies back to the start. If the first chunk has no speech, the recording is decoded
    a second time up to that speech, so that memory stays bounded.

    Parameters
    ----------
    analyse : callable
        Called with each `SpeechChunk`.
    recording : Recording
    sr : int
        The chunks' sample rate in Hz, a multiple of 8000.
    size, context : int
        As for `map_chunks`, in samples at `sr`. Both are multiples of 80 ms.

    Returns
    -------
    iterator
        The results of `analyse`, in order.
    """
    chunks = _iter_speech_chunks(recording, sr, size, context)
    return map_in_threads(analyse, chunks, count_chunk_threads())


def _iter_speech_chunks(recording: Recording, sr: int, size: int, context: int) -> Iterator[SpeechChunk]:
    """Yield the chunks of `map_speech_chunks`."""
    decimation = sr // TRACKER_SR
    level_hop = decimation * SPEECH_LEVEL_HOP
    level_context = SPEECH_LEVEL_RADIUS * level_hop

    def iter_measured_chunks(meter: SpeechLevelMeter) -> Iterator[tuple[SpeechChunk, Ints]]:
        """Decode the recording, and yield each chunk with its local level and its counts of voice frames."""
        blocks = resample_blocks(remove_dc_offset(recording.read()), recording.sr, sr)
        for speech, start, valid_slice in iter_chunks(blocks, size, context + level_context):
            if start + len(speech) < level_context:  # each frame's local level is that of the whole recording
                levels = estimate_speech_level(speech[::decimation])
                yield SpeechChunk(speech, start, valid_slice, levels), np.full(len(levels), MIN_SPEECH_FRAMES)
                return
            offset = max(valid_slice.start - context, 0)
            levels, voice_counts = meter.measure_segment(speech[offset::decimation], (start + offset) // decimation)
            if valid_slice.stop:  # later frames lack their level context
                speech = speech[: valid_slice.stop + context]
                frame_count = (len(speech) - offset) // level_hop
                levels, voice_counts = levels[:frame_count], voice_counts[:frame_count]
            valid_slice = slice(valid_slice.start - offset, valid_slice.stop and valid_slice.stop - offset)
            yield SpeechChunk(speech[offset:], start + offset, valid_slice, levels), voice_counts

    meter = SpeechLevelMeter()
    for index, (chunk, voice_counts) in enumerate(iter_measured_chunks(meter)):
        if index == 0:
            later_chunks = islice(iter_measured_chunks(SpeechLevelMeter()), 1, None) if chunk.valid_slice.stop else []
            meter.held_powers = [_find_first_speech_power(chain([(chunk, voice_counts)], later_chunks))]
        yield chunk._replace(speech_level=meter.apply_held_level(chunk.speech_level, voice_counts))


def _find_first_speech_power(measured_chunks: Iterable[tuple[SpeechChunk, Ints]]) -> float:
    """Return the local level of the first speech in `measured_chunks`; without any, the maximum local level."""
    max_power = 0.0
    for chunk, voice_counts in measured_chunks:
        if (is_speech := voice_counts >= MIN_SPEECH_FRAMES).any():
            return float(chunk.speech_level[is_speech.argmax(), 0])
        max_power = max(max_power, float(chunk.speech_level[:, 0].max()))
    return max_power
