"""Time each function and command against its fastest third-party baseline. `eggpro bench` prints the rows."""

import platform
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from eggpro.audio import SR, open_recording
from eggpro.research.bench import calls, commands
from eggpro.research.corpora.voices import Voice, synthesise_utterance
from eggpro.util.arrays import Floats
from eggpro.util.threads import count_available_cores

PARTS = {
    "decode": calls.benchmark_decoding,
    "eemd": calls.benchmark_eemd,
    "ceemdan": calls.benchmark_ceemdan,
    "swipe": calls.benchmark_swipe,
    "pitch": calls.benchmark_pitch,
    "egg": calls.benchmark_egg,
    "commands": commands.benchmark_commands,
    "hours": commands.benchmark_long_recordings,
}
# The columns of the output, with the value of each that a part does not measure
EMPTY_ROW = {
    "job": "",
    "input": "",
    "ours_s": np.nan,
    "peer": "",
    "peer_s": np.nan,
    "times_faster": np.nan,
    "ours_mb": np.nan,
    "peer_mb": np.nan,
}
CPU_INFO_PATH = Path("/proc/cpuinfo")


def describe_hardware() -> str:
    """Describe the processor, the operating system and any limit on the measurements, in one line."""
    processor = platform.processor()
    if CPU_INFO_PATH.exists() and (match := re.search(r"model name\s*: (.*)", CPU_INFO_PATH.read_text())):
        processor = match[1]
    machine = f"{processor}, {count_available_cores()} cores, {platform.system()}, Python {platform.python_version()}"
    if platform.system() == "Windows":
        return f"{machine}. Peak memory is not measured on Windows."
    return machine


def run_benchmarks(parts: Iterable[str], recording: Path | None, scale: float) -> Iterator[calls.Row]:
    """Run parts of the benchmark.

    Parameters
    ----------
    parts : iterable of str
        Keys of `PARTS`.
    recording : Path or None
        The audio file that is looped to each input duration. With None, a synthetic voice is used.
    scale : float
        The factor, at most 1, on the sizes of the large inputs.

    Yields
    ------
    dict
        A row with the keys of `EMPTY_ROW`. Times are in seconds, and peak memory is in megabytes.
    """
    if recording:
        speech = open_recording(recording).read_samples(SR)
    else:
        rng = np.random.default_rng(0)
        speech = synthesise_utterance(Voice.sample(rng, f0_hz=150), 20, rng)[0]

    def make_speech(duration_s: float) -> Floats:
        return np.resize(speech, round(duration_s * SR)).astype(np.float32)

    for part in parts:
        for row in PARTS[part](make_speech, scale):
            yield EMPTY_ROW | row | {"times_faster": row.get("peer_s", np.nan) / row["ours_s"]}
