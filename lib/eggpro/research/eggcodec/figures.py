"""Plot the figures of the EGGCodec paper.

Figs 2 to 5 show an excerpt from `load_excerpt`, which is never stored. A codec without a checkpoint gets a panel
that says so.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eggpro.audio import SR
from eggpro.display.style import BLUE, GREY, LEGEND_STYLE, ORANGE, RED, SKY
from eggpro.egg import peakdet
from eggpro.metrics import MAX_CYCLE_S
from eggpro.nn.codec import EGGCodec
from eggpro.research.corpora.utterances import load_utterance
from eggpro.research.reporting.figures import SIGNAL_COLOUR, plot_block_diagram
from eggpro.util.arrays import Floats, compute_sliding_max

Excerpt = dict[str, Floats]
EXCERPT_S = 0.6
CODEC_COLOURS = {"optimal": BLUE, "w_o_nda": ORANGE, "unfiltered": ORANGE}
LINE_COLOURS = {"speech": GREY, "raw": "black", "egg": "black"} | CODEC_COLOURS


def load_excerpt(example: Mapping[str, Any], data_directory: Path, codec_directory: Path) -> Excerpt:
    """Load `EXCERPT_S` seconds of an utterance, with the codecs' reconstructions of its EGG.

    Parameters
    ----------
    example : mapping
        The utterance's `corpus` and `id`, and the excerpt's `start_s` in seconds.
    data_directory, codec_directory : Path
        The directories of the prepared corpora and of the checkpoints.

    Returns
    -------
    dict of str to ndarray
        The 16 kHz signals `speech`, `raw` (the unfiltered EGG), `egg`, and each of `CODEC_COLOURS` that has a
        checkpoint. For the last two kinds, `<name>/closures` holds the glottal closure instants in seconds. They are
        detected in the whole utterance, which sets peakdet's threshold.
    """
    utterance = load_utterance(data_directory, example["corpus"], example["id"])
    eggs = {"egg": utterance.get_egg_target()} | {
        path.stem: EGGCodec.load(path).reconstruct(utterance.speech)
        for path in codec_directory.glob("*.safetensors")
        if path.stem in CODEC_COLOURS
    }
    signals = eggs | {"speech": utterance.speech, "raw": utterance.get_egg_target(filtered=False)}
    start, stop = round(example["start_s"] * SR), round((example["start_s"] + EXCERPT_S) * SR)
    excerpt = {name: signal[start:stop].astype(float) for name, signal in signals.items()}
    for name, egg in eggs.items():
        closures = peakdet.find_closures(egg.astype(float), SR)[0] - start / SR
        excerpt[f"{name}/closures"] = closures[(closures > 0) & (closures < EXCERPT_S)]
    return excerpt


def plot_training_diagram() -> Figure:
    """Plot Fig. 1: the block diagram of the codec's training."""
    boxes = {
        "speech": (0, 2, "Speech", SIGNAL_COLOUR),
        "noise": (1, 2, "Add white\nnoise", SKY),
        "encoder": (2, 2, "SEANet\nencoder", SKY),
        "quantiser": (3, 2, "Residual\nquantiser", SKY),
        "decoder": (4, 2, "SEANet\ndecoder", SKY),
        "predicted": (5, 2, "Predicted\nEGG", SIGNAL_COLOUR),
        "recorded": (0, 0.8, "Recorded\nEGG", SIGNAL_COLOUR),
        "filter": (1.3, 0.8, "50 Hz\nhigh-pass", SKY),
        "target": (2.6, 0.8, "Reference\nEGG", SIGNAL_COLOUR),
        "losses": (5, 0.8, "Mel loss $L_s$\nTime loss $L_t$\nDiscriminator $L_g$, $L_d$", ORANGE),
    }
    return plot_block_diagram(
        boxes, ["speech noise encoder quantiser decoder predicted losses", "recorded filter target losses"]
    )


def plot_f0_extraction(excerpt: Excerpt, seconds: float = 0.07) -> Figure:
    """Plot Fig. 2: the reconstructed EGG, its closures and its F0, beside the F0 of the recorded EGG.

    Parameters
    ----------
    excerpt : dict
        The result of `load_excerpt`.
    seconds : float
        The duration of the plotted segment, which is where the two F0 tracks agree best.
    """
    figure = plot_panels(
        excerpt,
        ("optimal", "Reconstructed EGG (Optimal)"),
        ("optimal/derivative", "Its derivative, with peakdet's closures"),
        (None, "F0"),
    )
    if "optimal" not in excerpt:
        return figure
    closures, sample_count = excerpt["optimal/closures"], len(excerpt["optimal"])
    estimate = peakdet.compute_frame_f0(closures, sample_count, SR, MAX_CYCLE_S)
    reference = peakdet.compute_frame_f0(excerpt["egg/closures"], sample_count, SR, MAX_CYCLE_S)
    errors = np.nan_to_num(np.abs(estimate.f0 / reference.f0 - 1), nan=1)
    start_s = estimate.times[np.convolve(errors, np.ones(round(100 * seconds) + 1), "valid").argmin()]
    stop_s = start_s + seconds
    is_shown = (closures[1:] >= start_s) & (closures[1:] <= stop_s)
    estimate, reference = estimate.between(start_s, stop_s + 1e-6), reference.between(start_s, stop_s + 1e-6)
    ax = figure.axes[-1]
    ax.plot(reference.times, reference.f0, color="black", label="Recorded EGG")
    ax.plot(closures[1:][is_shown], 1 / np.diff(closures)[is_shown], ".", color=RED, label="Each cycle")
    ax.plot(estimate.times, estimate.f0, "s", color=BLUE, label="10 ms frames")
    ax.set(ylabel="F0 (Hz)", xlim=(start_s, stop_s), ymargin=0.2)
    ax.legend(**LEGEND_STYLE)
    return figure


def count_false_closures(excerpt: Excerpt, codec: str) -> int:
    """Count the closures of `codec` in `excerpt` that are further than `MAX_CYCLE_S` from every recorded closure."""
    distances_s = np.abs(excerpt[f"{codec}/closures"][:, None] - excerpt["egg/closures"])
    return int((distances_s > MAX_CYCLE_S).all(axis=1).sum())


def plot_panels(excerpt: Excerpt, *panels: tuple[str | None, str]) -> Figure:
    """Plot signals one above the other, on one time axis, as in Figs 3 to 5.

    Parameters
    ----------
    excerpt : dict
        The result of `load_excerpt`.
    *panels : tuple of str
        Each panel's signal and title. The signal is a key of `excerpt`, `<key>/derivative` for its derivative and
        closures, or None for an empty panel.
    """
    figure, axes = plt.subplots(len(panels), sharex=True, figsize=(8, 0.5 + 1.3 * len(panels)))
    for letter, ax, (key, title) in zip("abcde", axes, panels):
        ax.set_title(f"({letter}) {title}")
        if key is not None:
            _plot_signal(ax, excerpt, key)
    axes[-1].set_xlabel("Time (s)")
    figure.align_ylabels()
    return figure


def _plot_signal(ax: Axes, excerpt: Excerpt, key: str) -> None:
    """Plot the signal `key`; for `<name>/derivative`, the derivative and closures of the signal `name`."""
    name = key.removesuffix("/derivative")
    if name not in excerpt:
        message = "This codec has no checkpoint"
        ax.text(0.5, 0.5, message, color=LINE_COLOURS[name], ha="center", transform=ax.transAxes)
        ax.set(yticks=[], xlim=(0, EXCERPT_S))
        return
    is_derivative = key != name
    signal = peakdet.compute_smoothed_derivative(excerpt[name]) if is_derivative else excerpt[name]
    times = np.arange(len(signal)) / SR
    ax.plot(times, signal, linewidth=0.7, color=LINE_COLOURS[name])
    ax.set(ylabel="dEGG" if is_derivative else "Amplitude", xlim=(0, len(signal) / SR))
    if is_derivative:
        closures = excerpt[f"{name}/closures"]
        peak_heights = np.interp(closures, times, compute_sliding_max(signal, SR // 1000))
        ax.plot(closures, peak_heights, "v", color=RED, markersize=3)
