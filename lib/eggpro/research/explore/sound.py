"""Analyse one sound for the page. Each result is computed on first use, and cached."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

import eggpro
from eggpro.audio import SR
from eggpro.reconstruction import Reconstruction
from eggpro.research.corpora.noise import add_noise
from eggpro.research.corpora.sounds import synthesise_noises
from eggpro.research.evaluation.conditions import PAPER_NOISES
from eggpro.research.reporting.examples import synthesise_example
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats

VOICE_F0_HZ = {"Synthetic high voice": 260, "Synthetic low voice": 110, "Synthetic child": 400}


@dataclass
class Sound:
    """Speech at 16 kHz, and its reference F0 if that is known. The names of its downloads start with `file_stem`."""

    name: str
    file_stem: str
    speech: Floats
    reference: PitchTrack | None = None
    _tracks: dict[str, PitchTrack] = field(default_factory=dict)

    @classmethod
    def synthesise(cls, name: str) -> "Sound":
        """Synthesise the voice `name`, which is a key of `VOICE_F0_HZ`."""
        utterance = synthesise_example(VOICE_F0_HZ[name], seconds=2.5, seed=1)
        return cls(name, name.lower().replace(" ", "_"), utterance.speech.astype(np.float32), utterance.reference)

    def add_noise(self, noise_name: str, snr_db: float) -> "Sound":
        """Return a mixture with a synthetic noise, whose segment is the same at every `snr_db`."""
        mixture = add_noise(self.speech, np.resize(_synthesise_test_noises()[noise_name], len(self.speech)), snr_db)
        name = f"{self.name}, in synthetic {noise_name} at {snr_db:g} dB"
        return Sound(name, f"{self.file_stem}_{noise_name}_{snr_db:g}dB", mixture, self.reference)

    def track_pitch(self, method: str) -> PitchTrack:
        """Return the track of `method`, which is one of `eggpro.METHODS`."""
        if method not in self._tracks:
            self._tracks[method] = eggpro.track_pitch(self.speech, sr=SR, method=method)
        return self._tracks[method]

    @property
    def duration_s(self) -> float:
        """The duration in seconds."""
        return len(self.speech) / SR

    @cached_property
    def egg(self) -> Reconstruction:
        """The reconstructed EGG and its closures."""
        return eggpro.reconstruct_egg(self.speech, sr=SR)

    @cached_property
    def modes(self) -> Floats:
        """The first four modes of the ensemble empirical mode decomposition, shape (4, n_samples)."""
        return eggpro.eemd(self.speech, trials=10)[:-1]


@cache
def _synthesise_test_noises() -> dict[str, Floats]:
    """Synthesise the substitutes for `PAPER_NOISES`, by name."""
    return {noise.name: noise.samples for noise in synthesise_noises(seconds=4) if noise.name in PAPER_NOISES}
