"""Convert, resample and analyse a stream of sample blocks, in memory that does not grow with the stream's length."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from eggpro.util.arrays import Floats
from eggpro.util.threads import Result, count_available_cores, map_in_threads

BLOCK_SIZE = 1 << 18  # samples per read
MAX_THREADS = 2  # per recording; each thread uses about 100 MB


def to_float32(block: Any) -> Floats:
    """Convert an array of samples to float32. Integers of up to 32 bits are scaled so that full scale is 1."""
    if block.dtype.kind == "f" or block.dtype.itemsize > 4:
        return block.astype(np.float32, copy=False)
    full_scale = 2.0 ** (8 * block.dtype.itemsize - 1)
    if block.dtype.kind == "u":
        return (block / full_scale - 1).astype(np.float32)
    return np.multiply(block, 1 / full_scale, dtype=np.float32)


def resample_blocks(blocks: Iterable[Floats], sr: int, new_sr: int) -> Iterator[Floats]:
    """Yield the mono `blocks` resampled from `sr` to `new_sr` (Hz), without discontinuities at block boundaries."""
    if sr == new_sr:
        yield from blocks
        return
    import soxr

    resampler = soxr.ResampleStream(sr, new_sr, 1)
    for block in blocks:
        yield resampler.resample_chunk(np.ascontiguousarray(block, np.float32))
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def map_chunks(
    analyse: Callable[[Floats, int, slice], Result], blocks: Iterable[Floats], size: int, context: int
) -> Iterator[Result]:
    """Split a stream into overlapping chunks, and analyse them in up to `MAX_THREADS` threads.

    Parameters
    ----------
    analyse : callable
        Called as `analyse(chunk, start, valid_slice)`. `start` is the index of `chunk[0]` in the stream, and
        `chunk[valid_slice]` is the chunk without its overlap. `valid_slice.stop` is None for the last chunk.
    blocks : iterable of ndarray, shape (n_samples,)
        The stream, in blocks of any length.
    size : int
        Samples in a chunk, without its overlap. The last chunk has up to `size + context`.
    context : int
        Samples of overlap on each side of a chunk, where the stream has them.

    Returns
    -------
    iterator
        The results of `analyse`, in stream order.
    """
    chunks = iter_chunks(blocks, size, context)
    return map_in_threads(lambda chunk: analyse(*chunk), chunks, count_chunk_threads())


def count_chunk_threads() -> int:
    """Return the number of threads that analyse the chunks of one recording."""
    return min(count_available_cores(), MAX_THREADS)


def iter_chunks(blocks: Iterable[Floats], size: int, context: int) -> Iterator[tuple[Floats, int, slice]]:
    """Yield `(chunk, start, valid_slice)` for each chunk of `blocks`, as `map_chunks` defines them."""
    buffer, start, valid_start = np.zeros(0, np.float32), 0, 0
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) > (valid_stop := valid_start + size) + context:
            yield buffer[: valid_stop + context], start, slice(valid_start, valid_stop)
            drop_count = max(valid_stop - context, 0)
            buffer, start, valid_start = buffer[drop_count:], start + drop_count, valid_stop - drop_count
    yield buffer, start, slice(valid_start, None)
