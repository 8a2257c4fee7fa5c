"""Track the pitch of live input, with a bounded delay."""

import math

import numpy as np
from numpy.typing import ArrayLike

from eggpro.api.pitch import resolve_pitch_options
from eggpro.audio import validate_mono_block, validate_sample_rate
from eggpro.neural.features import HOP, TRACKER_SR, remove_dc_offset
from eggpro.neural.level import SpeechLevelMeter
from eggpro.neural.tracker import track_chunk
from eggpro.pitch.registry import enforce_search_range
from eggpro.track import PitchTrack, make_frame_times
from eggpro.util.arrays import Floats, Ints
from eggpro.util.files import PathLike
from eggpro.util.streaming import resample_blocks

FRAMES_PER_S = 100
MIN_DELAY_S, MAX_DELAY_S = 0.02, 10.0
MAX_CONTEXT_FRAMES = 139  # past frames that the network reads at each step; at the default delay they fill strides
MAX_CONTEXT_STEPS = 20  # a second limit, in steps, so that frequent steps are cheap
LOOKAHEAD_FRACTION = 0.4  # of the delay. The remainder is the interval between steps, so that steps are infrequent


class PitchStream:
    """Run the default tracker on live input, with one frame every 10 ms.

    The result does not depend on how the input is split into blocks, and memory is bounded. Until the first
    speech, a steady sound far below full scale counts as background.

    Parameters
    ----------
    sr : int
        Sample rate in Hz.
    delay_s : float
        Maximum delay in seconds, from 0.02 to 10: a frame is returned at the latest when this much later audio has
        been pushed. A longer delay is closer to `track_pitch`, and needs less computation.
    fmin, fmax, threshold, checkpoint : optional
        As for `track_pitch`.

    Examples
    --------
    >>> sawtooth = (120 * np.arange(16_000) / 16_000) % 1 - 0.5
    >>> stream = PitchStream(16_000)
    >>> track = PitchTrack.join([stream.push(block) for block in np.split(sawtooth, 50)] + [stream.flush()])
    >>> len(track), round(np.nanmedian(track.f0))
    (101, 120)
    """

    def __init__(
        self,
        sr: float,
        *,
        delay_s: float = 0.2,
        fmin: float | None = None,
        fmax: float | None = None,
        threshold: float | None = None,
        checkpoint: PathLike | None = None,
    ) -> None:
        self.sr = validate_sample_rate(sr, "The stream")
        if not MIN_DELAY_S <= delay_s <= MAX_DELAY_S:
            raise ValueError(f"delay_s must be from {MIN_DELAY_S:g} to {MAX_DELAY_S:g} seconds; got {delay_s}.")
        self._options = resolve_pitch_options("neural", fmin, fmax, checkpoint, threshold)
        self._threshold = threshold
        self._delay_frames = math.floor(delay_s * FRAMES_PER_S + 1e-9)
        self._step_frames = 1 + self._delay_frames - round(LOOKAHEAD_FRACTION * self._delay_frames)
        self._context_frames = min(MAX_CONTEXT_FRAMES, MAX_CONTEXT_STEPS * self._step_frames - 1)
        self._buffer: list[Floats] = []  # the most recent samples, in blocks
        self._sample_count = 0  # pushed so far
        self._frame_count = 0  # returned so far
        self._level_meter = SpeechLevelMeter(is_live=True)
        self.push(np.zeros(1))
        self.flush()  # loads the network before the caller's first `push`

    def push(self, samples: ArrayLike) -> PitchTrack:
        """Append samples to the stream, and return the frames that are now due.

        Parameters
        ----------
        samples : array_like, shape (n_samples,) or (n_samples, 1)
            The next samples of one channel. They are copied, so the caller may reuse the array.

        Returns
        -------
        PitchTrack
            Often empty. Times are in seconds from the start of the stream.
        """
        block = validate_mono_block(samples)
        if len(block):
            self._buffer.append(block)
            self._sample_count += len(block)
        tracks = []
        while (stop := self._to_sample_index(self._frame_count + self._delay_frames)) <= self._sample_count:
            tracks.append(self._emit_frames(self._step_frames, stop))
        return PitchTrack.join(tracks)

    def flush(self) -> PitchTrack:
        """Return the remaining frames, and reset the stream, so that the next `push` starts at time 0."""
        tracks = []
        if self._sample_count:
            total_frame_count = len(make_frame_times(self._sample_count / self.sr))
            tracks.append(self._emit_frames(total_frame_count - self._frame_count, self._sample_count))
        self._buffer, self._frame_count, self._sample_count = [], 0, 0
        self._level_meter = SpeechLevelMeter(is_live=True)
        return PitchTrack.join(tracks)

    def _emit_frames(self, count: int, stop: int) -> PitchTrack:
        """Track the next `count` frames from the samples before stream index `stop`, and trim the buffer."""
        first_frame = max(self._frame_count - self._context_frames, 0)
        start = self._to_sample_index(first_frame)
        samples = self._buffer[0] if len(self._buffer) == 1 else np.concatenate(self._buffer)
        self._buffer = [samples[start - (self._sample_count - len(samples)) :]]
        frame_indices = self._frame_count + np.arange(count)
        self._frame_count += count
        track = self._track_samples(self._buffer[0][: stop - start], first_frame, frame_indices)
        return PitchTrack(frame_indices * (1 / FRAMES_PER_S), track.f0_filled, track.voiced, track.confidence)

    def _track_samples(self, samples: Floats, first_frame: int, frame_indices: Ints) -> PitchTrack:
        """Track the frames `frame_indices` of the stream in `samples`, which start at frame `first_frame`."""
        # The context is resampled at each step, since a streaming resampler would withhold the latest samples.
        speech = np.concatenate(list(resample_blocks(remove_dc_offset([samples]), self.sr, TRACKER_SR)))
        speech_level = self._level_meter.apply_held_level(*self._level_meter.measure_segment(speech, first_frame * HOP))
        track = track_chunk(speech, (frame_indices - first_frame) / FRAMES_PER_S, speech_level, **self._options)
        return enforce_search_range(track.with_threshold(self._threshold), self._options["fmin"], self._options["fmax"])

    def _to_sample_index(self, frame_index: int) -> int:
        return frame_index * self.sr // FRAMES_PER_S
