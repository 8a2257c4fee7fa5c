"""Train the pitch tracker: refine the pseudo-labels, minimise the losses, and calibrate the confidence. Notebook 08."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import soxr
import torch
from pydantic import FilePath, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import optimize
from torch import Tensor
from torch.nn import functional

from eggpro.audio import SR
from eggpro.metrics import Scores, count_errors, pool_scores
from eggpro.neural.decode import PitchGrid, decode_pitch, interpolate_track, refine_f0
from eggpro.neural.features import FRAME_STACKING, HOP, TRACKER_SR, compute_spectra
from eggpro.research.corpora.noise import Noise
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.models.tracker import Tracker, find_pitch_peak
from eggpro.research.models.tracker_dataset import TrackerDataset, TrackerDataSettings
from eggpro.research.pipeline.settings import Fraction
from eggpro.research.training.devices import use_mixed_precision
from eggpro.research.training.loop import TrainingModule
from eggpro.research.training.optimisers import Losses, make_muon_optimiser
from eggpro.util.arrays import Bools, Floats

DEFAULT_NETWORK: dict[str, Any] = {
    "group": FRAME_STACKING,
    "harmonics": 16,
    "pitch_grid": (28.5, 2100, 112),  # 30 to 2,000 Hz, and a margin for the centroid
    "recurrent_width": 32,
}
SEMITONE = math.log(2) / 12
TYPICAL_VOICED_FRACTION = 0.55  # a constant divisor of the pitch loss, so that a clip with little voice counts little
VALIDATION_RANGE_HZ = (50, 1100)
RELABEL_TOLERANCE = 0.15  # relative to the labelled F0
MAX_UNVOICED_CONFIDENCE, MIN_VOICED_CONFIDENCE = 0.3, 0.6  # for relabelling


class TrackerSettings(TrackerDataSettings):
    """The training settings of the tracker."""

    network: dict[str, Any] = {}  # the arguments of `Tracker`
    start_from: FilePath | None = None  # a checkpoint to fine-tune; layers that it lacks are initialised randomly
    relabel: bool = True  # refine the pseudo-labels with that checkpoint
    batch_size: PositiveInt = 6
    learning_rate: PositiveFloat = 2e-3
    target_sigma_bins: PositiveFloat = 0.5  # of the Gaussian soft target around the labelled F0
    voicing_weight: NonNegativeFloat = 2.0  # each weight is relative to the cross-entropy of pitch
    fine_pitch_weight: NonNegativeFloat = 0.7
    inaccurate_confidence: Fraction = 0.5  # the target for a voiced frame whose decoded F0 is over 50 cents off


class TrackerTrainingModule(TrainingModule[TrackerSettings]):
    """The tracker, trained with Muon on pitch and voicing.

    Parameters
    ----------
    settings : TrackerSettings
    training : list of Utterance
    noises : list of Noise
        The training noises and room impulse responses.
    clean, noisy, degraded : list of Utterance
        The validation speech: unmodified, at low SNRs, and in the eight conditions of `Degradations`.
    """

    # Before the learning rate has decayed, the network is as accurate on speech, but erratic on rare sounds.
    checkpoint_selection = "last"

    def __init__(
        self,
        settings: TrackerSettings,
        training: list[Utterance],
        noises: list[Noise],
        clean: list[Utterance],
        noisy: list[Utterance],
        degraded: list[Utterance],
    ) -> None:
        super().__init__(settings)
        if settings.start_from:
            initial = Tracker.load(settings.start_from).to(self.device)
            network = Tracker(**initial.config | settings.network)
            network.load_state_dict(initial.state_dict(), strict=False)
            if settings.relabel:
                training = [refine_pseudo_labels(utterance, initial) for utterance in training]
        else:
            network = Tracker(**DEFAULT_NETWORK | settings.network)
        self.network: Tracker = network.to(self.device)
        self.dataset = TrackerDataset(settings, training, noises, network.group)
        self.optimiser = make_muon_optimiser(network, settings.learning_rate, settings.step_count)
        self.validation_sets = clean, noisy, degraded

    def run_step(self, batch: list[Tensor], step: int) -> Losses:
        """Minimise the losses of `compute_tracker_losses`."""
        spectra, f0 = batch
        with use_mixed_precision(self.device):
            pitch_logits, voicing_logits = self.network(spectra)
        losses = compute_tracker_losses(pitch_logits, voicing_logits, f0, self.network.grid, self.settings)
        return self.optimiser.update_weights(losses)

    def validate(self) -> dict[str, float]:
        """Score the three validation sets. `f1` is the pitch F1 in the eight conditions."""
        clean, noisy, degraded = map(self._score_utterances, self.validation_sets)
        return {
            "gpe": clean.gpe,
            "vde": clean.vde,
            "rpa": clean.rpa,
            "noisy_ge_forced": noisy.ge_forced,
            "noisy_vde": noisy.vde,
            "f1": degraded.f1,
            "error": 1 - degraded.f1,
        }

    def _score_utterances(self, utterances: list[Utterance]) -> Scores:
        """Return the pooled scores of the network's output at a threshold of 0.5."""
        counts = []
        for utterance in utterances:
            pitch_logits, voicing_logits = self.network.predict(compute_features(utterance.speech, self.network.group))
            f0, confidence = decode_pitch(pitch_logits, voicing_logits, *VALIDATION_RANGE_HZ, self.network.grid)
            track = interpolate_track(f0, confidence, utterance.reference.times, threshold=0.5)
            counts.append(count_errors(utterance.reference, track))
        return pool_scores(counts)


def compute_features(speech: Floats, frame_stacking: int) -> Floats:
    """Return the input, shape (rows, features), of a tracker whose `group` is `frame_stacking`, for 16 kHz `speech`."""
    return compute_spectra(soxr.resample(speech, SR, TRACKER_SR), frame_stacking=frame_stacking)


def compute_tracker_losses(
    pitch_logits: Tensor, voicing_logits: Tensor, f0: Tensor, grid: PitchGrid, settings: TrackerSettings
) -> Losses:
    """Compute the weighted losses of a batch.

    Parameters
    ----------
    pitch_logits : Tensor, shape (batch, frames, bins)
    voicing_logits : Tensor, shape (batch, frames)
    f0 : Tensor, shape (batch, frames)
        In Hz; 0 if unvoiced, and NaN if unknown. A frame outside `grid` counts as unvoiced.
    grid : PitchGrid
    settings : TrackerSettings

    Returns
    -------
    dict
        The cross-entropy of pitch against a Gaussian soft target, the absolute error of the decoded pitch in bins up to
        a semitone, and the cross-entropy of the confidence.
    """
    is_voiced = (f0 >= grid.min_hz) & (f0 <= grid.max_hz)
    indices = torch.arange(grid.bin_count, dtype=f0.dtype, device=f0.device)
    centres = (f0 / grid.min_hz).where(is_voiced, 1).log() / grid.log_step
    distances = (indices - centres[..., None]) / settings.target_sigma_bins
    target = (-(distances**2).clamp(max=60) / 2).softmax(2)
    cross_entropy = -(target * pitch_logits.log_softmax(2)).sum(2)
    semitone_bins = SEMITONE / grid.log_step
    errors = (find_pitch_peak(pitch_logits, indices)[2][..., 0] - centres).abs().clamp(max=semitone_bins)
    confidence = is_voiced * torch.where(errors < semitone_bins / 2, 1, settings.inaccurate_confidence)
    voicing_loss = functional.binary_cross_entropy_with_logits(voicing_logits, confidence, (~f0.isnan()).float())
    return {
        "loss_pitch": (cross_entropy * is_voiced).mean() / TYPICAL_VOICED_FRACTION,
        "loss_fine_pitch": settings.fine_pitch_weight * (errors * is_voiced).mean() / TYPICAL_VOICED_FRACTION,
        "loss_voicing": settings.voicing_weight * voicing_loss,
    }


def refine_pseudo_labels(utterance: Utterance, teacher: Tracker) -> Utterance:
    """Refine the F0 labels of a tracker ensemble, which smooths the contour and omits its fastest movements.

    Parameters
    ----------
    utterance : Utterance
        Clean speech. It is returned unchanged unless its `label_origin` is "model-labelled".
    teacher : Tracker
        A trained network in evaluation mode.

    Returns
    -------
    Utterance
        With the geometric mean of the label and the teacher's F0, after `refine_f0`, where they are within
        `RELABEL_TOLERANCE`. Where the label is unknown, with the teacher's confident decisions.
    """
    if utterance.labels is None or utterance.label_origin != "model-labelled":
        return utterance
    times, ensemble_f0 = utterance.labels.T
    speech = soxr.resample(utterance.speech, SR, TRACKER_SR)
    pitch_logits, voicing_logits = teacher.predict(compute_spectra(speech, frame_stacking=teacher.group))
    f0, confidence = decode_pitch(pitch_logits, voicing_logits, teacher.grid.min_hz, teacher.grid.max_hz, teacher.grid)
    f0 = refine_f0(speech, f0, confidence > MAX_UNVOICED_CONFIDENCE, delay=0)[0]
    track = interpolate_track(f0, confidence, times, MIN_VOICED_CONFIDENCE)
    is_unknown = np.isnan(ensemble_f0)
    is_close = np.abs(track.f0_filled - ensemble_f0) < RELABEL_TOLERANCE * ensemble_f0
    labels = np.where(is_close, np.sqrt(track.f0_filled * ensemble_f0), ensemble_f0)
    labels = np.where(is_unknown & track.voiced, track.f0_filled, labels)
    labels[is_unknown & (track.confidence < MAX_UNVOICED_CONFIDENCE)] = 0
    return replace(utterance, labels=np.column_stack([times, labels]))


@torch.no_grad()
def calibrate_confidence(network: Tracker, validation: list[Utterance]) -> None:
    """Make the confidence a probability of voicing, by Platt scaling.

    The training labels omit ambiguous frames, so the uncalibrated network is overconfident.

    Parameters
    ----------
    network : Tracker
        In evaluation mode. The scaling is folded into its last layer, in place.
    validation : list of Utterance
        Speech with reference voicing labels.
    """
    logits = []
    for utterance in validation:
        _, frame_logits = network.predict(compute_features(utterance.speech, network.group))
        positions = utterance.reference.times * TRACKER_SR / HOP
        logits.append(np.interp(positions, np.arange(len(frame_logits)), frame_logits))
    slope, offset = fit_platt_scaling(np.concatenate(logits), np.concatenate([u.reference.voiced for u in validation]))
    weight, bias = network.voicing[-1].parameters()
    weight.mul_(slope)
    bias.mul_(slope).add_(offset)


def fit_platt_scaling(logits: Floats, is_voiced: Bools) -> tuple[float, float]:
    """Return the slope and offset of `logits` that minimise the cross-entropy.

    The slope is at most 1, so that an easy corpus cannot increase the confidence.
    """
    signs = np.where(is_voiced, -1, 1)
    solution = optimize.minimize(
        lambda p: np.logaddexp(0, signs * (p[0] * logits + p[1])).mean(), [1, 0], bounds=[(0.1, 1), (-3, 3)]
    )
    return float(solution.x[0]), float(solution.x[1])
