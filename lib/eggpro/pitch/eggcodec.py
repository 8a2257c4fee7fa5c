"""Implement the method `eggcodec`: a codec maps speech to an EGG, and peakdet extracts F0 from it. See notebook 04.

References
----------
Feng, Chen, Hu, Du and Yuan, "EGGCodec: A Robust Neural Encodec Framework for EGG Reconstruction and F0 Extraction",
arXiv:2508.08924, 2025.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from eggpro.audio import SR, Recording
from eggpro.egg import peakdet
from eggpro.neural.runtime import (
    ANY_LENGTH_AXIS,
    CODEC_KINDS,
    WEIGHTS_DIRECTORY,
    load_session,
    run_network,
    validate_checkpoint,
)
from eggpro.pitch.preprocessing import preprocess_speech
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, extract_frames, slice_with_padding
from eggpro.util.files import PathLike

# An ONNX codec of release 0.2.0 or earlier needs a multiple of its hop, and several frames.
STRIDE = 320
MIN_SAMPLE_COUNT = 8 * STRIDE


def estimate_pitch(
    recording: Recording, times: Floats, *, fmin: float, fmax: float, checkpoint: PathLike | None = None
) -> PitchTrack:
    """Track pitch from the EGG that a codec predicts.

    An EGG has one steep rising edge per cycle and no formants, so its periods are easier to measure than in speech.

    Parameters
    ----------
    recording : Recording
        Speech at any sample rate.
    times : ndarray, shape (n_frames,)
        Frame centres in seconds.
    fmin, fmax : float
        Search range in Hz.
    checkpoint : path, optional
        A codec (.onnx, or .safetensors with the extra `torch`) to use instead of the packaged one.

    Returns
    -------
    PitchTrack
        One frame for each of `times`.
    """
    speech = preprocess_speech(recording.read_samples(SR))
    return track_egg_as_packaged(speech, run_codec(speech, checkpoint), fmin=fmin, fmax=fmax).at(times)


def run_codec(speech: Floats, checkpoint: PathLike | None = None) -> Floats:
    """Predict an EGG from speech with a codec.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.
    checkpoint : path, optional
        A codec (.onnx, or .safetensors with the extra `torch`) to use instead of the packaged one.

    Returns
    -------
    ndarray of float64, shape (n_samples,)
        The EGG at 16 kHz.
    """
    model_path = WEIGHTS_DIRECTORY / "codec.onnx" if checkpoint is None else Path(checkpoint)
    if validate_checkpoint(model_path, *CODEC_KINDS) == "Codec":
        try:
            from eggpro.nn.codec import EGGCodec
        except ModuleNotFoundError as error:
            raise ImportError(
                f"checkpoint {checkpoint} is not ONNX, so it needs the extra 'torch': pip install '.[torch]'"
            ) from error
        return EGGCodec.load_cached(model_path).reconstruct(speech)
    length = len(speech)
    if load_session(model_path, "codec_egg").get_inputs()[0].shape[-1] != ANY_LENGTH_AXIS:
        speech = slice_with_padding(speech, 0, max(STRIDE * math.ceil(length / STRIDE), MIN_SAMPLE_COUNT))
    return run_network(model_path, speech.astype(np.float32), output_name="codec_egg")[0][0, :length].astype(float)


def track_egg_as_published(egg: Floats, *, max_period_s: float = np.inf) -> PitchTrack:
    """Extract F0 from an EGG as the paper's authors do, with each closure at its first derivative peak.

    Parameters
    ----------
    egg : ndarray, shape (n_samples,)
        An EGG at 16 kHz.
    max_period_s : float
        Longer intervals between closures are unvoiced. The authors have no limit, so a pause counts as one period.

    Returns
    -------
    PitchTrack
        One frame every 10 ms. The contour is half a period late.
    """
    closures, _ = peakdet.find_closures(egg, SR, method="first")
    return peakdet.compute_frame_f0(closures, len(egg), SR, max_period_s)


def track_egg_as_packaged(speech: Floats, egg: Floats, *, fmin: float, fmax: float) -> PitchTrack:
    """Extract F0 from a predicted EGG as the method `eggcodec` does, with each closure at its highest derivative peak.

    Parameters
    ----------
    speech, egg : ndarray, shape (n_samples,)
        The codec's input and output, at 16 kHz.
    fmin, fmax : float
        Search range in Hz. Intervals between closures that exceed `1 / fmin` are unvoiced.

    Returns
    -------
    PitchTrack
        One frame every 10 ms. Each period is assigned to the middle of its cycle, so the contour has no delay.
    """
    closures, _ = peakdet.find_closures(egg, SR, method="highest", fmax=fmax)
    track = peakdet.compute_frame_f0(closures, len(egg), SR, 1 / fmin, mid_cycle=True)
    # For digital silence the codec outputs a weak pattern with the period of its hop.
    has_signal = extract_frames(speech, np.round(track.times * SR).astype(int), SR // 100).any(axis=1)
    return replace(track, voiced=track.voiced & has_signal, confidence=track.confidence * has_signal)
