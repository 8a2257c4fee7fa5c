"""Plot the recorded EGG that notebook 01 shows: `python scripts/plot_recorded_egg.py PROFILE`.

PROFILE is `pretrained` or `sample`, after its stage `prepare`. The recording is from PTDB-TUG, under the ODbL 1.0.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import eggpro
from eggpro.audio import SR
from eggpro.display.style import GREY, ORANGE
from eggpro.egg.peakdet import compute_smoothed_derivative
from eggpro.research.corpora.utterances import Utterance, load_utterance
from eggpro.research.pipeline.profile import open_profile
from eggpro.research.reporting.figures import use_style

OUTPUT_PATH = Path("docs/recorded_egg.png")
SENTENCE_RANGE_S, VOWEL_RANGE_S = (3.0, 6.8), (6.04, 6.065)
CREDIT = "Data: F01_sa1 of PTDB-TUG (Pirker, Wohlmayr, Petrik and Pernkopf), under the Open Database License 1.0"


def plot_recorded_egg(utterance: Utterance) -> Figure:
    """Plot the speech, the unfiltered EGG and its slope over the sentence, and over a few cycles with the closures."""
    egg = utterance.get_egg_target(filtered=False, aligned=False)
    signals = {"Speech": utterance.speech, "EGG": egg, "Smoothed slope": compute_smoothed_derivative(egg)}
    closures_s = eggpro.egg_cycles(egg, sr=SR)["time_s"]
    figure, axes = plt.subplots(len(signals), 2, sharex="col", figsize=(9, 4.4), width_ratios=(3, 2))
    for (name, signal), (sentence_ax, vowel_ax) in zip(signals.items(), axes):
        for ax, (start_s, stop_s) in ((sentence_ax, SENTENCE_RANGE_S), (vowel_ax, VOWEL_RANGE_S)):
            indices = np.arange(round(start_s * SR), round(stop_s * SR))
            ax.plot(indices / SR, signal[indices], linewidth=0.7)
            ax.set(xlim=(start_s, stop_s))
        sentence_ax.set(ylabel=name)
        span = sentence_ax.axvspan(*VOWEL_RANGE_S, color=ORANGE)
        for time_s in closures_s[closures_s.between(*VOWEL_RANGE_S)]:
            line = vowel_ax.axvline(time_s, color="black", linestyle=":")
    for ax in axes[-1]:
        ax.set(xlabel="Time (s)")
    figure.legend([span, line], ["Enlarged on the right", "Closures"], loc="outside upper center", ncols=2)
    figure.supxlabel(CREDIT, x=0.995, ha="right", fontsize=7, color=GREY)
    return figure


if __name__ == "__main__":
    use_style()
    utterance = load_utterance(open_profile(sys.argv[1]).data_directory, "ptdb", "F01_sa1")
    plot_recorded_egg(utterance).savefig(OUTPUT_PATH, dpi=100)
