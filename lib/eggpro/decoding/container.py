"""Open a local file with FFmpeg, and reject it if it is truncated or is not audio."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from eggpro.decoding.headers import DataSize, is_ogg_truncated, read_data_size

MIN_AVAILABLE_FRACTION = 0.99  # of the declared length
# Only formats that contain their audio. A playlist or a concat script would make FFmpeg open other files or hosts.
ALLOWED_DEMUXERS = (
    "wav,w64,aiff,au,caf,flac,wv,ape,tta,shn,nistsphere,nsp,ircam,sox,avr,epaf,pvf,iff,dss,"
    "mp3,aac,ac3,eac3,amr,ogg,mov,matroska,asf,avi,flv,mpeg,mpegts,mxf,dv,rm"
)
UNSUPPORTED_REASON = "it is another type of file, is damaged, or has an unsupported format or codec"
# By default, PyAV 18 raises on a tag that is not UTF-8. PyAV 19 never does, and rejects the argument.
METADATA_OPTIONS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
WAV_PACKET_COUNT = 256
MIN_WAV_PACKET_BYTES, MAX_WAV_PACKET_BYTES = 4096, 1 << 17


@contextmanager
def open_container(path: str) -> Iterator[tuple[InputContainer, DataSize | None]]:
    """Open `path` for demuxing, and yield the container and the data size that its header declares, if any.

    Raises
    ------
    FileNotFoundError
        If `path` is not a regular file.
    ValueError
        If the file is truncated, or if FFmpeg fails, also inside the `with` block.
    """
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    with ExitStack() as stack:
        file = stack.enter_context(Path(path).open("rb"))
        signature = file.read(12)
        data_size = read_data_size(file)
        if data_size:
            validate_length(path, data_size.declared_bytes, data_size.available_bytes)
        if signature.startswith(b"OggS") and is_ogg_truncated(file):
            raise ValueError(f"{path} is truncated: it ends inside an Ogg page.")

        source: str | _PatchedFile = f"file:{path}"  # without the prefix, FFmpeg parses "take:1.wav" as a URL
        if data_size and (data_size.patches or data_size.end_offset):
            source = stack.enter_context(_PatchedFile(path, data_size))
        options = {"format_whitelist": ALLOWED_DEMUXERS, "protocol_whitelist": "file"}
        if signature.startswith(b"riff") or signature.endswith(b"WAVE"):
            # Large packets decode faster, but FFmpeg probes the first ones slowly for embedded compressed audio.
            packet_bytes = max(Path(path).stat().st_size // WAV_PACKET_COUNT, MIN_WAV_PACKET_BYTES)
            options |= {"max_probe_packets": "1", "max_size": str(min(packet_bytes, MAX_WAV_PACKET_BYTES))}
        try:
            yield stack.enter_context(av.open(source, "r", container_options=options, **METADATA_OPTIONS)), data_size
        except av.FFmpegError as error:
            reason = error.strerror if isinstance(error, OSError | MemoryError) else UNSUPPORTED_REASON
            raise ValueError(f"{path} cannot be read as audio: {reason}.") from None


def validate_length(path: str, declared_length: float, available_length: float) -> None:
    """Raise `ValueError` if the file is truncated. The lengths are both in bytes or both in samples."""
    if available_length < MIN_AVAILABLE_FRACTION * declared_length:
        percent = int(100 * available_length / declared_length)
        raise ValueError(f"{path} is truncated: it contains {percent}% of the audio that its header declares.")


class _PatchedFile(io.FileIO):
    """A read-only file with the header patches and the end offset of a `DataSize` applied."""

    def __init__(self, path: str, data_size: DataSize) -> None:
        super().__init__(path)
        self._patches = data_size.patches
        self._end_offset = data_size.end_offset or os.fstat(self.fileno()).st_size

    def read(self, size: int | None = -1, /) -> bytes:
        start = self.tell()
        remaining_bytes = max(self._end_offset - start, 0)
        data = bytearray(super().read(remaining_bytes if size is None or size < 0 else min(size, remaining_bytes)))
        for offset, patch in self._patches.items():
            for index, byte in enumerate(patch, offset - start):
                if 0 <= index < len(data):
                    data[index] = byte
        return bytes(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return super().seek(offset, whence)
        except OSError:  # FFmpeg seeks to invalid offsets, and expects the error value of C's `lseek`
            return -1
