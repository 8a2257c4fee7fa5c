"""Train one variant of EGGCodec. Notebook 02."""

from math import ceil
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from eggpro.metrics import compute_ppmcc, count_errors, pool_scores
from eggpro.nn.codec import EGGCodec
from eggpro.nn.losses import (
    FEATURE_WEIGHT,
    TIME_WEIGHT,
    Discriminator,
    DiscriminatorLoss,
    GeneratorLoss,
    MelLoss,
    TimeLoss,
    TimeTerms,
)
from eggpro.pitch.eggcodec import track_egg_as_published
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.eggcodec.dataset import CodecDataset, CodecDataSettings
from eggpro.research.pipeline.settings import Fraction
from eggpro.research.training.devices import average_over_ranks, distribute_module, get_world_size, use_mixed_precision
from eggpro.research.training.loop import TrainingModule
from eggpro.research.training.optimisers import Losses, Optimiser, make_muon_optimiser


class CodecSettings(CodecDataSettings):
    """The training settings of the codec. The defaults are the paper's Optimal model."""

    network: dict[str, Any] = {}  # the arguments of `EGGCodec`
    epochs: PositiveInt = 20
    # By default, an epoch has as much audio as the recorded pairs.
    steps_per_epoch: PositiveInt | None = None  # type: ignore[assignment]
    batch_size: PositiveInt = 14  # the total over all ranks
    muon: bool = False  # train the codec with Muon in place of Adam, which is better in a short run
    learning_rate: PositiveFloat = 1e-3
    decay_share: Fraction = 0.0  # the final fraction of the steps, over which Adam's rate falls to zero
    padded_mel: bool = True
    discriminator_width: PositiveInt = 32
    discriminator_batch_size: PositiveInt | None = None  # by default, the whole batch
    discriminator_interval: PositiveInt = 2  # steps
    authors_gate: bool = False  # update the discriminator only when its loss exceeds the codec's
    time_loss: TimeTerms = "both"
    time_weight: PositiveFloat = TIME_WEIGHT
    mel_loss: bool = True
    gan: bool = True
    feature_weight: NonNegativeFloat = FEATURE_WEIGHT


class CodecTrainingModule(TrainingModule[CodecSettings]):
    """The codec and its discriminator, trained by equation 4 of the paper. The ranks of `torchrun` divide each batch.

    Parameters
    ----------
    settings : CodecSettings
    training : list of Utterance
        Speech with a recorded EGG.
    validation : list of Utterance
        Speech with F0 labels. Those with an EGG also give the correlation (PPMCC).
    pseudo_labelled : list of Utterance, optional
        Results of `add_pseudo_label`.
    """

    def __init__(
        self,
        settings: CodecSettings,
        training: list[Utterance],
        validation: list[Utterance],
        pseudo_labelled: list[Utterance] | None = None,
    ) -> None:
        if settings.batch_size < get_world_size():
            raise ValueError(f"batch_size must be at least the {get_world_size()} ranks; got {settings.batch_size}.")
        steps_per_pass = max(1, round(sum(u.seconds for u in training) / (settings.batch_size * settings.clip_s)))
        super().__init__(settings.model_copy(update={"steps_per_epoch": settings.steps_per_epoch or steps_per_pass}))
        self.dataset, self.validation = CodecDataset(settings, training, pseudo_labelled or []), validation
        self.network: EGGCodec = EGGCodec(**settings.network).to(self.device)
        self.discriminator = Discriminator(settings.discriminator_width).to(self.device)
        self.parallel_network, self.parallel_discriminator = map(distribute_module, (self.network, self.discriminator))
        self.mel_loss = MelLoss(padded=settings.padded_mel).to(self.device)
        if settings.muon:
            self.optimiser = make_muon_optimiser(self.network, settings.learning_rate, self.settings.step_count)
        else:
            self.optimiser = self._make_adam_optimiser(self.network, settings.decay_share)
        self.discriminator_optimiser = self._make_adam_optimiser(self.discriminator, decay_fraction=0)

    @property
    def stateful_components(self) -> list[Any]:
        """Those of the codec and of the discriminator."""
        return self.optimiser.stateful_components + self.discriminator_optimiser.stateful_components

    def run_step(self, batch: list[Tensor], step: int) -> Losses:
        """Update the codec, and every `discriminator_interval` steps the discriminator."""
        settings, (speech, target) = self.settings, batch
        with use_mixed_precision(self.device) if speech.is_cuda else torch.enable_grad():  # float32 on a CPU
            prediction, quantiser_loss = self.parallel_network(speech)
        time_loss = TimeLoss(settings.time_loss, settings.time_weight)(prediction, target)
        losses = {"loss_quantiser": quantiser_loss, "loss_time": settings.time_weight * time_loss}
        if settings.mel_loss:
            losses["loss_mel"] = self.mel_loss(prediction, target)
        clip_count = ceil((settings.discriminator_batch_size or settings.batch_size) / get_world_size())
        real, fake = target[:clip_count], prediction[:clip_count]
        if settings.gan:
            with use_mixed_precision(self.device):
                with torch.no_grad():
                    real_outputs = self.discriminator(real)
                fake_outputs = self.discriminator(fake)
            losses["loss_generator"] = GeneratorLoss(settings.feature_weight)(fake_outputs, real_outputs)
        # Gradients are averaged over the ranks, some of which may have one clip more than the others.
        rank_weight = len(speech) * get_world_size() / settings.batch_size
        losses = self.optimiser.update_weights({name: rank_weight * loss for name, loss in losses.items()})
        if settings.gan and (step + 1) % settings.discriminator_interval == 0:
            losses["loss_discriminator"] = rank_weight * self._update_discriminator(real, fake.detach(), losses)
        return losses

    def validate(self) -> dict[str, float]:
        """Select by gross pitch error (GPE), as the authors do, but on validation speakers."""
        eggs = {u: self.network.reconstruct(u.speech) for u in self.validation}
        scores = pool_scores([count_errors(u.reference, track_egg_as_published(egg)) for u, egg in eggs.items()])
        targets = {u: u.get_egg_target(filtered=self.settings.highpass) for u in eggs if u.egg is not None}
        ppmcc = float(np.mean([compute_ppmcc(target, eggs[u]) for u, target in targets.items()]))
        return {"ppmcc": ppmcc, "mae": scores.mae, "gpe": scores.gpe, "vde": scores.vde, "error": scores.gpe}

    def _make_adam_optimiser(self, network: nn.Module, decay_fraction: float) -> Optimiser:
        """Return Adam for `network`, with a linear decay over the final `decay_fraction` of the steps."""
        adam = torch.optim.Adam(network.parameters(), self.settings.learning_rate, fused=True)
        return Optimiser(network, adam, step_count=self.settings.step_count, decay_fraction=decay_fraction)

    def _update_discriminator(self, real: Tensor, fake: Tensor, codec_losses: Losses) -> Tensor:
        """Update the discriminator on recorded and predicted EGGs, subject to `authors_gate`, and return its loss."""
        with use_mixed_precision(self.device):
            outputs = self.parallel_discriminator(torch.cat([real, fake]))
        real_outputs, fake_outputs = zip(*([(half, []) for half in logits.chunk(2)] for logits, _ in outputs))
        loss = DiscriminatorLoss()(fake_outputs, real_outputs)
        if not self.settings.authors_gate or average_over_ranks(loss - sum(codec_losses.values())) > 0:
            self.discriminator_optimiser.update_weights({"loss_discriminator": loss})
        return loss
