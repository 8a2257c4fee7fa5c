# Read by type checkers, and at run time by `lazy_loader`, which accepts only relative imports.
from . import audio as audio
from . import metrics as metrics
from . import nn as nn
from .api.correction import correct_octaves as correct_octaves
from .api.cycles import egg_cycles as egg_cycles
from .api.egg import reconstruct_egg as reconstruct_egg
from .api.emd import ceemdan as ceemdan
from .api.emd import eemd as eemd
from .api.pitch import track_pitch as track_pitch
from .api.pitch import track_pitch_batch as track_pitch_batch
from .api.recorded_egg import score_egg as score_egg
from .api.recorded_egg import track_egg_pitch as track_egg_pitch
from .api.scoring import score as score
from .api.stream import PitchStream as PitchStream
from .intervals import cycles_at_points as cycles_at_points
from .intervals import label_cycles as label_cycles
from .intervals import pitch_at_points as pitch_at_points
from .metrics import EggScores as EggScores
from .metrics import Scores as Scores
from .pitch.registry import METHODS as METHODS
from .reconstruction import Reconstruction as Reconstruction
from .track import PitchTrack as PitchTrack

__version__: str
