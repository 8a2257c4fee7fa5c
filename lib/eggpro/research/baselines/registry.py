"""List the third-party trackers by name. A line here adds a baseline to notebook 09 and the tables of notebook 10."""

from collections.abc import Callable
from functools import partial

from eggpro.research.baselines import networks, trackers
from eggpro.track import PitchTrack

BASELINES: dict[str, Callable[..., PitchTrack]] = {
    "Praat": trackers.track_praat,
    "Praat cc": partial(trackers.track_praat, cross_correlation=True),
    "DIO": trackers.track_dio,
    "Harvest": trackers.track_harvest,
    "REAPER": trackers.track_reaper,
    "pYIN": trackers.track_pyin,
    "CREPE": networks.track_crepe,
    "SwiftF0": trackers.track_swiftf0,
    "FCPE": networks.track_fcpe,
    "PESTO": networks.track_pesto,
}
