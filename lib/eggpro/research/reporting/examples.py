"""Load, synthesise, play and plot the example signals of the notebooks. None needs a stage or a download."""

import io
from importlib.metadata import distribution
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile
from IPython.display import Audio
from matplotlib.axes import Axes

from eggpro.audio import SR, open_recording
from eggpro.display.tracks import plot_spectrogram
from eggpro.research.corpora.utterances import Utterance, read_mono
from eggpro.research.corpora.voices import Voice, sample_smooth_process, synthesise_utterance
from eggpro.util.arrays import Floats, normalise_peak

COMMITTED_RESULTS = Path(__file__).parents[4] / "results" / "sample"
EGG_DRIFT_GAIN = 0.1


def load_example_speech() -> Floats:
    """Load one sentence of a male speaker from CMU ARCTIC (Kominek and Black), which pysptk includes.

    Returns
    -------
    ndarray, shape (n_samples,)
        Speech at 16 kHz.
    """
    path = distribution("pysptk").locate_file("pysptk/example_audio_data/arctic_a0007.wav")
    return read_mono(str(path)).astype(float)


def synthesise_example(f0_hz: float, *, seconds: float = 2.0, seed: int = 3) -> Utterance:
    """Synthesise nonsense syllables, with their exact F0 and an EGG that drifts as a recorded one does.

    Parameters
    ----------
    f0_hz : float
        The F0 around which the voice varies, in Hz.
    seconds : float
        The duration.
    seed : int
        Selects the voice and the syllables.
    """
    rng = np.random.default_rng(seed)
    speech, egg, labels = synthesise_utterance(Voice.sample(rng, f0_hz), seconds, rng)
    egg = egg + EGG_DRIFT_GAIN * sample_smooth_process(len(egg), SR // 20, rng)
    return Utterance("example", "example", "", "test", speech.astype(float), egg, labels, "exact (synthetic)")


def encode_wav(samples: Floats) -> bytes:
    """Encode 16 kHz `samples`, of shape (n_samples,), as a WAV file that is normalised for playback."""
    buffer = io.BytesIO()
    soundfile.write(buffer, normalise_peak(samples, 0.7), SR, format="WAV")
    return buffer.getvalue()


def make_audio_player(samples: Floats) -> Audio:
    """Make a player that embeds 16 kHz `samples` in the notebook. A stored notebook may hold only synthetic voices."""
    return Audio(encode_wav(samples))


def plot_example_spectrogram(speech: Floats, *, max_frequency_hz: float = 1000, ax: Axes | None = None) -> Axes:
    """Plot a spectrogram, as a background for pitch tracks.

    Parameters
    ----------
    speech : ndarray, shape (n_samples,)
        Speech at 16 kHz.
    max_frequency_hz : float
        The upper limit of the frequency axis.
    ax : Axes, optional
        By default, that of a new figure.
    """
    ax = ax or plt.subplots(figsize=(8, 2.8))[1]
    plot_spectrogram(open_recording(speech, SR), ax, max_frequency_hz)
    ax.set(xlabel="Time (s)", ylabel="Frequency (Hz)")
    return ax
