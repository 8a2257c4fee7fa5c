"""Signals with known answers."""

import numpy as np

from eggpro.research.corpora.sounds import synthesise_harmonic_tone


def make_voice(f0=150.0, seconds=1.0, sr=16000, lowest_hz=0):
    """Harmonics of amplitude 1/k up to 3.6 kHz. `f0` is a number, or a function of time."""
    time = np.arange(round(seconds * sr)) / sr
    contour = f0(time) if callable(f0) else np.full(len(time), float(f0))
    orders = np.arange(1, int(3600 / np.max(f0(np.arange(0, seconds, 0.01)) if callable(f0) else f0)) + 1)
    amplitudes = (orders * contour.min() >= lowest_hz) / orders
    return 0.25 * synthesise_harmonic_tone(contour, amplitudes, np.zeros(len(orders)), sr)


def compute_vibrato_f0(time):
    return 150 * 2 ** (0.25 * np.sin(2 * np.pi * 0.7 * time))


def make_egg(f0=125, seconds=1.0, sr=16000, open_quotient=0.6):
    """An EGG that closes at every multiple of 1 / f0."""
    since = (f0 * np.arange(round(seconds * sr)) / sr + 0.1) % 1 - 0.1
    return 0.2 * (1 + np.tanh(since / 0.015)) * (1 + np.tanh((1 - open_quotient - since) / 0.04)) / 2


def compute_cents_error(a, b):
    return np.abs(1200 * np.log2(np.asarray(a) / b))
