"""The names of systems in stored scores and in tables. Scoring stages import this module, so it holds no code."""

PROPOSED_SYSTEM = "eggpro"  # always the packaged weights
TRAINED_SYSTEM = "Trained by this profile"
REPRODUCED_CODEC = "EGGCodec (our reproduction)"

# The nine systems of the PRO paper
PAPER_SYSTEMS = tuple(
    corrector + estimator for estimator in ("SHR", "SWIPE", "HHT-Amp") for corrector in ("", "DCNN + ", "PRO + ")
)
HHT_SYSTEMS = tuple(system for system in PAPER_SYSTEMS if "HHT-Amp" in system)
THRESHOLDED_PEAK_SUFFIX = ", our rule"  # HHT-Amp takes the first peak above a threshold, and not the first of all
