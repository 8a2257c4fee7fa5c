"""Estimate an electroglottograph (EGG) signal from speech."""

from collections.abc import Callable

import numpy as np

from eggpro.api.pitch import track_pitch
from eggpro.api.validation import validate_choice
from eggpro.audio import SR, AudioLike, Recording, open_recording
from eggpro.neural.egg import stream_egg
from eggpro.neural.runtime import CODEC_KINDS, MAX_CODEC_DURATION_S, validate_checkpoint
from eggpro.reconstruction import Reconstruction
from eggpro.util.arrays import Floats, slice_with_padding
from eggpro.util.files import PathLike
from eggpro.util.streaming import resample_blocks


def _write_codec_egg(recording: Recording, write: Callable[[Floats], object], checkpoint: PathLike | None) -> Floats:
    """Act as `stream_egg` with a codec. The EGG is written in one block, and scaled down if its peak exceeds 1."""
    # These import numba and SciPy, which the default method must not wait for.
    from eggpro.egg.cycles import find_cycles
    from eggpro.pitch.eggcodec import run_codec
    from eggpro.pitch.preprocessing import preprocess_speech

    speech = preprocess_speech(recording.read_samples(SR))
    egg = run_codec(speech, checkpoint)
    resampled = np.concatenate(list(resample_blocks([egg], SR, recording.sr)))
    write(slice_with_padding(resampled, 0, recording.sample_count) / np.abs(resampled).max(initial=1))
    # A codec makes no voicing decision: in a pause, its output is periodic at its hop length.
    closures, track = find_cycles(egg, SR).closures, track_pitch(speech, sr=SR)
    return closures[np.interp(closures, track.times, track.voiced) > 0]


# For each method: a function like `stream_egg`, the kinds of checkpoint that it takes, and its longest input (s).
EGG_METHODS = {
    "neural": (stream_egg, ("egg",), np.inf),
    "eggcodec": (_write_codec_egg, CODEC_KINDS, MAX_CODEC_DURATION_S),
}


def reconstruct_egg(
    y: AudioLike,
    *,
    sr: float | None = None,
    method: str = "neural",
    channel: int | None = None,
    checkpoint: PathLike | None = None,
) -> Reconstruction:
    """Estimate the EGG and the glottal closure instants from speech.

    Parameters
    ----------
    y : array_like or path
        Samples, shape (n_samples,) or with channels along the shorter axis; or an audio file.
    sr : int, optional
        Sample rate in Hz. Required for an array, and rejected for a file.
    method : {"neural", "eggcodec"}
        "neural" is this project's EGG network, for any length. "eggcodec" is the EGGCodec paper's codec, for up to
        10 minutes; its closures are detected as in a recorded EGG, within 10 ms of a frame that `track_pitch` voices.
    channel : int, optional
        Zero-based channel index. Required only if the channels hold different signals.
    checkpoint : path, optional
        Other weights for `neural` (.onnx) or `eggcodec` (.onnx, or .safetensors with the extra `torch`).

    Returns
    -------
    Reconstruction
        `egg`, shape (n_samples,), at the sample rate of `y`; and `closures` in seconds.

    References
    ----------
    docs/model-card.md describes both networks. The codec is that of Feng et al. (2025), arXiv:2508.08924.

    Examples
    --------
    >>> result = reconstruct_egg(np.zeros(12_345), sr=44_100)
    >>> len(result.egg), len(result.closures)
    (12345, 0)
    """
    write_egg, max_duration_s = resolve_egg_method(method, checkpoint)
    recording = open_recording(y, sr, channel, max_duration_s=max_duration_s, operation_name=f"the method {method}")
    egg_buffer = bytearray()  # grows in place; concatenating the blocks at the end would need twice the memory
    closures = write_egg(recording, lambda block: egg_buffer.extend(block.astype(np.float32).tobytes()), checkpoint)
    return Reconstruction(np.frombuffer(egg_buffer, np.float32), recording.sr, closures)


def resolve_egg_method(method: str, checkpoint: PathLike | None) -> tuple[Callable[..., Floats], float]:
    """Validate these arguments of `reconstruct_egg`, and return the method's function and its longest input (s)."""
    validate_choice("method", method, EGG_METHODS)
    write_egg, checkpoint_kinds, max_duration_s = EGG_METHODS[method]
    if checkpoint is not None:
        validate_checkpoint(checkpoint, *checkpoint_kinds)
    return write_egg, max_duration_s
