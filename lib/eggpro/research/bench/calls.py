"""Benchmark Python calls by their CPU time on one core.

Each `benchmark_*` function takes a `SpeechFactory` and the factor `scale` on the large inputs, and yields rows.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
import soxr
from scipy.io import wavfile

import eggpro
from eggpro.audio import SR, read_channels
from eggpro.pitch.registry import DEFAULT_METHOD
from eggpro.research.baselines.trackers import load_swiftf0
from eggpro.research.evaluation.timing import measure_cpu_seconds
from eggpro.util.arrays import Floats, make_batch_slices

Job = Callable[[], object]
Row = dict[str, Any]
SpeechFactory = Callable[[float], Floats]  # returns 16 kHz speech of a duration in seconds

SHORT_S, MEDIUM_S, LONG_S = 3, 60, 600  # the input durations
EEMD_METHOD_SCALE = 0.1  # an additional factor on the large inputs, for the methods that run EEMD
SHORT_INPUT_REPEATS = 5
MIN_MEASURED_S = 0.3 if sys.platform == "win32" else 0.001  # Windows counts CPU time in steps of 16 ms
FILE_SR = 44_100
MODE_COUNT, SIFT_COUNT, NOISE_RATIO = 4, 10, 0.2  # the defaults of `eemd`
# These disable the stopping criteria of pyemd-rs. Its iteration limit is exclusive, so it is `SIFT_COUNT + 1`.
PYEMD_RS_THRESHOLDS: dict[str, Any] = {
    f"{name}_thresh": 0.0 for name in ("svar", "energy_ratio", "std", "range", "total_power")
}
CODEC_CHUNK_LENGTH = 10 * SR  # minutes of audio in one call would need gigabytes


def benchmark_decoding(make_speech: SpeechFactory, scale: float) -> Iterator[Row]:
    """Time the decoding of a mono file at 44.1 kHz to float32 samples."""
    read_with_soundfile = partial(soundfile.read, dtype="float32")
    readers: dict[str, dict[str, Callable[[Path], object]]] = {
        "WAV": {"soundfile": read_with_soundfile, "SciPy": _read_with_scipy},
        "FLAC": {"soundfile": read_with_soundfile, "A plain PyAV loop": _read_with_pyav},
        "M4A": {"A plain PyAV loop": _read_with_pyav},
    }
    with tempfile.TemporaryDirectory() as directory:
        for file_format, duration_s in product(readers, (SHORT_S, LONG_S * scale)):
            path = Path(directory, f"speech.{file_format.lower()}")
            _write_audio(path, soxr.resample(make_speech(duration_s), SR, FILE_SR))
            baselines = {name: partial(read, path) for name, read in readers[file_format].items()}
            yield _compare_run_times(f"decode {file_format}", duration_s, partial(read_channels, path), baselines)


def benchmark_eemd(make_speech: SpeechFactory, scale: float) -> Iterator[Row]:
    """Time EEMD with equal numbers of trials, modes and sifts.

    Each baseline gets a row: pyemd-rs is the faster, and PyEMD the better known.
    """
    from PyEMD import EEMD

    for duration_s, trials in ((512 / SR, 20), (SHORT_S, 10), (MEDIUM_S * scale, 1), (LONG_S * scale, 1)):
        speech = make_speech(duration_s + 0.5)[SR // 2 :].astype(float)  # skips the leading silence
        baselines = {"pyemd-rs": partial(run_pyemd_rs_ensemble, speech, trials)}
        if duration_s <= MEDIUM_S:
            width = NOISE_RATIO * speech.std() / np.ptp(speech)
            pyemd = EEMD(trials, noise_width=width, parallel=False, FIXE=SIFT_COUNT, range_thr=0, total_power_thr=0)
            baselines["PyEMD"] = partial(pyemd.eemd, speech, max_imf=MODE_COUNT)
        job = partial(eggpro.eemd, speech, trials=trials)
        yield from _compare_with_each_baseline(f"eemd({trials=})", duration_s, job, baselines)


def run_pyemd_rs_ensemble(speech: Floats, trials: int) -> Floats:
    """Compute the modes of `eggpro.eemd` with pyemd-rs, which has no ensemble. Its stopping criteria are disabled."""
    import pyemd_rs

    mode_sums, sigma = np.zeros((MODE_COUNT, len(speech))), NOISE_RATIO * speech.std()
    for trial in range(trials):
        noisy = speech + np.random.default_rng([0, trial]).normal(0, sigma, len(speech))
        modes, _ = pyemd_rs.emd(noisy, MODE_COUNT, SIFT_COUNT + 1, **PYEMD_RS_THRESHOLDS)
        mode_sums[: len(modes)] += modes
    return mode_sums / trials


def benchmark_ceemdan(make_speech: SpeechFactory, scale: float) -> Iterator[Row]:
    """Time CEEMDAN with equal numbers of trials and sifts. Each baseline gets a row.

    All modes are extracted, since PyEMD decomposes its noise to the end even when it is asked for fewer.
    """
    import pyemd_rs
    from PyEMD import CEEMDAN

    for duration_s, trials in ((0.5, 10), (10 * scale, 6)):
        speech = make_speech(duration_s + 0.5)[SR // 2 :].astype(float)  # skips the leading silence
        options: dict[str, Any] = {"trials": trials, "epsilon": NOISE_RATIO, "parallel": False, "seed": 0}
        baselines = {
            "pyemd-rs": partial(
                pyemd_rs.ceemdan, speech, max_iteration=SIFT_COUNT + 1, **options, **PYEMD_RS_THRESHOLDS
            ),
            "PyEMD": partial(CEEMDAN(FIXE=SIFT_COUNT, **options), speech),
        }
        job = partial(eggpro.ceemdan, speech, trials=trials)
        yield from _compare_with_each_baseline(f"ceemdan({trials=})", duration_s, job, baselines)


def benchmark_swipe(make_speech: SpeechFactory, scale: float) -> Iterator[Row]:
    """Time SWIPE with equal hops and search ranges."""
    import libf0
    import pysptk

    settings = (SR, 160, 50, 500)  # sample rate, hop length, fmin and fmax

    def run_swipe_slim(speech: Floats) -> None:
        with suppress(IndexError):  # raised in its last step if a frame's best candidate is the highest
            libf0.swipe_slim(speech, *settings)

    for duration_s in (SHORT_S, MEDIUM_S * scale):
        speech = make_speech(duration_s).astype(float)
        baselines = {
            "pysptk": partial(pysptk.swipe, speech * 32768, *settings),
            "libf0 swipe_slim": partial(run_swipe_slim, speech),
        }
        if duration_s == SHORT_S:
            baselines["libf0"] = partial(libf0.swipe, speech, *settings)
        job = partial(eggpro.track_pitch, speech, sr=SR, method="swipe")
        yield _compare_run_times("track_pitch(swipe)", duration_s, job, baselines)


def benchmark_pitch(make_speech: SpeechFactory, scale: float) -> Iterator[Row]:
    """Time every pitch method, and compare the default one with SwiftF0."""
    for method in eggpro.METHODS:
        method_scale = EEMD_METHOD_SCALE if method.startswith(("hht", "pro")) else 1
        for duration_s in (SHORT_S, LONG_S * scale * method_scale):
            speech = make_speech(duration_s)
            baselines = {"SwiftF0": partial(load_swiftf0().detect, speech, SR)} if method == DEFAULT_METHOD else {}
            job = partial(eggpro.track_pitch, speech, sr=SR, method=method)
            yield _compare_run_times(f"track_pitch({method})", duration_s, job, baselines)


def benchmark_egg(make_speech: SpeechFactory, scale: float) -> Iterator[Row]:
    """Time the packaged EGG network against the paper's full-size codec."""
    from eggpro.nn.codec import EGGCodec

    codec = EGGCodec().eval()  # its speed does not depend on its weights

    def run_codec(speech: Floats) -> None:
        for chunk in make_batch_slices(len(speech), CODEC_CHUNK_LENGTH):
            codec.reconstruct(speech[chunk])

    for duration_s in (SHORT_S, LONG_S * scale):
        speech = make_speech(duration_s)
        job = partial(eggpro.reconstruct_egg, speech, sr=SR)
        yield _compare_run_times("reconstruct_egg", duration_s, job, {"The paper's codec": partial(run_codec, speech)})


def _compare_run_times(job_name: str, duration_s: float, job: Job, baselines: Mapping[str, Job]) -> Row:
    """Return a row with the CPU times of `job` and of the fastest of `baselines`, on an input of `duration_s`."""
    cpu_seconds = [(_time_call(baseline, duration_s), name) for name, baseline in baselines.items()]
    baseline_s, baseline_name = min(cpu_seconds, default=(np.nan, ""))
    return {
        "job": job_name,
        "input": f"{duration_s:g} s",
        "ours_s": _time_call(job, duration_s),
        "peer": baseline_name,
        "peer_s": baseline_s,
    }


def _compare_with_each_baseline(
    job_name: str, duration_s: float, job: Job, baselines: Mapping[str, Job]
) -> Iterator[Row]:
    """Yield a row for each of `baselines`, with its CPU time and that of `job` on an input of `duration_s`."""
    row = _compare_run_times(job_name, duration_s, job, {})
    for name, baseline in baselines.items():
        yield row | {"peer": name, "peer_s": _time_call(baseline, duration_s)}


def _time_call(job: Job, duration_s: float) -> float:
    """Return the CPU seconds of one call. A job that is faster than `MIN_MEASURED_S` is timed in a loop."""
    call_count, repeats = 1, SHORT_INPUT_REPEATS if duration_s <= SHORT_S else 1
    while (cpu_seconds := measure_cpu_seconds(job, repeats, call_count)) < MIN_MEASURED_S:
        call_count *= 4
    return cpu_seconds / call_count


def _read_with_scipy(path: Path) -> Floats:
    """Read a 16-bit WAV file as float32."""
    return np.multiply(wavfile.read(path)[1], 2.0**-15, dtype=np.float32)


def _read_with_pyav(path: Path) -> Floats:
    """Decode and concatenate the frames of the first audio stream."""
    with av.open(path) as container:
        return np.concatenate([frame.to_ndarray() for frame in container.decode(audio=0)], axis=1)


def _write_audio(path: Path, samples: Floats) -> None:
    """Write 16-bit samples at `FILE_SR`. An M4A file gets AAC at 64 kbit/s, as a phone records it."""
    if path.suffix != ".m4a":
        soundfile.write(path, samples, FILE_SR, "PCM_16")
        return
    with av.open(path, "w") as container:
        stream = container.add_stream("aac", rate=FILE_SR, layout="mono", bit_rate=64_000)
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = FILE_SR, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
