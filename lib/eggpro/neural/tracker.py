"""Implement the method `neural`: run the pitch tracking network on a recording of any length."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eggpro.audio import Recording
from eggpro.neural.chunks import SpeechChunk, map_speech_chunks
from eggpro.neural.decode import (
    DEFAULT_PITCH_GRID,
    PitchGrid,
    decode_pitch,
    interpolate_track,
    refine_f0,
    refine_interpolated_f0,
)
from eggpro.neural.features import (
    ANALYSES,
    FRAME_STACKING,
    FRAME_STRIDE,
    HOP,
    TRACKER_SR,
    compute_spectra,
    count_feature_columns,
)
from eggpro.neural.level import SPEECH_LEVEL_HOP
from eggpro.neural.runtime import WEIGHTS_DIRECTORY, load_session, preload_session, run_network
from eggpro.track import PitchTrack, make_frame_times
from eggpro.util.arrays import Bools, Floats
from eggpro.util.files import PathLike

PACKAGED_CHECKPOINT = WEIGHTS_DIRECTORY / "tracker.onnx"
STRIDE = FRAME_STRIDE * HOP  # samples, as are the next two
CHUNK_SIZE = 320 * STRIDE
NETWORK_CONTEXT = 14 * STRIDE  # more distant samples affect a frame only through the speech level
# For a model whose metadata has no threshold. Selected by pitch F1 on validation speakers in the eight conditions.
DEFAULT_THRESHOLD = 0.55
MIN_REFINED_CONFIDENCE = 0.125
MIN_TONE_PROMINENCE_DB = 45
BIN_WIDTH_HZ = TRACKER_SR / ANALYSES[0][1]


def track_chunk(
    speech: Floats,
    times: Floats,
    speech_level: Floats,
    *,
    fmin: float,
    fmax: float,
    checkpoint: PathLike | None = None,
) -> PitchTrack:
    """Track the pitch of speech that is in memory.

    A small network maps three spectra of each 10 ms frame to the probability of voicing and of each pitch bin.
    The weighted mean around the most probable bin is then refined from the waveform.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 8 kHz.
    times : ndarray, shape (n_frames,)
        Frame centres in seconds from `speech[0]`, in ascending order.
    speech_level : ndarray, shape (n_level_frames, 2)
        As for `compute_spectra`.
    fmin, fmax : float
        Search range in Hz.
    checkpoint : path, optional
        An ONNX tracker to use instead of the packaged one.

    Returns
    -------
    PitchTrack
        Voiced where the confidence exceeds the model's default threshold.

    References
    ----------
    The method is this project's own: see docs/model-card.md.
    """
    model_path = PACKAGED_CHECKPOINT if checkpoint is None else Path(checkpoint)
    start = max(min(round(times[0] * TRACKER_SR), len(speech)) - NETWORK_CONTEXT, 0) // STRIDE * STRIDE
    speech_level = speech_level[start // SPEECH_LEVEL_HOP :]
    speech = speech[start : max(round(times[-1] * TRACKER_SR), 0) + NETWORK_CONTEXT]
    local_times = times - start / TRACKER_SR

    session = load_session(model_path, "pitch")
    column_count, metadata = session.get_inputs()[0].shape[-1], session.get_modelmeta().custom_metadata_map
    frame_stacking = 1 if column_count == count_feature_columns(1) else FRAME_STACKING
    features = compute_spectra(speech, speech_level, frame_stacking=frame_stacking)
    pitch_logits, voicing_logits = run_network(model_path, features, output_name="pitch")
    threshold, grid = parse_model_metadata(metadata, pitch_logits.shape[2], model_path)
    if fmin < grid.min_hz or fmax > grid.max_hz:
        raise ValueError(
            f"checkpoint {model_path}: fmin and fmax must be within its pitch bins, {grid.min_hz:g} to "
            f"{grid.max_hz:g} Hz; got {fmin=:g}, {fmax=:g}."
        )
    f0, confidence = decode_pitch(pitch_logits[0], voicing_logits[0], fmin, fmax, grid)
    confidence[_is_pure_tone(f0, features) & (f0 > fmin) & (f0 < fmax)] = 1

    f0, correction_weights = refine_f0(speech, f0, confidence > MIN_REFINED_CONFIDENCE)
    track = interpolate_track(f0, confidence, local_times, threshold)
    refined_f0 = refine_interpolated_f0(speech, local_times, track.f0_filled, correction_weights)
    return replace(track, times=times, f0_filled=refined_f0)


def parse_model_metadata(metadata: dict[str, str], bin_count: int, model_path: Path) -> tuple[float, PitchGrid]:
    """Return the voicing threshold and the `bin_count` pitch bins in an ONNX tracker's metadata, or their defaults."""
    threshold_text = metadata.get("threshold", str(DEFAULT_THRESHOLD))
    grid_text = metadata.get("pitch_grid", json.dumps(DEFAULT_PITCH_GRID))
    with suppress(ValueError, TypeError):
        threshold, grid = float(threshold_text), PitchGrid(*json.loads(grid_text))
        if 0 <= threshold < 1 and grid.bin_count == bin_count and 0 < grid.min_hz < grid.max_hz:
            return threshold, grid
    raise ValueError(
        f"checkpoint {model_path}: the metadata's threshold must be in [0, 1), and its pitch_grid "
        f"[min_hz, max_hz, {bin_count}]; got {threshold_text!r} and {grid_text!r}."
    )


def preload_model() -> None:
    """Start to load the packaged tracker while this thread imports the audio decoder, which saves 25 ms at start-up."""
    preload_session(PACKAGED_CHECKPOINT, "pitch")


def estimate_pitch(recording: Recording, times: Floats, **options: Any) -> PitchTrack:
    """Track a `recording` of any length and sample rate at `times` (s). `options` are those of `track_chunk`."""

    def select_times(start_s: float, stop_s: float) -> Floats:
        return times[np.searchsorted(times, start_s) : np.searchsorted(times, stop_s)]

    return _track_recording(recording, select_times, options)


def estimate_pitch_on_grid(recording: Recording, hop_s: float, **options: Any) -> PitchTrack:
    """Track `recording` every `hop_s` seconds from time 0, without a decoding pass to find its duration first."""

    def select_times(start_s: float, stop_s: float) -> Floats:
        first_index = math.ceil(max(start_s, 0) / hop_s)
        if stop_s == np.inf:  # the last chunk, so the duration is now known
            return make_frame_times(recording.duration_s, hop_s)[first_index:]
        return np.arange(first_index, math.ceil(stop_s / hop_s)) * hop_s

    return _track_recording(recording, select_times, options)


def _track_recording(
    recording: Recording, select_times: Callable[[float, float], Floats], options: dict[str, Any]
) -> PitchTrack:
    """Track each chunk at `select_times(start_s, stop_s)`. The first chunk starts at -inf and the last stops at inf."""

    def analyse_chunk(chunk: SpeechChunk) -> PitchTrack:
        speech, start, valid_slice, speech_level = chunk
        start_s = (start + valid_slice.start) / TRACKER_SR if valid_slice.start else -np.inf
        stop_s = (start + valid_slice.stop) / TRACKER_SR if valid_slice.stop else np.inf
        times = select_times(start_s, stop_s)
        if len(times) == 0:
            return PitchTrack.join([])
        return replace(track_chunk(speech, times - start / TRACKER_SR, speech_level, **options), times=times)

    # Each column grows in place; concatenating the chunks' tracks at the end would need twice the memory.
    times, f0, voiced, confidence = bytearray(), bytearray(), bytearray(), bytearray()
    for track in map_speech_chunks(analyse_chunk, recording, TRACKER_SR, CHUNK_SIZE, NETWORK_CONTEXT):
        times += track.times.astype(float).tobytes()
        f0 += track.f0_filled.astype(float).tobytes()
        voiced += track.voiced.tobytes()
        confidence += track.confidence.astype(float).tobytes()
    return PitchTrack(np.frombuffer(times), np.frombuffer(f0), np.frombuffer(voiced, bool), np.frombuffer(confidence))


def _is_pure_tone(f0: Floats, features: Floats) -> Bools:
    """Return which frames hold a test tone: a peak at `f0` (Hz) far above the spectrum at 0.5 and 1.5 times `f0`.

    The network classifies a steady sinusoid, and a short harmonic tone of constant F0, as machine noise. Clean notes of
    background music pass this test too.
    """
    bins = np.round(f0[:, None] * [0.5, 1, 1.5] / BIN_WIDTH_HZ).astype(int)
    rows = np.arange(len(f0))[:, None] * len(features) // len(f0)
    below, peak, above = features[rows, bins].T
    return peak - np.maximum(below, above) > MIN_TONE_PROMINENCE_DB * np.log(10) / 10
