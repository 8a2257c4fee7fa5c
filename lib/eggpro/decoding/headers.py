"""Compare the size of the audio data that a file's header declares with the size that is available.

FFmpeg reads a truncated WAV, CAF or Ogg file as if it were complete, and accepts a size that a recorder never updated.
For AVI, ASF and fragmented MP4 it derives the duration from the bytes that remain, so its duration does not reveal a
truncation either. Only sizes are parsed here; FFmpeg parses the rest of each header.
"""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

MAX_CHUNK_COUNT = 100_000  # a corrupt header can parse as a very long sequence of empty chunks
# A program that writes to a pipe cannot update the header, and declares about 2 GiB, 4 GiB or 2^63 bytes.
PLACEHOLDER_SIZES = (range(0x7EFF_0000, 0x8001_0000), range(0xFFFF_0000, 1 << 32), range(1 << 62, 1 << 64))
TAG_SIGNATURES = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
SECTOR_BYTES = 4096  # some recorders pad a file with zeros to a multiple of this
WAVE_FORMAT_EXTENSIBLE = 0xFFFE
RF64_SIZE_OFFSET = 28
ID3_HEADER_BYTES = 10
MATROSKA_SEGMENT_ID = b"\x18\x53\x80\x67"
OGG_MAX_PAGE_BYTES = 65_307
OGG_HEADER_BYTES = 27
OGG_LAST_PAGE_FLAG = 4


@dataclass
class DataSize:
    """The size of a file's audio data, and the corrections that FFmpeg needs to read exactly that data."""

    declared_bytes: int
    available_bytes: int
    patches: dict[int, bytes] = field(default_factory=dict)  # the correct value of each wrong header field, by offset
    end_offset: int | None = None  # set if FFmpeg would otherwise decode the bytes that follow the audio


class _ChunkLayout(NamedTuple):
    """The structure of a PCM container, whose chunks each consist of an ID, a size and a payload."""

    size_format: str  # for `struct`
    audio_id: bytes = b"data"
    first_offset: int = 12
    id_bytes: int = 4
    alignment: int = 2
    included_header_bytes: int = 0  # bytes of the ID and size that the size includes
    preamble_bytes: int = 0  # bytes of the audio chunk's payload that precede the samples


class _Chunk(NamedTuple):
    id: bytes
    size_offset: int
    size_format: str
    start: int  # offset of the payload
    size: int  # of the payload


RIFF = _ChunkLayout("<I")
RIFX = _ChunkLayout(">I")
PCM_LAYOUTS = {
    b"RIFF": RIFF,
    b"RF64": RIFF,
    b"BW64": RIFF,
    b"RIFX": RIFX,
    b"FORM": _ChunkLayout(">I", audio_id=b"SSND", preamble_bytes=8),  # AIFF
    b"caff": _ChunkLayout(">Q", first_offset=8, alignment=1, preamble_bytes=4),
    b"riff": _ChunkLayout("<Q", first_offset=40, id_bytes=16, alignment=8, included_header_bytes=24),  # Wave64
}


def read_data_size(file: BinaryIO) -> DataSize | None:
    """Return the declared and the available size of the audio data, or None if the header declares no size."""
    signature = _read_bytes(file, 0, 12)
    try:
        if signature.startswith(b"FORMDS16"):
            return _read_nsp_size(file)
        if signature.startswith(b".snd"):  # AU has a fixed header in place of chunks
            start, size = _unpack_fields(file, 4, ">II")
            return _measure_audio_chunk(file, _Chunk(b"", 8, ">I", start, size), RIFX)
        if signature[:4] in PCM_LAYOUTS and not signature.endswith(b"AVI "):
            return _read_pcm_size(file, signature[:4])
        start, size = _read_declared_range(file, signature)
    except struct.error:  # the header itself is incomplete, which FFmpeg reports
        return None
    if size == 0 or _is_placeholder(size):
        return None
    return DataSize(size, max(_get_file_size(file) - start, 0))


def is_ogg_truncated(file: BinaryIO) -> bool:
    """Return whether an Ogg file ends inside a page.

    Ogg declares only the size of each page. A missing last-page flag is no evidence: some complete files lack it.
    """
    tail = _read_bytes(file, max(_get_file_size(file) - OGG_MAX_PAGE_BYTES, 0), OGG_MAX_PAGE_BYTES)
    start = tail.rfind(b"OggS\0")
    page = tail[start:]
    if start < 0 or len(page) < OGG_HEADER_BYTES:
        return True
    segment_count = page[OGG_HEADER_BYTES - 1]
    page_size = OGG_HEADER_BYTES + segment_count + sum(page[OGG_HEADER_BYTES:][:segment_count])
    if page[5] & OGG_LAST_PAGE_FLAG:
        return page_size > len(page)  # a tag may follow the last page
    return page_size != len(page)


def _read_pcm_size(file: BinaryIO, signature: bytes) -> DataSize | None:
    """Measure the audio chunk of a container in `PCM_LAYOUTS`."""
    layout = PCM_LAYOUTS[signature]
    chunk = _find_chunk(file, layout, layout.audio_id)
    if chunk is None:
        return None
    if signature in (b"RF64", b"BW64"):  # the 64-bit size is in the first chunk, ds64
        (size,) = _unpack_fields(file, RF64_SIZE_OFFSET, "<Q")
        chunk = chunk._replace(size_offset=RF64_SIZE_OFFSET, size_format="<Q", size=size)
    data_size = _measure_audio_chunk(file, chunk, layout)

    if signature == b"FORM" and data_size.patches:  # FFmpeg also needs the size of the enclosing FORM chunk
        data_size.patches[4] = struct.pack(">I", min(_get_file_size(file) - 8, 2**31 - 1))
    if layout is RIFF and (format_chunk := _find_chunk(file, RIFF, b"fmt ")):
        # An extensible WAV may use only the upper bits of each sample. FFmpeg takes their count for the sample size.
        format_tag, sample_bits, valid_bits = _unpack_fields(file, format_chunk.start, "<H12xH2xH")
        if format_tag == WAVE_FORMAT_EXTENSIBLE and 0 < valid_bits < sample_bits:
            data_size.patches[format_chunk.start + 18] = struct.pack("<H", sample_bits)
    return data_size


def _measure_audio_chunk(file: BinaryIO, chunk: _Chunk, layout: _ChunkLayout) -> DataSize:
    """Measure `chunk`, and extend it to the end of the file if its size is a placeholder or if samples follow it."""
    available_bytes = max(_get_file_size(file) - chunk.start, 0)
    if chunk.size > available_bytes and not _is_placeholder(chunk.size):
        return DataSize(chunk.size, available_bytes)
    if layout.preamble_bytes <= chunk.size <= available_bytes and _is_audio_end(file, chunk.start + chunk.size, layout):
        return DataSize(chunk.size, chunk.size, end_offset=None if chunk.size else chunk.start)
    max_size = 256 ** struct.calcsize(chunk.size_format) - 1  # FFmpeg reads this as "up to the end of the file"
    size_field = struct.pack(chunk.size_format, min(available_bytes + layout.included_header_bytes, max_size))
    return DataSize(available_bytes, available_bytes, patches={chunk.size_offset: size_field})


def _is_audio_end(file: BinaryIO, offset: int, layout: _ChunkLayout) -> bool:
    """Return whether `offset` is followed by the end of the file, zero padding, a tag or another chunk."""
    trailer = _read_bytes(file, offset, SECTOR_BYTES + 1)
    if len(trailer) <= SECTOR_BYTES and not any(trailer):
        return True
    max_end = _get_file_size(file) + SECTOR_BYTES
    for padding in (0, -offset % layout.alignment):  # not every writer aligns its chunks
        chunk = next(_iter_chunks(file, layout, offset + padding), None)
        is_chunk = chunk and re.fullmatch(rb"[A-Za-z_][\w ]{3}", chunk.id) and chunk.start + chunk.size <= max_end
        if is_chunk or trailer.startswith(TAG_SIGNATURES, padding):
            return True
    return False


def _read_nsp_size(file: BinaryIO) -> DataSize | None:
    """Measure the first non-empty sample chunk (SDA_, SD_B, SDAB...) of a Kay NSP file."""
    for chunk in _iter_chunks(file, RIFF, RIFF.first_offset):
        if chunk.id.startswith(b"SD") and chunk.size:
            return DataSize(chunk.size, _get_file_size(file) - chunk.start, end_offset=chunk.start + chunk.size)
    return None


def _read_declared_range(file: BinaryIO, signature: bytes) -> tuple[int, int]:
    """Return the offset and the size of the media data in a compressed or video file. The size is 0 if undeclared."""
    if signature.startswith(b"RIFF"):  # AVI
        return 8, _unpack_fields(file, 4, "<I")[0]
    if signature.startswith(b"\x30\x26\xb2\x75"):  # ASF: a header object, then the data; each has a GUID and a size
        (header_size,) = _unpack_fields(file, 16, "<Q")
        return header_size, _unpack_fields(file, header_size + 16, "<Q")[0]
    if signature.startswith(b"\x1a\x45\xdf\xa3"):
        return _read_matroska_range(file)
    if signature[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
        return 0, _find_mp4_end(file)
    return _read_mp3_range(file)


def _read_matroska_range(file: BinaryIO) -> tuple[int, int]:
    """Return the offset and the size of the segment, which follows a short header. Browsers leave the size unknown."""
    offset = _read_bytes(file, 0, SECTOR_BYTES).find(MATROSKA_SEGMENT_ID) + len(MATROSKA_SEGMENT_ID)
    width = 9 - _unpack_fields(file, offset, "B")[0].bit_length()  # leading zero bits encode the width in bytes
    unknown_size = 2 ** (7 * width) - 1  # all value bits set
    size = int.from_bytes(_read_bytes(file, offset, width)) & unknown_size
    return offset + width, 0 if size == unknown_size else size


def _find_mp4_end(file: BinaryIO) -> int:
    """Return the end offset of the last top-level box that holds media data or its index."""
    offset = end_offset = 0
    for _ in range(MAX_CHUNK_COUNT):
        box_header = _read_bytes(file, offset, 16)
        size = int.from_bytes(box_header[:4])
        if size == 1:  # a 64-bit size follows the box type
            size = int.from_bytes(box_header[8:])
        if size < 8:  # the file ends here, or the box extends to its end
            break
        offset += size
        if box_header[4:8] in (b"mdat", b"moov", b"moof"):
            end_offset = offset
    return end_offset


def _read_mp3_range(file: BinaryIO) -> tuple[int, int]:
    """Return the offset of the first frame after any ID3 tags, and the size in its Xing, Info or VBRI index."""
    offset = 0
    while (tag_header := _read_bytes(file, offset, ID3_HEADER_BYTES)).startswith(b"ID3"):
        size_digits = reversed(tag_header[6:])  # seven bits per byte
        offset += ID3_HEADER_BYTES + sum(digit * 128**power for power, digit in enumerate(size_digits))
    frame = _read_bytes(file, offset, 64)
    # Xing: flags, the frame count, the byte count. VBRI: three 16-bit fields, the byte count.
    match = re.match(rb"\xff.*?(?:(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}|VBRI.{6})(.{4})", frame, re.DOTALL)
    return offset, int.from_bytes(match[1]) if match else 0


def _is_placeholder(size: int) -> bool:
    return any(size in sizes for sizes in PLACEHOLDER_SIZES)


def _find_chunk(file: BinaryIO, layout: _ChunkLayout, chunk_id: bytes) -> _Chunk | None:
    return next((chunk for chunk in _iter_chunks(file, layout, layout.first_offset) if chunk.id == chunk_id), None)


def _iter_chunks(file: BinaryIO, layout: _ChunkLayout, offset: int) -> Iterator[_Chunk]:
    """Yield the chunks from `offset` on, as long as their headers are complete."""
    for _ in range(MAX_CHUNK_COUNT):
        size_offset = offset + layout.id_bytes
        start = size_offset + struct.calcsize(layout.size_format)
        if start > _get_file_size(file):
            return
        size = max(_unpack_fields(file, size_offset, layout.size_format)[0] - layout.included_header_bytes, 0)
        yield _Chunk(_read_bytes(file, offset, 4), size_offset, layout.size_format, start, size)
        offset = start + size + -size % layout.alignment


def _unpack_fields(file: BinaryIO, offset: int, struct_format: str) -> tuple[int, ...]:
    return struct.unpack(struct_format, _read_bytes(file, offset, struct.calcsize(struct_format)))


def _read_bytes(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(min(offset, _get_file_size(file)))  # a corrupt size may give an offset that `seek` rejects
    return file.read(count)


def _get_file_size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size
