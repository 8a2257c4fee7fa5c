"""Create audio and video files for the tests, and compare their decoded samples with the source signal."""

from types import SimpleNamespace

import av
import numpy as np
import soundfile
import soxr
from scipy import signal
from signals import compute_vibrato_f0, make_voice

from eggpro.audio import open_recording

SR = 16000
# The noise makes a lag of an integer number of periods detectable. Every value is exact in 16 bits.
_NOISE = 0.01 * np.random.default_rng(0).standard_normal(4 * SR)
SOURCE_SIGNAL = np.round(32768 * (make_voice(compute_vibrato_f0, 4) + _NOISE)) / 32768


def write_audio(path, container_format, subtype=None):
    """Write `SOURCE_SIGNAL` with libsndfile, and return `path`."""
    soundfile.write(path, SOURCE_SIGNAL, SR, subtype, format=container_format)
    return path


def encode_media(
    path,
    codec,
    *,
    y=SOURCE_SIGNAL,
    sr=SR,
    layout="mono",
    container_format=None,
    piped=False,
    options=None,
    start_s=0,
    video_codec=None,
):
    """Encode `y` (16 kHz) at `sr` with FFmpeg, and return `path`. `video_codec` adds a first stream of 5 s."""
    channels = soxr.resample(y, SR, sr).astype(np.float32).reshape(-1, av.AudioLayout(layout).nb_channels).T.copy()
    with path.open("wb") as file:
        target = SimpleNamespace(write=file.write) if piped else file
        with av.open(target, "w", format=container_format, options=options) as container:
            video_stream = container.add_stream(video_codec, rate=5, width=32, height=32) if video_codec else None
            audio_stream = container.add_stream(codec, rate=sr, layout=layout, bit_rate=64000) if codec else None
            if video_stream:
                for index in range(25):
                    video_frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                    video_frame.pts = index
                    container.mux(video_stream.encode(video_frame))
                container.mux(video_stream.encode(None))
            if audio_stream:
                audio_frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout=layout)
                audio_frame.sample_rate, audio_frame.pts = sr, round(start_s * sr)
                container.mux(audio_stream.encode(audio_frame))
                container.mux(audio_stream.encode(None))
    return path


def read_samples(path, **options):
    """Decode a file at 16 kHz."""
    return open_recording(path, **options).read_samples(SR)


def measure_lag(y, start=0):
    """Return the delay in samples of `SOURCE_SIGNAL[start:]` within `y`."""
    template = np.diff(SOURCE_SIGNAL[start:])
    return int(signal.correlate(np.diff(y), template).argmax()) - len(template) + 1 - start
