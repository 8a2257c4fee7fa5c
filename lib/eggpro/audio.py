"""Validate a recording, given as a file or an array, and read one of its channels in blocks."""

import math
import os
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from eggpro.channels import select_channel
from eggpro.util.arrays import Floats, make_batch_slices
from eggpro.util.files import PathLike
from eggpro.util.streaming import BLOCK_SIZE, resample_blocks, to_float32

if TYPE_CHECKING:
    from eggpro.decoding.decoder import AudioFile

SR = 16_000  # the sample rate of both papers, and of every prepared corpus
MIN_SR, MAX_SR = 4_000, 768_000
MAX_CHANNELS = 64
ARRAY_NAME = "The signal"  # replaces the path in error messages
# The suffixes that a directory search matches. The format of a file is detected from its content.
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf", ".flac", ".wv"),
    *(".sph", ".nist", ".nsp", ".egg"),
    *(".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".ogg", ".oga", ".opus", ".spx", ".wma", ".amr", ".3ga", ".ac3"),
    *(".mka", ".weba", ".webm", ".mkv", ".mp4", ".m4v", ".mov", ".3gp", ".3gpp", ".3g2", ".avi", ".wmv", ".asf"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ogv", ".flv"),
)

AudioLike = ArrayLike | PathLike


class Recording:
    """One channel of a file or an array, which can be read in blocks any number of times.

    Create one with `open_recording`. Reading raises `ValueError` at a sample that is NaN or infinite.

    Attributes
    ----------
    name : str
        The path, or a placeholder for an array, for use in messages.
    sr : int
        Native sample rate in Hz.
    """

    def __init__(self, source: "_FileSource | _ArraySource", channel: int) -> None:
        self.name, self.sr = source.name, source.sr
        self._source, self._channel, self._sample_count = source, channel, source.sample_count
        self._preloaded: dict[int, Floats] = {}

    @property
    def sample_count(self) -> int:
        """Number of samples at `sr`. For a long file this costs a decoding pass, unless one has been completed."""
        if self._sample_count is None:
            self._sample_count = sum(map(len, self.read()))
        return self._sample_count

    @property
    def duration_s(self) -> float:
        """Duration in seconds, at the same cost as `sample_count`."""
        return self.sample_count / self.sr

    def exceeds_duration(self, duration_s: float) -> bool:
        """Return whether the recording is longer than `duration_s`, without decoding; to within 1 s if compressed."""
        if self._sample_count is None:
            return _exceeds_duration(self.name, duration_s)
        return self.duration_s > duration_s

    def read(self) -> Iterator[Floats]:
        """Yield the samples at the native rate, as 1-D float32 blocks."""
        blocks = (np.ascontiguousarray(block[:, self._channel]) for block in self._source.iter_blocks())
        self._sample_count = yield from _iter_finite_blocks(blocks, self.name, self.sr)

    def iter_blocks(self, sr: int) -> Iterator[Floats]:
        """Yield the samples at `sr` Hz, as 1-D float32 blocks without resampling artefacts at their boundaries."""
        return resample_blocks(self.read(), self.sr, sr)

    def read_samples(self, sr: int) -> Floats:
        """Return all samples at `sr` Hz, as a float64 array of shape (n_samples,) with at least one sample."""
        if sr in self._preloaded:
            return self._preloaded.pop(sr)
        samples = np.concatenate(list(self.iter_blocks(sr)), dtype=np.float64)
        return samples if len(samples) else np.zeros(1)

    def preload(self, sr: int) -> None:
        """Decode now for the next call of `read_samples(sr)`, so that `sample_count` needs no pass of its own."""
        self._preloaded[sr] = self.read_samples(sr)


def open_recording(
    y: AudioLike,
    sr: float | None = None,
    channel: int | None = None,
    *,
    max_duration_s: float = np.inf,
    operation_name: str = "",
) -> Recording:
    """Validate a file or an array, and select one of its channels.

    Parameters
    ----------
    y : path or array_like, shape (n_samples,), (n_samples, n_channels) or (n_channels, n_samples)
        The audio. The longer axis of an array is time. Integers of up to 32 bits are scaled to a full scale of 1.
    sr : int, optional
        Sample rate in Hz. Required for an array, and not allowed for a file.
    channel : int, optional
        Index from 0. Required only if the channels contain different signals.
    max_duration_s : float
        A longer recording raises `ValueError`. A long file is checked without being decoded.
    operation_name : str
        The operation that sets `max_duration_s`, for the error message.

    Returns
    -------
    Recording
        The selected channel.
    """
    source: _FileSource | _ArraySource
    if isinstance(y, str | os.PathLike):
        if sr is not None:
            raise ValueError(f"sr must be None for a file, since {y} declares its sample rate; got sr={sr}.")
        source = _FileSource(os.fspath(y), max_duration_s, operation_name)
    else:
        source = _ArraySource(y, sr, max_duration_s, operation_name)
    blocks = _iter_finite_blocks(source.iter_blocks(), source.name, source.sr)
    return Recording(source, select_channel(blocks, source.channel_count, channel, source.name))


def read_float64_samples(y: AudioLike, channel: int | None, *, max_samples: int) -> Floats:
    """Return one channel, for operations that need no sample rate. An array is neither scaled nor rounded.

    Parameters
    ----------
    y, channel
        As for `open_recording`.
    max_samples : int
        A longer signal raises `ValueError`.

    Returns
    -------
    ndarray of float64, shape (n_samples,)
    """
    if isinstance(y, str | os.PathLike):
        blocks = []
        for block in open_recording(y, channel=channel).read():
            blocks.append(block)
            if sum(map(len, blocks)) > max_samples:
                raise ValueError(f"y must have 1 to {max_samples:,} samples; {y} has more.")
        return np.concatenate(blocks, dtype=np.float64)
    samples = _to_channels_last(y)
    if not 0 < len(samples) <= max_samples:
        raise ValueError(f"y must have 1 to {max_samples:,} samples; got {len(samples):,}.")
    (samples,) = _iter_finite_blocks([samples.astype(np.float64)], ARRAY_NAME)
    return samples[:, select_channel([samples], samples.shape[1], channel, ARRAY_NAME)].copy()


def read_channels(path: PathLike) -> tuple[Floats, int]:
    """Decode every channel of a file.

    Returns
    -------
    samples : ndarray of float32, shape (n_samples, n_channels)
    sr : int
        Sample rate in Hz.
    """
    source = _FileSource(os.fspath(path))
    blocks = _iter_finite_blocks(source.iter_blocks(), source.name, source.sr)
    return np.ascontiguousarray(np.concatenate(list(blocks))), source.sr


def validate_mono_block(samples: ArrayLike) -> Floats:
    """Return `samples`, of shape (n,) or (n, 1), as 1-D float32. It is a copy, since sound cards reuse buffers."""
    array = _to_array(samples)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"samples must be one channel, such as block[:, 0]; got shape {array.shape}.")
    return next(_iter_finite_blocks([to_float32(array).flatten()], "The block"))


def validate_sample_rate(sr: float | None, name: str) -> int:
    """Return `sr` (Hz) as an integer, or raise a `ValueError` that refers to the signal as `name`."""
    if sr is None or not (MIN_SR <= sr <= MAX_SR and sr == int(sr)):
        raise ValueError(f"{name} needs a sample rate sr that is an integer from {MIN_SR} to {MAX_SR} Hz; got sr={sr}.")
    return int(sr)


class _ArraySource:
    """All channels of an array."""

    def __init__(self, y: Any, sr: float | None, max_duration_s: float, operation_name: str) -> None:
        self._samples = _to_channels_last(y)
        self.name, self.sr = ARRAY_NAME, validate_sample_rate(sr, ARRAY_NAME)
        self.sample_count, self.channel_count = self._samples.shape
        if self.sample_count == 0:
            raise ValueError(f"{self.name} contains no samples.")
        if self.sample_count > max_duration_s * self.sr:
            raise _make_duration_error(self.name, self.sample_count / self.sr, max_duration_s, operation_name)

    def iter_blocks(self) -> Iterator[Floats]:
        return (to_float32(self._samples[rows]) for rows in make_batch_slices(self.sample_count, BLOCK_SIZE))


class _FileSource:
    """All channels of a file. A file of one block stays in memory; a longer one is decoded in each pass."""

    def __init__(self, path: str, max_duration_s: float = np.inf, operation_name: str = "") -> None:
        self._decode = partial(_decode_file, path, max_duration_s, operation_name)
        decoded = self._decode()
        head = list(islice(decoded, 2))
        if not head:
            raise ValueError(f"{path} contains no samples.")
        file, first_block = head[0]
        self.name, self.sr, self.channel_count = path, file.sr, file.channels
        self.sample_count = len(first_block) if len(head) == 1 else None
        # The first pass over a long file continues from the blocks that are already decoded.
        self._next_pass: Iterable[tuple[AudioFile, Floats]] = head if len(head) == 1 else chain(head, decoded)
        if self.sample_count is None and max_duration_s < np.inf and _exceeds_duration(path, max_duration_s):
            raise _make_duration_error(path, file.declared_duration_s, max_duration_s, operation_name)

    def iter_blocks(self) -> Iterator[Floats]:
        current_pass = self._next_pass
        if self.sample_count is None:
            self._next_pass = self._decode()  # a generator, which opens the file only when it is iterated
        for _, block in current_pass:
            yield block


def _decode_file(path: str, max_duration_s: float, operation_name: str) -> Iterator[tuple["AudioFile", Floats]]:
    """Decode a file once, and yield the open file with each block of shape (n_samples, n_channels)."""
    from eggpro.decoding.decoder import AudioFile

    with AudioFile.open(path) as file:
        remaining_samples = max_duration_s * validate_sample_rate(file.sr, path)
        for block in file.iter_blocks():
            remaining_samples -= len(block)
            if remaining_samples < 0:
                raise _make_duration_error(path, file.declared_duration_s, max_duration_s, operation_name)
            yield file, block


def _exceeds_duration(path: str, duration_s: float) -> bool:
    from eggpro.decoding.decoder import AudioFile

    with AudioFile.open(path) as file:
        return file.exceeds_duration(duration_s)


def _make_duration_error(name: str, duration_s: float | None, max_duration_s: float, operation_name: str) -> ValueError:
    """Return the error for a recording that is too long. `duration_s` is None if it is unknown."""
    limit = _format_duration(max_duration_s)
    duration = _format_duration(duration_s) if duration_s and duration_s > max_duration_s else f"more than {limit}"
    return ValueError(
        f"{name} lasts {duration}, and {operation_name} accepts at most {limit}. "
        "Split the recording into shorter segments."
    )


def _format_duration(duration_s: float) -> str:
    """Format a duration, rounded up to 0.1 s so that one just over a limit differs from the limit.

    >>> [_format_duration(duration_s) for duration_s in (30, 30.001, 600, 601)]
    ['30 s', '30.1 s', '10 minutes', '10 minutes 1 s']
    """
    total_tenths = math.ceil(round(10 * duration_s, 6))
    minutes, tenths = divmod(total_tenths, 600)
    if minutes < 2:
        return f"{total_tenths / 10:g} s"
    return f"{minutes} minutes {tenths / 10:g} s" if tenths else f"{minutes} minutes"


def _to_array(y: Any) -> Any:
    """Convert a sequence, an array or a torch tensor to a real NumPy array, without a copy where possible."""
    if hasattr(y, "detach"):  # a tensor may be on a GPU or require a gradient
        y = y.detach().cpu()
        if y.is_floating_point() and y.element_size() < 4:  # NumPy has no bfloat16
            y = y.float()
    array = np.asarray(y)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"Samples must be real numbers; got dtype {array.dtype}.")
    return array


def _to_channels_last(y: Any) -> Any:
    """Return a view of shape (n_samples, n_channels), taking the longer axis of `y` as time."""
    array = _to_array(y)
    if array.ndim == 1 or array.size == 0:
        return array.reshape(-1, 1)
    if array.ndim != 2 or min(array.shape) > MAX_CHANNELS:
        raise ValueError(f"y must be one signal with at most {MAX_CHANNELS} channels; got shape {array.shape}.")
    return array if array.shape[0] >= array.shape[1] else array.T


def _iter_finite_blocks(blocks: Iterable[Floats], name: str, sr: int | None = None) -> Generator[Floats, None, int]:
    """Yield `blocks` and return their total sample count. Raise `ValueError` at the first NaN or infinity."""
    sample_count = 0
    for block in blocks:
        if not np.isfinite(block).all():
            index = sample_count + np.argwhere(~np.isfinite(block))[0, 0]
            time_note = f" ({index / sr:.3f} s)" if sr else ""
            raise ValueError(f"{name} contains NaN or infinity at sample {index}{time_note}.")
        sample_count += len(block)
        yield block
    return sample_count
