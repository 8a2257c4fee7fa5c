"""Decode an audio or video file into a stream of samples, whose exact length is known only at its end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition

from eggpro.decoding.container import UNSUPPORTED_REASON, open_container, validate_length
from eggpro.decoding.headers import TAG_SIGNATURES, DataSize
from eggpro.util.arrays import Floats, make_batch_slices
from eggpro.util.streaming import BLOCK_SIZE, to_float32

SAMPLE_COUNT_FORMATS = ("flac", "nistsphere", "wv", "ape", "tta")  # their headers declare samples instead of bytes
GAPLESS_FORMATS = ("flac", "ogg")  # a timestamp gap is corruption in these; in others, the recorder may have paused
MAX_JITTER_S = 0.05  # of a browser's or a phone's timestamps
MAX_GAP_S = 600.0  # a longer gap is a corrupt timestamp
MAX_MP3_SIZE_RATIO = 1.05  # available over declared size; a larger MP3 is a concatenation of files
MAX_PADDING_SAMPLES = 4096  # that an encoder appends to complete its last frame
# The frame types of discontinuous transmission (comfort noise, lost speech, no data), by codec.
AMR_SILENCE_FRAME_TYPES = {"amr_nb": (8, 15), "amr_wb": (9, 14, 15)}
AMR_FRAMES_PER_S = 50


class AudioFile:
    """The default audio stream of a file, or its first if none is marked as the default.

    Attributes
    ----------
    sr : int
        Sample rate in Hz.
    channels : int
        Number of channels.
    declared_duration_s : float or None
        Duration according to the header. None where FFmpeg could only estimate it from the bit rate.
    """

    def __init__(self, path: str, container: InputContainer, data_size: DataSize | None) -> None:
        self._path, self._container, self._format = path, container, container.format.name
        self._stream = _select_audio_stream(path, container)
        self.sr: int = self._stream.codec_context.sample_rate
        self.channels: int = self._stream.codec_context.layout.nb_channels
        is_declared = data_size is not None or self._format in SAMPLE_COUNT_FORMATS
        if data_size and self._format == "mp3":  # the index of concatenated files covers only the first
            is_declared = data_size.available_bytes <= MAX_MP3_SIZE_RATIO * data_size.declared_bytes
        self.declared_duration_s = _to_seconds(self._stream.duration, self._stream) if is_declared else None
        self._sample_count = 0  # decoded so far, including gaps
        self._end_s = 0.0  # timestamp of the end of the latest frame

    @classmethod
    @contextmanager
    def open(cls, path: str) -> Iterator["AudioFile"]:
        """Open a local file for one pass: one call of either `iter_blocks` or `exceeds_duration`."""
        with open_container(path) as (container, data_size):
            yield cls(path, container, data_size)

    def exceeds_duration(self, duration_s: float) -> bool:
        """Return whether the audio is longer than `duration_s`, from the header or the packets, without decoding."""
        if self.declared_duration_s and self._stream.codec_context.name.startswith("pcm_"):
            return self.declared_duration_s > duration_s
        remaining_ticks = (duration_s + 1) / float(self._stream.time_base or 1)  # allow 1 s for the codec's padding
        for packet in self._iter_packets():
            remaining_ticks -= packet.duration or 0
            if remaining_ticks < 0:
                return True
        return False

    def iter_blocks(self) -> Iterator[Floats]:
        """Yield float32 blocks of shape (n_samples, n_channels), with zeros in each timestamp gap.

        Raises
        ------
        ValueError
            If the stream is damaged, or is shorter than its declared sample count.
        """
        fifo = av.AudioFifo()
        for gap_samples, frame in self._iter_frames_with_gaps():
            if fifo.samples and (gap_samples or fifo.samples >= BLOCK_SIZE):
                yield _to_block(fifo.read())
            for rows in make_batch_slices(gap_samples, BLOCK_SIZE):
                yield np.zeros((rows.stop - rows.start, self.channels), np.float32)
            frame.pts = None  # disables the FIFO's check for continuous timestamps
            fifo.write(frame)
        if self.declared_duration_s and self._format in (*SAMPLE_COUNT_FORMATS, "mp3"):
            validate_length(self._path, self.declared_duration_s * self.sr, self._sample_count)
        if fifo.samples:
            block = _to_block(fifo.read())
            yield block[: max(len(block) - self._count_padding_samples(), 0)]

    def _iter_frames_with_gaps(self) -> Iterator[tuple[int, av.AudioFrame]]:
        """Yield the number of samples missing before each frame, and the frame. A video's first frame is at 0 s."""
        videos = [video for video in self._container.streams.video if not video.disposition & Disposition.attached_pic]
        origin_s = _to_seconds(videos[0].start_time, videos[0]) if videos else None
        for frame in self._iter_frames():
            if (frame.sample_rate, frame.layout.nb_channels) != (self.sr, self.channels):
                raise self._make_damage_error(
                    f"the stream changes from {self.channels} channel(s) at {self.sr} Hz "
                    f"to {frame.layout.nb_channels} at {frame.sample_rate} Hz"
                )
            time_s = _to_seconds(frame.pts, self._stream)
            if time_s is None:
                time_s = self._end_s
            if origin_s is None:
                origin_s = time_s
            gap_s = time_s - origin_s - self._sample_count / self.sr
            if self._sample_count and min(gap_s, time_s - self._end_s) <= MAX_JITTER_S:  # clock drift is not a gap
                gap_s = 0
            if gap_s > MAX_GAP_S or (gap_s > 0 and self._format in GAPLESS_FORMATS):
                raise self._make_damage_error(f"{gap_s:.2f} s of audio are missing")
            gap_samples = max(round(gap_s * self.sr), 0)
            self._sample_count += gap_samples + frame.samples
            self._end_s = time_s + frame.samples / self.sr
            yield gap_samples, frame

    def _iter_frames(self) -> Iterator[av.AudioFrame]:
        """Yield the decoded frames. An undecodable packet is an error unless it is a tag or lies outside the audio."""
        decoder, has_failed = self._create_decoder(), False
        for packet in self._iter_packets():
            try:
                frames = _decode_packet(decoder, packet)
            except av.FFmpegError:
                frames = []
                has_failed |= self._sample_count > 0 and not bytes(packet).startswith(TAG_SIGNATURES)
            if frames and has_failed:
                raise self._make_damage_error("a packet cannot be decoded")
            yield from frames

    def _iter_packets(self) -> Iterator[av.Packet]:
        """Yield the packets up to the empty flush packet, after which PyAV would fail on a stream that starts late."""
        for packet in self._container.demux(self._stream):
            yield packet
            if packet.size == 0 and packet.dts is None:
                return

    def _create_decoder(self) -> Any:
        """Return the stream's decoder, or a replacement for two WAV variants that FFmpeg would decode as noise."""
        decoder: Any = self._stream.codec_context
        codec_name = decoder.name
        if codec_name == "pcm_f24le":  # arecord's 24-bit integers in 32 bits, which FFmpeg takes for Cool Edit's floats
            codec_name = "pcm_s32le"
        with Path(self._path).open("rb") as file:
            if file.read(4) == b"RIFX" and codec_name.startswith("pcm_") and codec_name.endswith("le"):
                codec_name = codec_name.removesuffix("le") + "be"
        if codec_name != decoder.name:
            decoder = av.CodecContext.create(codec_name, "r")
            decoder.sample_rate, decoder.layout = self.sr, self._stream.codec_context.layout
        if codec_name == "flac":
            decoder.options = {"err_detect": "crccheck+explode"}  # by default, a corrupt frame is decoded as noise
        return decoder

    def _count_padding_samples(self) -> int:
        """Return the number of decoded samples beyond the end that an MP4 or SPHERE header declares."""
        if not self._format.startswith(("mov", "nistsphere")) or not self._stream.duration:
            return 0
        declared_end_s = _to_seconds((self._stream.start_time or 0) + self._stream.duration, self._stream) or 0
        excess_samples = round((self._end_s - declared_end_s) * self.sr)
        return excess_samples if 0 < excess_samples < MAX_PADDING_SAMPLES else 0

    def _make_damage_error(self, reason: str) -> ValueError:
        return ValueError(
            f"{self._path} is damaged, or is a concatenation of files: "
            f"at {self._sample_count / self.sr:.2f} s, {reason}."
        )


def _decode_packet(decoder: Any, packet: av.Packet) -> list[av.AudioFrame]:
    """Decode `packet`. AMR's silence frames, which FFmpeg rejects, become zeros."""
    silence_types = AMR_SILENCE_FRAME_TYPES.get(decoder.codec.canonical_name)
    if not (silence_types and packet.size and (bytes(packet)[0] >> 3) & 15 in silence_types):
        return decoder.decode(packet)
    zeros = np.zeros((decoder.layout.nb_channels, decoder.sample_rate // AMR_FRAMES_PER_S), np.float32)
    frame = av.AudioFrame.from_ndarray(zeros, "fltp", decoder.layout.name)
    frame.sample_rate, frame.pts = decoder.sample_rate, packet.pts
    return [frame]


def _to_seconds(ticks: int | None, stream: av.stream.Stream) -> float | None:
    return None if ticks is None else ticks * float(stream.time_base or 0)


def _to_block(frame: Any) -> Floats:
    """Convert a planar or interleaved frame to a float32 array of shape (n_samples, n_channels)."""
    samples = frame.to_ndarray()
    return to_float32(samples.T if frame.format.is_planar else samples.reshape(-1, frame.layout.nb_channels))


def _select_audio_stream(path: str, container: InputContainer) -> av.AudioStream:
    """Return the default or else the first decodable audio stream, and make the demuxer skip all other streams."""
    if not container.streams.audio:
        raise ValueError(f"{path} contains no audio stream.")
    candidates = list(filter(_is_decodable, container.streams.audio))
    if not candidates:
        raise ValueError(f"{path} cannot be read as audio: {UNSUPPORTED_REASON}.")
    selected_stream = next((stream for stream in candidates if stream.disposition & Disposition.default), candidates[0])
    for stream in container.streams:
        if stream.index != selected_stream.index:
            stream.discard = Discard.all  # video packets are then not read from the disk
    return selected_stream


def _is_decodable(stream: av.AudioStream) -> bool:
    """Return whether `stream` has a usable codec. G.726 is excluded, since its writers disagree on the bit order."""
    codec = stream.codec_context
    return codec is not None and codec.name != "g726" and codec.sample_rate > 0 and codec.layout.nb_channels > 0
