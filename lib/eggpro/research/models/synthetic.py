"""Generate training material over a wider F0 range than the corpora have, and background music."""

from dataclasses import replace

import numpy as np

from eggpro.audio import SR
from eggpro.research.augmentation.effects import resample_segment
from eggpro.research.augmentation.noises import MAINS_HZ, sample_harmonic_amplitudes, sample_log_uniform
from eggpro.research.corpora.sounds import synthesise_harmonic_tone
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.corpora.voices import Voice, sample_smooth_process, synthesise_utterance
from eggpro.track import make_frame_times
from eggpro.util.arrays import Floats, find_true_runs
from eggpro.util.threads import map_on_all_cores

DURATION_S = 3.4
LABEL_ORIGIN = "exact (synthetic)"

# Voices
SPEAKING_F0_HZ = (70, 330)
WIDE_F0_PROBABILITY = 0.5
CREAK_PROBABILITY, CREAK_AMOUNT = 0.45, (0.3, 0.9)
OPEN_QUOTIENT_CHANGE, BREATHINESS_FACTOR = 0.2, 2.5  # in the breathiest voice; the most pressed one has the inverse

# Notes
NOTE_F0_HZ = (46, 2700)  # with `BASS_F0_HZ`, beyond both ends of the tracker's range
HARMONIC_COUNTS = (1, 1, 2, 3, 5, 8, 12, 20, 40, 80)
GLIDE_PROBABILITY, GLIDE_OCTAVES_PER_S = 0.4, (-0.7, 0.7)
VIBRATO_PROBABILITY, VIBRATO_OCTAVES, VIBRATO_HZ = 0.3, (0, 0.09), (3, 8)
DRIFT_PROBABILITY, DRIFT_OCTAVES, DRIFT_SCALE = 0.3, (0, 0.3), SR // 6
MELODY_PROBABILITY, MELODY_SEMITONES, MELODY_NOTES_PER_S = 0.35, 7, (0.7, 4)
RANDOM_PHASE_PROBABILITY = 0.5
DECAY_PROBABILITY, DECAY_S = 0.15, (0.7, 4)
REST_PROBABILITY, REST_THRESHOLD, REST_SCALE = 0.5, 0.5, SR // 4
# Low, steady notes with many harmonics. Without them, the network classifies every such voice as mains noise.
BASS_PROBABILITY, BASS_F0_HZ, BASS_HARMONIC_COUNT = 0.33, (22, 110), (25, 100)
BASS_MAINS_PROBABILITY, BASS_CONTOUR_FACTORS = 0.25, (0, 0.3, 1)

# Sustained vowels
SUSTAINED_DURATION_S = 4.5
MIN_VOWEL_S, VOWEL_MARGIN_S = 0.8, 0.1  # the margins exclude the onset and the offset
SUSTAINED_SPEED, MAX_SUSTAINED_F0_HZ = (0.6, 4.5), 1800

# Music
MUSIC_CENTRE_HZ, MUSIC_SEMITONES = (130, 700), 9
MUSIC_BEAT_S, MUSIC_NOTE_BEATS, MUSIC_DECAY_S = (0.12, 0.9), (0.9, 2.5), (0.12, 2.5)
MUSIC_CHORD_SIZES, MUSIC_HARMONIC_COUNT = (1, 1, 2, 3), (3, 14)
MUSIC_ATTACK_S = (0.001, 0.04)


def synthesise_voice(wide_f0_hz: tuple[float, float], rng: np.random.Generator) -> Utterance:
    """Return an utterance with an exact EGG and labels, from pressed to breathy, or creaky.

    Its typical F0 is in `SPEAKING_F0_HZ` or, with `WIDE_F0_PROBABILITY` unless it is creaky, in `wide_f0_hz`.
    """
    signals = synthesise_utterance(_sample_voice(wide_f0_hz, rng), DURATION_S, rng)
    return Utterance("voice", "voice", "", "train", *signals, LABEL_ORIGIN)


def _sample_voice(wide_f0_hz: tuple[float, float], rng: np.random.Generator) -> Voice:
    """Return the parameters of a random voice."""
    if rng.random() < CREAK_PROBABILITY:
        return replace(Voice.sample(rng, sample_log_uniform(rng, *SPEAKING_F0_HZ)), creak=rng.uniform(*CREAK_AMOUNT))
    f0_range_hz = wide_f0_hz if rng.random() < WIDE_F0_PROBABILITY else SPEAKING_F0_HZ
    voice = Voice.sample(rng, sample_log_uniform(rng, *f0_range_hz))
    laxness = rng.uniform(-1, 1)  # -1 is pressed, and 1 breathy
    return replace(
        voice,
        open_quotient=voice.open_quotient + OPEN_QUOTIENT_CHANGE * laxness,
        breathiness=voice.breathiness * BREATHINESS_FACTOR**laxness,
    )


def synthesise_note(rng: np.random.Generator) -> Utterance:
    """Return a harmonic tone with exact labels, and with a spectrum between a single sinusoid and a flat one."""
    sample_times = np.arange(round(DURATION_S * SR)) / SR
    octaves = _sample_contour(sample_times, rng)
    centre_hz, harmonic_count = sample_log_uniform(rng, *NOTE_F0_HZ), rng.choice(HARMONIC_COUNTS)
    if rng.random() < BASS_PROBABILITY:
        is_mains = rng.random() < BASS_MAINS_PROBABILITY
        centre_hz = rng.choice(MAINS_HZ) if is_mains else sample_log_uniform(rng, *BASS_F0_HZ)
        octaves, harmonic_count = octaves * rng.choice(BASS_CONTOUR_FACTORS), rng.integers(*BASS_HARMONIC_COUNT)
    f0 = centre_hz * 2**octaves
    amplitudes = sample_harmonic_amplitudes(
        np.arange(1.0, 1 + harmonic_count), slope=(0, 2), log_sigmas=(0, 0.6), rng=rng
    )
    phases = np.full(harmonic_count, rng.choice([0, np.pi / 2]))
    if rng.random() < RANDOM_PHASE_PROBABILITY:
        phases = rng.uniform(0, 2 * np.pi, harmonic_count)
    is_active = np.ones(len(f0), bool)
    if rng.random() < REST_PROBABILITY:
        is_active = sample_smooth_process(len(f0), REST_SCALE, rng) < REST_THRESHOLD
    times = make_frame_times(DURATION_S)
    frame_f0 = np.interp(times, sample_times, f0) * (np.interp(times, sample_times, is_active) > 0.5)
    tone = synthesise_harmonic_tone(f0, amplitudes, phases) * is_active
    if rng.random() < DECAY_PROBABILITY:
        tone *= np.exp(-sample_times / sample_log_uniform(rng, *DECAY_S))
    return Utterance("note", "note", "", "train", tone, None, np.column_stack([times, frame_f0]), LABEL_ORIGIN)


def _sample_contour(times: Floats, rng: np.random.Generator) -> Floats:
    """Return an F0 contour in octaves at `times` (s): constant, or with a glide, vibrato, and drift or a melody."""
    octaves = np.zeros(len(times))
    if rng.random() < GLIDE_PROBABILITY:
        octaves += rng.uniform(*GLIDE_OCTAVES_PER_S) * (times - DURATION_S / 2)
    if rng.random() < VIBRATO_PROBABILITY:
        octaves += rng.uniform(*VIBRATO_OCTAVES) * np.sin(2 * np.pi * rng.uniform(*VIBRATO_HZ) * times)
    if rng.random() < DRIFT_PROBABILITY:
        octaves += rng.uniform(*DRIFT_OCTAVES) * sample_smooth_process(len(times), DRIFT_SCALE, rng)
    elif rng.random() < MELODY_PROBABILITY:
        semitones = rng.integers(-MELODY_SEMITONES, MELODY_SEMITONES + 1, size=16)
        octaves += semitones[(times * rng.uniform(*MELODY_NOTES_PER_S)).astype(int)] / 12
    return octaves


def synthesise_music(length: int, sr: int, rng: np.random.Generator) -> Floats:
    """Return `length` samples at `sr` of equal-tempered notes or chords with one timbre, which decay and overlap."""
    centre_hz, beat_s = sample_log_uniform(rng, *MUSIC_CENTRE_HZ), sample_log_uniform(rng, *MUSIC_BEAT_S)
    times = np.arange(round(beat_s * rng.uniform(*MUSIC_NOTE_BEATS) * sr)) / sr
    attack = (times / sample_log_uniform(rng, *MUSIC_ATTACK_S)).clip(max=1)
    envelope = attack * np.exp(-times / sample_log_uniform(rng, *MUSIC_DECAY_S))
    orders = np.arange(1.0, 1 + rng.integers(*MUSIC_HARMONIC_COUNT))
    amplitudes = sample_harmonic_amplitudes(orders, slope=(0.3, 2), log_sigmas=(0, 0.5), rng=rng)
    music = np.zeros(length + len(times), np.float32)
    for start in np.arange(0, length, round(beat_s * sr)).repeat(rng.choice(MUSIC_CHORD_SIZES)):
        f0_hz = np.full(len(times), centre_hz * 2 ** (rng.integers(-MUSIC_SEMITONES, MUSIC_SEMITONES + 1) / 12))
        music[start : start + len(times)] += envelope * synthesise_harmonic_tone(f0_hz, amplitudes, 0 * orders, sr)
    return music[:length]


def make_sustained_vowels(utterances: list[Utterance], count: int, rng: np.random.Generator) -> list[Utterance]:
    """Return `count` long vowels looped from `utterances`, or none if these have no voiced segment of `MIN_VOWEL_S`.

    Without them, the network classifies a steady voice that has no onset as machinery.
    """
    vowels = []
    for utterance in utterances:
        assert utterance.labels is not None
        times, f0 = utterance.labels.T
        for start_s, stop_s in times[find_true_runs(f0 > 0) - [0, 1]]:
            if stop_s - start_s > MIN_VOWEL_S:
                vowels.append((utterance, start_s + VOWEL_MARGIN_S, stop_s - VOWEL_MARGIN_S))
    generators = rng.spawn(count if vowels else 0)
    return map_on_all_cores(lambda rng: _extend_vowel(*vowels[rng.integers(len(vowels))], rng), generators)


def _extend_vowel(utterance: Utterance, start_s: float, stop_s: float, rng: np.random.Generator) -> Utterance:
    """Loop a segment forwards and backwards, at a random speed."""
    max_f0_hz = utterance.sample_labels(np.linspace(start_s, stop_s)).max()
    speed = min(sample_log_uniform(rng, *SUSTAINED_SPEED), MAX_SUSTAINED_F0_HZ / max_f0_hz)
    segment_indices = np.arange(round(start_s * SR), round(stop_s * SR))
    indices = np.pad(segment_indices, (0, round(SUSTAINED_DURATION_S * speed * SR)), "reflect")
    times = make_frame_times(SUSTAINED_DURATION_S)
    f0: Floats = speed * utterance.sample_labels(indices[np.round(times * speed * SR).astype(int)] / SR)
    speech = resample_segment(utterance.speech[indices], 0, speed, round(SUSTAINED_DURATION_S * SR), SR)
    return replace(utterance, speech=speech, egg=None, labels=np.column_stack([times, f0]))
