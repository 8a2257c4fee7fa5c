"""Synthesise speech with an exact EGG and F0: a glottal source that drives a time-varying formant filter."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import soxr
from scipy import ndimage, signal, special

from eggpro.audio import SR
from eggpro.research.corpora.utterances import EGG_DELAY_S, Utterance
from eggpro.track import make_frame_times
from eggpro.util.arrays import Bools, Floats, slice_with_padding
from eggpro.util.jit import compile_kernel

SOURCE_SR = 4 * SR  # glottal closure is abrupt, and would alias at 16 kHz
CONTROL_SR = 1000  # of the control tracks: F0, amplitudes, formants and open quotient
MIN_VOICED_AMPLITUDE = 0.06
CREAK_F0_RANGE_HZ, CREAK_OPEN_QUOTIENT_RANGE = (30, 160), (0.2, 0.45)
CREAK_JITTER_RANGE = (0.01, 0.13)  # of the log period
CREAK_ALTERNATION_RANGE = (-0.2, 0.3)  # of the log period; below 0, the periods do not alternate
F0_RANGES_HZ = {"m": (90, 150), "f": (180, 270)}  # of a speaker's typical F0, by sex
# Formant frequencies and bandwidths of an adult man
NEUTRAL_FORMANTS_HZ = (500, 1500, 2500, 3500, 4500)
BANDWIDTHS_HZ = np.array([60, 90, 130, 200, 280])
VOWEL_FORMANTS_HZ = np.array([[280, 2250, 2900], [400, 2000, 2600], [560, 1800, 2500], [720, 1250, 2500],
                              [570, 900, 2450], [420, 800, 2400], [300, 800, 2250], [480, 1400, 2200]])  # fmt: skip
# By class of phone: probability, duration range (s), voicing amplitude, frication amplitude
PHONE_CLASSES = {
    "vowel": (0.52, (0.06, 0.28), 1.0, 0.0),
    "nasal": (0.14, (0.04, 0.10), 0.45, 0.0),
    "voiced fricative": (0.07, (0.04, 0.09), 0.25, 0.3),
    "fricative": (0.13, (0.06, 0.15), 0.0, 1.0),
    "stop": (0.09, (0.04, 0.10), 0.0, 0.0),
    "pause": (0.05, (0.15, 0.45), 0.0, 0.0),
}
BURST_STEPS, BURST_AMPLITUDE = 15, 1.5  # the release of a stop
SPEECH_PEAK, EGG_GAIN = 0.7, 0.3


@dataclass(frozen=True)
class Voice:
    """The parameters of a synthetic speaker."""

    f0_hz: float  # typical
    formant_scale: float  # relative to an adult man's formant frequencies
    open_quotient: float
    breathiness: float  # the relative amplitude of the aspiration noise
    jitter: float  # the standard deviation of fast perturbations of log F0
    creak: float = 0.0  # the approximate fraction of the time in creak

    @classmethod
    def sample(cls, rng: np.random.Generator, f0_hz: float) -> Self:
        """Sample a random speaker whose typical F0 is `f0_hz`."""
        formant_scale = np.clip((f0_hz / 115) ** 0.22, 0.9, 1.4) * rng.uniform(0.93, 1.07)
        open_quotient = np.clip(0.5 + 0.08 * np.log(f0_hz / 130) + rng.normal(0, 0.05), 0.35, 0.72)
        return cls(f0_hz, formant_scale, open_quotient, 10 ** rng.uniform(-2.2, -1), rng.uniform(0.002, 0.015))


def synthesise_utterance(voice: Voice, seconds: float, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Synthesise one utterance of nonsense syllables at 16 kHz.

    Parameters
    ----------
    voice : Voice
        The speaker.
    seconds : float
        The duration.
    rng : Generator

    Returns
    -------
    speech, egg : ndarray of float32, shape (n_samples,)
        The EGG rises at glottal closure, and precedes the speech by `EGG_DELAY_S`.
    labels : ndarray, shape (n_frames, 2)
        Time (s) and F0 (Hz) every 10 ms, with 0 where unvoiced.
    """
    step_count, length = round(seconds * CONTROL_SR), round(seconds * SR)
    steps, positions = np.arange(step_count), np.arange(length) * CONTROL_SR / SR
    source_positions = np.arange(length * SOURCE_SR // SR) * CONTROL_SR / SOURCE_SR

    def upsample_track(track: Floats, positions: Floats = source_positions) -> Floats:
        return np.interp(positions, steps, track)

    # Control tracks
    amplitude, frication, formants_hz = _sample_articulation(step_count, rng)
    f0_hz, open_quotient = _sample_phonation(voice, amplitude, rng)
    amplitude = np.where(amplitude > MIN_VOICED_AMPLITUDE, amplitude, 0)
    if voice.creak:
        f0_hz, open_quotient, closures = _add_creak(voice, f0_hz, open_quotient, rng)
        phase = np.interp(source_positions, closures, range(len(closures)))
    else:
        phase = np.cumsum(upsample_track(f0_hz)) / SOURCE_SR + rng.random()

    # Glottal source, with aspiration noise and a slowly varying gain
    flow, contact, is_open = _synthesise_glottal_cycles(
        phase % 1, upsample_track(f0_hz), upsample_track(open_quotient.clip(0.15, 0.85)), rng
    )
    flow += 2 * voice.breathiness * (0.3 + is_open) * rng.standard_normal(len(flow)) * flow.std()
    flow *= upsample_track(amplitude * np.exp(0.25 * sample_smooth_process(step_count, 90, rng)))
    source = soxr.resample(flow, SOURCE_SR, SR)[:length]

    # Vocal tract, frication noise, acoustic delay and noise floor
    formants_hz = np.array([upsample_track(voice.formant_scale * track, positions) for track in formants_hz])
    speech = _apply_formant_filter(source, formants_hz, rng.uniform(0.8, 1.8) * BANDWIDTHS_HZ)
    bandpass = signal.butter(2, [rng.uniform(1200, 3500), 7500], "bandpass", fs=SR, output="sos")
    frication_noise = signal.sosfilt(bandpass, rng.standard_normal(length)) * upsample_track(frication, positions)
    speech = speech / (speech.std() + 1e-9) + rng.uniform(0.1, 0.5) * frication_noise
    delay = round(EGG_DELAY_S * SR)
    speech = slice_with_padding(speech, -delay, length - delay) + 10 ** rng.uniform(-3, -2) * rng.standard_normal(
        length
    )

    egg = soxr.resample((contact - 0.35) * upsample_track(np.sqrt(amplitude)), SOURCE_SR, SR)[:length]
    egg += 0.001 * rng.standard_normal(length)
    times = make_frame_times(seconds)
    frame_f0_hz = np.where(amplitude > 0, f0_hz, 0).take(np.round(times * CONTROL_SR).astype(int), mode="clip")
    return (
        (SPEECH_PEAK * speech / np.abs(speech).max()).astype(np.float32),
        (EGG_GAIN * egg).astype(np.float32),
        np.column_stack([times, frame_f0_hz]),
    )


def synthesise_corpus(
    *, speakers: dict[str, int], utterances: int, seconds: float = 2.0, seed: int = 0, drift: float = 0.1
) -> Iterator[Utterance]:
    """Yield the utterances of synthetic speakers, who are alternately male and female.

    Parameters
    ----------
    speakers : dict
        The number of speakers in each split.
    utterances : int
        The number of utterances per speaker.
    seconds : float
        The duration of each utterance.
    seed : int
        The random seed.
    drift : float
        The standard deviation of the EGG's baseline drift, which models the slow movement of the larynx.
    """
    rng = np.random.default_rng(seed)
    for split, speaker_count in speakers.items():
        for speaker_index in range(speaker_count):
            speaker, sex = f"{split}{speaker_index}", "f" if speaker_index % 2 else "m"
            voice = Voice.sample(rng, rng.uniform(*F0_RANGES_HZ[sex]))
            for index in range(utterances):
                speech, egg, labels = synthesise_utterance(voice, seconds, rng)
                egg += drift * sample_smooth_process(len(egg), SR // 20, rng)
                yield Utterance(f"{speaker}_{index}", speaker, sex, split, speech, egg, labels, "exact (synthetic)")


def sample_smooth_process(length: int, correlation_length: int, rng: np.random.Generator) -> Floats:
    """Sample `length` values of a smooth random process with zero mean and unit variance.

    It changes over about `correlation_length` values.
    """
    knots = ndimage.gaussian_filter1d(rng.standard_normal(2 * length // correlation_length + 20), 2) * 2.66
    return np.interp(2 * np.arange(length) / correlation_length + 8, np.arange(len(knots)), knots)


def _sample_articulation(step_count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Sample random phones. Return the voicing amplitude, the frication amplitude and five formant tracks (Hz)."""
    tracks = np.tile(np.array([0.0, 0.0, *NEUTRAL_FORMANTS_HZ])[:, None], step_count)
    start, end = int(min(rng.uniform(0.05, 0.2) * CONTROL_SR, step_count / 8)), step_count - step_count // 16
    phone_class, probabilities = "vowel", [row[0] for row in PHONE_CLASSES.values()]
    while start < end:
        _, duration_range_s, amplitude, frication = PHONE_CLASSES[phone_class]
        stop = min(start + int(rng.uniform(*duration_range_s) * CONTROL_SR), end)
        formants_hz = VOWEL_FORMANTS_HZ[rng.integers(len(VOWEL_FORMANTS_HZ))] * rng.uniform(0.92, 1.08, 3)
        if phone_class != "vowel":
            formants_hz[0] = rng.uniform(220, 300)
        tracks[:5, start:stop] = np.array([[amplitude * rng.uniform(0.6, 1), frication, *formants_hz]]).T
        if phone_class == "stop":
            tracks[1, stop - BURST_STEPS : stop] = BURST_AMPLITUDE
        start, phone_class = stop, str(rng.choice(list(PHONE_CLASSES), p=probabilities))
    return (
        ndimage.gaussian_filter1d(tracks[0], rng.uniform(3, 10)),
        ndimage.gaussian_filter1d(tracks[1], 4),
        ndimage.gaussian_filter1d(tracks[2:], 14),
    )


def _sample_phonation(voice: Voice, amplitude: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Sample the control tracks of F0 (Hz) and open quotient. The quotient rises at a low voicing `amplitude`."""
    step_count = len(amplitude)
    intonation = rng.uniform(0.04, 0.22) * sample_smooth_process(step_count, 130, rng)
    intonation += 0.025 * sample_smooth_process(step_count, 22, rng)
    declination = np.linspace(0.08, -0.08, step_count)
    f0_hz = voice.f0_hz * np.exp(intonation + declination + voice.jitter * sample_smooth_process(step_count, 3, rng))
    open_quotient = voice.open_quotient + 0.03 * sample_smooth_process(step_count, 80, rng)
    return f0_hz, open_quotient + 0.15 * (1 - amplitude.clip(0, 0.5) * 2)


def _add_creak(
    voice: Voice, f0_hz: Floats, open_quotient: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Lower F0 and the open quotient in random segments, where the periods also jitter and alternate.

    Return the two new control tracks, and the positions of the closures in control steps.
    """
    creak = special.expit(6 * (sample_smooth_process(len(f0_hz), 250, rng) + special.ndtri(voice.creak)))
    f0_hz = f0_hz * (min(rng.uniform(*CREAK_F0_RANGE_HZ), voice.f0_hz) / voice.f0_hz) ** creak
    open_quotient = open_quotient + creak * (rng.uniform(*CREAK_OPEN_QUOTIENT_RANGE) - open_quotient)
    jitter, alternation = rng.uniform(*CREAK_JITTER_RANGE), max(rng.uniform(*CREAK_ALTERNATION_RANGE), 0)
    positions = [0.0]
    while (step := int(positions[-1])) < len(f0_hz):
        log_perturbation = jitter * rng.standard_normal() + alternation * (-1) ** len(positions)
        positions.append(positions[-1] + CONTROL_SR / f0_hz[step] * np.exp(creak[step] * log_perturbation))
    closures = np.array(positions)
    periods = np.interp(np.arange(len(f0_hz)), (closures[1:] + closures[:-1]) / 2, np.diff(closures))
    return CONTROL_SR / periods, open_quotient, closures


def _synthesise_glottal_cycles(
    phase: Floats, f0_hz: Floats, open_quotient: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Bools]:
    """Return the glottal flow derivative, the contact area and a mask of the open phase, at `SOURCE_SR`.

    `phase` runs from 0 at one closure to 1 at the next.
    """
    closed_quotient = 1 - open_quotient
    open_phase = ((phase - closed_quotient) / open_quotient).clip(0)
    skew = rng.uniform(1, 2)
    flow = open_phase**skew * (skew + 1 - (skew + 2) * open_phase)  # integrates to zero, and ends at -1
    return_pole = np.exp(-1 / (SOURCE_SR * rng.uniform(3e-5, 2.5e-4)))  # models the return phase
    flow = signal.lfilter([1 - return_pole], [1, -return_pole], flow)
    phase = np.where(phase > 0.9, phase - 1, phase)  # contact starts to rise before the closure
    closing_edge = special.expit(phase / np.minimum(f0_hz * rng.uniform(5e-5, 1.2e-4), 0.025))
    decay = 1 - 0.45 * (phase / closed_quotient).clip(0, 1.5) ** 2
    opening_edge = special.expit((closed_quotient - phase) / rng.uniform(0.025, 0.06))
    return flow, closing_edge * decay * opening_edge, open_phase > 0


@compile_kernel
def _apply_formant_filter(source: Floats, formants_hz: Floats, bandwidths_hz: Floats) -> Floats:
    """Filter `source` by a cascade of two-pole resonators. `formants_hz` has shape (n_formants, n_samples)."""
    output = source.copy()
    for formant in range(len(bandwidths_hz)):
        radius = np.exp(-np.pi * bandwidths_hz[formant] / SR)
        previous = second_previous = 0.0
        for i in range(len(output)):
            feedback = 2 * radius * np.cos(2 * np.pi * formants_hz[formant, i] / SR)
            output[i] = (1 - feedback + radius**2) * output[i] + feedback * previous - radius**2 * second_previous
            second_previous, previous = previous, output[i]
    return output
