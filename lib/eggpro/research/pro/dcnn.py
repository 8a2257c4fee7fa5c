"""Define and train the deep convolutional neural network (DCNN) that the PRO paper uses as a baseline. Notebook 03b."""

from itertools import pairwise

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from eggpro.audio import SR
from eggpro.nn.checkpoint import Network
from eggpro.pitch.pro import BOUNDARY_HZ
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.pipeline.settings import Fraction, Range
from eggpro.research.pro.selection import FRAME_LENGTH
from eggpro.research.training.devices import to_image, use_mixed_precision
from eggpro.research.training.loop import StepDataset, TrainingModule, TrainingSettings
from eggpro.research.training.optimisers import Losses, Optimiser
from eggpro.util.arrays import Floats, extract_frames, make_batch_slices

VALIDATION_BATCH_COUNT = 16


class Dcnn(Network):
    """A classifier of 60 ms frames into low and high F0: six convolutions and three dense layers over raw samples.

    The paper only summarises this baseline, so the layer sizes and the training are our interpretation.

    Parameters
    ----------
    width : int
        The channels of the first pair of convolutions. Each further pair doubles them.

    References
    ----------
    Queiroz and Coelho (2021), "Noisy speech based temporal decomposition to improve fundamental frequency estimation".
    """

    def __init__(self, *, width: int = 16) -> None:
        super().__init__(width=width)
        layers: list[nn.Module] = []
        channel_counts = [1, width, width, 2 * width, 2 * width, 4 * width, 4 * width]
        for index, (in_channels, out_channels) in enumerate(pairwise(channel_counts)):
            conv = nn.Conv2d(in_channels, out_channels, (1, 9), stride=(1, 2 if index == 0 else 1), padding=(0, 4))
            layers += [conv, nn.BatchNorm2d(out_channels)]
            if index % 2:
                layers.append(nn.MaxPool2d((1, 4)))
            layers.append(nn.ReLU())
        self.convolutions = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head = nn.Sequential(
            nn.Linear(28 * width, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 2)
        )

    def forward(self, frames: Tensor) -> Tensor:
        """Return the logits of low and high, shape (batch, 2), for `frames` of shape (batch, 960)."""
        frames = frames - frames.mean(1, keepdim=True)
        frames = frames / (frames.square().mean(1, keepdim=True).sqrt() + 1e-8)
        with use_mixed_precision(frames.device):
            return self.head(self.convolutions(to_image(frames)).flatten(1)).float()

    @torch.no_grad()
    def predict_high_probability(self, speech: Floats, times: Floats) -> Floats:
        """Predict the probability that F0 exceeds 200 Hz. The network must be on the CPU.

        Parameters
        ----------
        speech : ndarray, shape (n_samples,)
            At 16 kHz.
        times : ndarray, shape (n_frames,)
            The frame centres in seconds, in ascending order.

        Returns
        -------
        ndarray, shape (n_frames,)
        """
        centres, speech = np.round(times * SR).astype(int), np.asarray(speech, np.float32)
        batches = (extract_frames(speech, centres[rows], FRAME_LENGTH) for rows in make_batch_slices(len(times), 64))
        return torch.cat([self(torch.from_numpy(frames)).softmax(1)[:, 1] for frames in batches]).double().numpy()


class DcnnSettings(TrainingSettings):
    """The training settings of the DCNN."""

    epochs: PositiveInt = 8
    steps_per_epoch: PositiveInt = 300
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 1e-3
    width: PositiveInt = 16
    snr_db: Range = (-15, 20)
    clean_share: Fraction = 0.2


class FrameDataset(StepDataset):
    """Voiced frames of `utterances` in `noises`, with a random polarity. Half of each batch is low, and half high."""

    def __init__(self, settings: DcnnSettings, utterances: list[Utterance], noises: dict[str, Floats]) -> None:
        self.settings: DcnnSettings = settings
        signals = [np.pad(u.speech / (u.speech.std() + 1e-9), FRAME_LENGTH) for u in utterances]
        offsets = np.cumsum([0, *map(len, signals)]) + FRAME_LENGTH // 2
        starts = np.concatenate([(u.reference.times * SR).astype(int) + o for u, o in zip(utterances, offsets)])
        f0 = np.concatenate([u.reference.f0 for u in utterances])
        self.starts_by_class = low, high = starts[f0 <= BOUNDARY_HZ], starts[f0 > BOUNDARY_HZ]
        if not (len(low) and len(high)):
            raise ValueError(
                f"The DCNN needs voices both below and above {BOUNDARY_HZ:g} Hz in its training and validation sets; "
                f"got {len(low)} low and {len(high)} high frames."
            )
        self.speech = np.concatenate(signals)
        self.noise = np.concatenate([noise / noise.std() for noise in noises.values()])

    def sample_batch(self, rng: np.random.Generator, batch_count: int = 1) -> tuple[Floats, Floats]:
        """Return the frames of `batch_count` batches, shape (n_frames, 960), and their classes: 0 is low, 1 high."""
        class_size = batch_count * self.settings.batch_size // 2
        starts = np.concatenate([rng.choice(indices, class_size) for indices in self.starts_by_class])[:, None]
        noise = self.noise[rng.integers(len(self.noise) - FRAME_LENGTH, size=starts.shape) + np.arange(FRAME_LENGTH)]
        gains = 10 ** (-rng.uniform(*self.settings.snr_db, starts.shape) / 20)
        gains[rng.random(starts.shape) <= self.settings.clean_share] = 0
        frames = (self.speech[starts + np.arange(FRAME_LENGTH)] + gains * noise) * rng.choice([-1, 1], starts.shape)
        return frames, np.repeat([0.0, 1.0], class_size)


class DcnnTrainingModule(TrainingModule[DcnnSettings]):
    """The DCNN, trained with Adam and validated on a fixed sample of `validation`."""

    def __init__(self, settings: DcnnSettings, training: FrameDataset, validation: FrameDataset) -> None:
        super().__init__(settings)
        self.dataset = training
        self.validation = validation.sample_batch(np.random.default_rng(0), VALIDATION_BATCH_COUNT)
        layout = torch.channels_last if self.device.type == "cpu" else torch.contiguous_format
        self.network = Dcnn(width=settings.width).to(self.device, memory_format=layout)  # type: ignore[call-overload]
        self.optimiser = Optimiser(self.network, torch.optim.Adam(self.network.parameters(), settings.learning_rate))

    def run_step(self, batch: list[Tensor], step: int) -> Losses:
        """Minimise the cross-entropy of the two classes."""
        frames, classes = batch
        return self.optimiser.update_weights({"loss": functional.cross_entropy(self.network(frames), classes.long())})

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """Return the fraction of misclassified frames."""
        frames, classes = (torch.tensor(array, dtype=torch.float32, device=self.device) for array in self.validation)
        return {"error": (self.network(frames).argmax(1) != classes).float().mean().item()}
