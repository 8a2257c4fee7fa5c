"""Synthesise noises and harmonic tones. Noises are at 16 kHz, and each `length` is in samples."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import signal

from eggpro.audio import SR
from eggpro.research.corpora.noise import Noise, sample_noise_segment
from eggpro.research.corpora.voices import Voice, sample_smooth_process, synthesise_utterance
from eggpro.util.arrays import Floats

SPECTRUM_FRAME_LENGTH = 512
BABBLE_F0_RANGE_HZ = (90, 260)
NYQUIST_FADE_HZ = 200
LICENCE, CREDIT = "CC0", "synthetic"


def synthesise_coloured_noise(length: int, corner_hz: float, slope: float, rng: np.random.Generator) -> Floats:
    """Synthesise Gaussian noise of unit power with a low-pass spectrum.

    Parameters
    ----------
    length : int
        The number of samples.
    corner_hz : float
        The frequency up to which the spectrum is flat.
    slope : float
        The roll-off above `corner_hz`, in units of 6 dB per octave.
    rng : Generator

    Returns
    -------
    ndarray, shape (length,)
    """
    return _synthesise_shaped_noise(
        length, lambda frequency_hz: (1 + (frequency_hz / corner_hz) ** 2) ** (-slope / 2), rng
    )


def synthesise_speech_shaped_noise(speech: Floats, length: int, rng: np.random.Generator) -> Floats:
    """Synthesise `length` samples of Gaussian noise with the long-term spectrum of 16 kHz `speech`."""
    bins_hz, power = signal.welch(speech, SR, nperseg=SPECTRUM_FRAME_LENGTH)
    return _synthesise_shaped_noise(length, lambda frequency_hz: np.interp(frequency_hz, bins_hz, np.sqrt(power)), rng)


def synthesise_babble(length: int, talker_count: int, rng: np.random.Generator) -> Floats:
    """Synthesise `length` samples of `talker_count` simultaneous synthetic voices, with unit power."""
    voices = (Voice.sample(rng, rng.uniform(*BABBLE_F0_RANGE_HZ)) for _ in range(talker_count))
    # Without a random circular shift, all talkers would be silent at both ends.
    streams = [np.roll(synthesise_utterance(voice, length / SR, rng)[0], rng.integers(length)) for voice in voices]
    babble = np.sum(streams, axis=0)
    return babble / babble.std()


def mix_babble(clips: Sequence[Floats], talker_count: int, length: int, rng: np.random.Generator) -> Floats:
    """Mix `length` samples of `talker_count` simultaneous talkers, each from a disjoint random subset of `clips`."""
    if len(clips) < talker_count:
        raise ValueError(f"{talker_count=} needs at least as many clips; got {len(clips)}.")
    groups = np.array_split(rng.permutation(len(clips)), talker_count)
    streams = (np.concatenate([clips[index] for index in group]) for group in groups)
    return np.sum([sample_noise_segment(stream, length, rng) for stream in streams], axis=0)


def synthesise_harmonic_tone(f0_hz: Floats, amplitudes: Floats, phases: Floats, sr: int = SR) -> Floats:
    """Sum the harmonics of an F0 contour. Each fades out below the Nyquist frequency.

    Parameters
    ----------
    f0_hz : ndarray, shape (n_samples,)
        F0 at every sample.
    amplitudes, phases : ndarray, shape (n_harmonics,)
        The linear amplitude and the initial phase (radians) of each harmonic.
    sr : int
        The sample rate in Hz.

    Returns
    -------
    ndarray of float32, shape (n_samples,)
    """
    angle = 2 * np.pi * np.cumsum(f0_hz) / sr
    tone = np.zeros(len(f0_hz))
    for order, (amplitude, phase) in enumerate(zip(amplitudes[: int(sr / 2 / f0_hz.min())], phases), 1):
        tone += amplitude * ((sr / 2 - order * f0_hz) / NYQUIST_FADE_HZ).clip(0, 1) * np.sin(order * angle + phase)
    return tone.astype(np.float32)


def synthesise_noises(*, seconds: float = 10.0, seed: int = 0) -> Iterator[Noise]:
    """Yield synthetic substitutes for the PRO paper's six test noises, then training and validation noises.

    Parameters
    ----------
    seconds : float
        The duration of each noise.
    seed : int
        The random seed.
    """
    rng, length = np.random.default_rng(seed), round(seconds * SR)
    clatter = np.exp(2 * sample_smooth_process(length, SR // 50, rng)) * synthesise_coloured_noise(length, 3000, 1, rng)
    test_noises = {
        "babble": synthesise_babble(length, 12, rng),
        "ssn": synthesise_coloured_noise(length, 500, 1.5, rng),
        "cafeteria": synthesise_babble(length, 5, rng) + 0.5 * clatter / clatter.std(),
        "train": synthesise_coloured_noise(length, 200, 1, rng) * _make_pulse_envelope(length, rate_hz=1.5, exponent=8),
        "helicopter": synthesise_coloured_noise(length, 150, 1.2, rng) * _make_pulse_envelope(length, 17, exponent=4),
        "volvo": synthesise_coloured_noise(length, 30, 2, rng),
    }
    for name, samples in test_noises.items():
        yield Noise(name, "test", samples, LICENCE, CREDIT)
    for split, count in (("train", 4), ("validation", 1)):
        yield Noise(f"{split}_voices", split, synthesise_babble(length, 6, rng), LICENCE, CREDIT)
        for index in range(count):
            noise = synthesise_coloured_noise(length, rng.uniform(80, 2000), rng.uniform(0, 2), rng)
            envelope = np.exp(sample_smooth_process(length, SR, rng) / 2)
            yield Noise(f"{split}_hiss{index}", split, noise * envelope, LICENCE, CREDIT)


def _synthesise_shaped_noise(length: int, compute_gain: Callable[[Floats], Floats], rng: np.random.Generator) -> Floats:
    """Synthesise Gaussian noise of unit power whose amplitude spectrum is `compute_gain(frequency_hz)`."""
    spectrum = np.fft.rfft(rng.standard_normal(length)) * compute_gain(np.fft.rfftfreq(length, 1 / SR))
    noise = np.fft.irfft(spectrum, length)
    return (noise / noise.std()).astype(np.float32)


def _make_pulse_envelope(length: int, rate_hz: float, exponent: float) -> Floats:
    """Return an envelope with `rate_hz` pulses per second. A larger `exponent` gives narrower pulses."""
    return 0.3 + np.abs(np.sin(np.pi * rate_hz * (np.arange(length) / SR))) ** exponent
