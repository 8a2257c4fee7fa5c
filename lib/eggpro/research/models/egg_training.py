"""Train the EGG network, with an earlier checkpoint as the teacher that aligns and labels the data. Notebook 08."""

from dataclasses import replace

import numpy as np
from pydantic import FilePath, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import signal
from torch import Tensor
from torch.nn import functional

from eggpro.audio import SR
from eggpro.egg.cycles import find_cycles
from eggpro.egg.peakdet import compute_frame_f0
from eggpro.metrics import MAX_CYCLE_S, compute_closure_errors, compute_ppmcc
from eggpro.neural.closures import find_closure_candidates, pick_closures, suppress_weaker_candidates
from eggpro.neural.features import normalise_gain
from eggpro.nn.losses import compute_cosine_distance
from eggpro.research.augmentation.effects import Augmentation
from eggpro.research.corpora.noise import Noise
from eggpro.research.corpora.utterances import EGG_DELAY_S, Utterance
from eggpro.research.models.egg_dataset import CLIP_LENGTH, LABEL_HOP, EggDataset, EggDataSettings, EggPair
from eggpro.research.models.egg_network import EggNetwork
from eggpro.research.pipeline.settings import Fraction
from eggpro.research.training.devices import use_mixed_precision
from eggpro.research.training.loop import TrainingModule
from eggpro.research.training.optimisers import Losses, make_muon_optimiser
from eggpro.track import fill_gaps
from eggpro.util.arrays import Floats, find_nearest_indices
from eggpro.util.threads import map_on_all_cores

FULL_WEIGHT_RMS = 1 / 3  # the shape loss of a weaker target is scaled down: silence has no cosine distance
MIN_ALIGNMENT_CYCLES = 20
MIN_CLOSURE_ACTIVATION = 0.01  # in frames that are labelled voiced
INPUT_COMPRESSION, INPUT_FLOOR = 0.7, 0.01  # the teacher's input is divided by (envelope + floor * peak) ** compression
EGG_FLOOR = 0.1  # and its EGG by (envelope + floor) ** pseudo_label_compression


class EggSettings(EggDataSettings):
    """The training settings of the EGG network."""

    start_from: FilePath | None = None  # a checkpoint to fine-tune, which is also the teacher
    batch_size: PositiveInt = 12
    learning_rate: PositiveFloat = 3e-3
    derivative_weight: NonNegativeFloat = 0.3  # each weight is relative to the cosine distance of the waveforms
    level_weight: NonNegativeFloat = 0.3
    closure_weight: NonNegativeFloat = 3.0
    pseudo_label_tolerance: PositiveFloat = 0.12  # relative to the labelled F0
    pseudo_label_compression: Fraction = 0.8  # 1 gives all pseudo-labelled cycles the same amplitude


class EggTrainingModule(TrainingModule[EggSettings]):
    """The EGG network, trained with Muon on the waveform and the closures.

    Parameters
    ----------
    settings : EggSettings
    training : list of Utterance
        With `settings.start_from`, those without an EGG are pseudo-labelled. All are mixed into babble.
    noises : list of Noise
        The training noises and room impulse responses.
    validation : list of Utterance
        Only those with an EGG are used.
    """

    def __init__(
        self, settings: EggSettings, training: list[Utterance], noises: list[Noise], validation: list[Utterance]
    ) -> None:
        super().__init__(settings)
        self.validation = [EggPair.from_utterance(u) for u in validation if u.egg is not None]
        recorded, pseudo_labelled = [u for u in training if u.egg is not None], []
        if not (recorded and self.validation):
            raise ValueError(
                "The EGG network needs recordings with an EGG for both training and validation; "
                f"got {len(recorded)} and {len(self.validation)}."
            )
        network = EggNetwork.load(settings.start_from) if settings.start_from else EggNetwork()
        self.network: EggNetwork = network.to(self.device)
        if settings.start_from:
            recorded = [align_egg(u, network) for u in recorded]
            unpaired = [u for u in training if u.egg is None]
            pseudo_labelled = map_on_all_cores(lambda u: make_pseudo_labelled_pair(u, network, settings), unpaired)
        augmentation = Augmentation(settings.augmentation, noises, training, CLIP_LENGTH, SR)
        self.dataset = EggDataset(settings, recorded, pseudo_labelled, augmentation)
        self.optimiser = make_muon_optimiser(network, settings.learning_rate, settings.step_count)

    def run_step(self, batch: list[Tensor], step: int) -> Losses:
        """Minimise the losses of the EGG's shape, of its level, and of the closures."""
        settings, (speech, target, closure_target, loss_mask) = self.settings, batch
        with use_mixed_precision(self.device):
            egg, logits = self.network(speech)
        egg, target = egg * loss_mask, target * loss_mask
        clip_weights = (target.std(1) / FULL_WEIGHT_RMS).clamp(max=1)
        shape_loss = compute_cosine_distance(egg, target)
        shape_loss = shape_loss + settings.derivative_weight * compute_cosine_distance(egg.diff(), target.diff())
        closure_loss = functional.binary_cross_entropy_with_logits(logits, closure_target, loss_mask)
        return self.optimiser.update_weights(
            {
                "loss_shape": (clip_weights * shape_loss).mean(),
                "loss_level": settings.level_weight * functional.mse_loss(egg, target),
                "loss_closures": settings.closure_weight * closure_loss,
            }
        )

    def validate(self) -> dict[str, float]:
        """Select by the sum of the correlation (PPMCC) and the fraction of cycles with exactly one closure."""
        correlations, cycle_count, identified_count = [], 0, 0
        for pair in self.validation:
            egg, logits = _predict_egg(self.network, pair.speech)
            count, errors_s = compute_closure_errors(pair.closures / SR, pick_closures(logits) / SR)
            correlations.append(compute_ppmcc(pair.egg, egg))
            cycle_count, identified_count = cycle_count + count, identified_count + len(errors_s)
        ppmcc, identified = float(np.mean(correlations)), identified_count / max(cycle_count, 1)
        return {"ppmcc": ppmcc, "identified": identified, "error": 2 - ppmcc - identified}


def align_egg(utterance: Utterance, teacher: EggNetwork) -> Utterance:
    """Return `utterance` with the EGG-to-microphone delay at which its closures match those of `teacher`.

    Microphone distances vary between recordings, and the teacher has learnt the typical delay.
    """
    predicted_s = pick_closures(_predict_egg(teacher, utterance.speech)[1]) / SR
    _, errors_s = compute_closure_errors(find_cycles(utterance.get_egg_target(), SR).closures, predicted_s)
    if len(errors_s) < MIN_ALIGNMENT_CYCLES:
        return utterance
    return replace(utterance, lead_s=utterance.lead_s + np.median(errors_s).clip(-EGG_DELAY_S, EGG_DELAY_S))


def make_pseudo_labelled_pair(utterance: Utterance, teacher: EggNetwork, settings: EggSettings) -> EggPair:
    """Predict the targets of speech that has F0 labels and no EGG.

    The teacher has three advantages over inference: both polarities, a compressed input, and the labelled period.

    Parameters
    ----------
    utterance : Utterance
    teacher : EggNetwork
        In evaluation mode.
    settings : EggSettings

    Returns
    -------
    EggPair
        Its loss mask excludes the frames where the predicted closures disagree with the labelled F0.
    """
    assert utterance.labels is not None
    times, f0 = utterance.labels.T
    envelope = _compute_envelope(utterance.speech)
    divisor = (envelope + INPUT_FLOOR * envelope.max() + 1e-12) ** INPUT_COMPRESSION
    speech = (utterance.speech / divisor).astype(np.float32)
    egg, logits = (_predict_egg(teacher, speech) + _predict_egg(teacher, -speech)) / 2

    voicing = np.interp(np.arange(len(egg)) / SR, times, f0 != 0).astype(np.float32)
    expected_f0 = fill_gaps(times, f0)
    positions, activations = find_closure_candidates(logits, MIN_CLOSURE_ACTIVATION)
    periods = SR / expected_f0[find_nearest_indices(times, positions / SR)]
    keep_mask = suppress_weaker_candidates(positions, activations, periods)
    closures = positions[keep_mask & (voicing[positions.astype(int)] > 0)]

    predicted_f0 = compute_frame_f0(closures / SR, len(egg), SR, MAX_CYCLE_S).at(times).f0
    loss_mask = (f0 == 0) | (np.abs(predicted_f0 - expected_f0) < settings.pseudo_label_tolerance * expected_f0)
    egg = egg / (_compute_envelope(egg) + EGG_FLOOR) ** settings.pseudo_label_compression
    return EggPair(utterance.speech, (egg * voicing).astype(np.float32), closures, 1.0 * loss_mask)


def _predict_egg(network: EggNetwork, speech: Floats) -> Floats:
    """Return the EGG and the closure logits of 16 kHz `speech`, shape (2, samples)."""
    return np.array(network.predict(normalise_gain(speech)))[:, : len(speech)]


def _compute_envelope(samples: Floats) -> Floats:
    """Return the local RMS, in a Gaussian window with a sigma of 10 ms."""
    window = signal.windows.gaussian(8 * LABEL_HOP + 1, LABEL_HOP)
    return np.sqrt(signal.oaconvolve(np.square(samples, dtype=float), window / window.sum(), "same").clip(0))
