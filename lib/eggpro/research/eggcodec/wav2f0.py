"""Define and train Wav2F0, a baseline of the EGGCodec paper: a frozen wav2vec 2.0 with a recurrent head. Notebook 03.

The paper (Feng et al., 2025, arXiv:2508.08924) only outlines it, so the details are our interpretation.
"""

import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional
from transformers import Wav2Vec2Config, Wav2Vec2Model

from eggpro.audio import SR, Recording
from eggpro.metrics import count_errors, pool_scores
from eggpro.nn.checkpoint import Network
from eggpro.research.corpora.utterances import Utterance
from eggpro.research.training.devices import use_mixed_precision
from eggpro.research.training.loop import StepDataset, TrainingModule, TrainingSettings
from eggpro.research.training.optimisers import Losses, Optimiser
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats

HUB_NAME = "facebook/wav2vec2-base-960h"
CENTRE_HZ, RANGE_HZ = 160.0, np.array([50, 550])  # log F0 is relative to `CENTRE_HZ`
TARGET_SIGMA = 0.02  # of the Gaussian soft target, in log F0: a third of a semitone
FIRST_FRAME_S, HOP_S = 0.0125, 0.02
SCRATCH_DIRECTORY = Path("work")  # the system's temporary directory may be in memory


class Backbone(nn.Module):
    """Wav2vec 2.0 up to `layer`. Without `pretrained`, it is a small random network that needs no download."""

    def __init__(self, layer: int, *, pretrained: bool) -> None:
        super().__init__()
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            small = Wav2Vec2Config(hidden_size=96, num_attention_heads=4, intermediate_size=96, conv_dim=[64] * 7)
            model = Wav2Vec2Model.from_pretrained(HUB_NAME) if pretrained else Wav2Vec2Model(small)
        model.encoder.layers = model.encoder.layers[: max(layer, 1)]  # without a layer, it returns no hidden states
        self.model, self.layer = model.eval(), layer

    @torch.no_grad()
    def forward(self, speech: Floats) -> Floats:
        """Return the hidden states of 16 kHz `speech`, shape (frames, width), in float16."""
        normalised = torch.from_numpy((speech - speech.mean()) / (speech.std() + 1e-7)).float()
        with use_mixed_precision(self.model.device):
            states = self.model(normalised[None].to(self.model.device), output_hidden_states=True).hidden_states
        return states[self.layer][0].half().cpu().numpy()


class Head(Network):
    """A dense layer and a bidirectional LSTM, which predict F0 and voicing from the backbone's hidden states.

    Parameters
    ----------
    inputs : int
        The width of a hidden state.
    layer : int
    pretrained : bool
        The arguments of the `Backbone` that the head was trained on.
    bins : int
        The number of log-spaced pitch classes. Checkpoints of release 0.1.0 have 0, and regress log F0.
    """

    def __init__(self, *, inputs: int, layer: int, pretrained: bool, bins: int = 0) -> None:
        super().__init__(inputs=inputs, layer=layer, pretrained=pretrained, bins=bins)
        self.project = nn.Linear(inputs, 256)
        self.lstm = nn.LSTM(256, 128, batch_first=True, bidirectional=True)
        self.out = nn.Linear(256, max(bins, 1) + 1)
        low, high = np.log(RANGE_HZ / CENTRE_HZ)
        self.bin_log_f0 = nn.Buffer(torch.linspace(low, high, bins), persistent=False)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pitch logits (batch, frames, bins) or log F0 (batch, frames), and the voicing logits."""
        outputs = self.out(self.lstm(self.project(states).relu())[0]).float()
        return outputs[..., :-1].squeeze(-1), outputs[..., -1]

    @torch.no_grad()
    def track(self, states: Floats) -> PitchTrack:
        """Decode the hidden `states` of one utterance. F0 is the centroid of the bins around the most probable one."""
        batch = torch.tensor(states[None], dtype=torch.float32, device=self.device)
        (pitch,), (voicing_logits,) = self(batch)
        if self.config["bins"]:
            is_distant = (self.bin_log_f0 - self.bin_log_f0[pitch.argmax(-1), None]).abs() > 4 * TARGET_SIGMA
            pitch = pitch.masked_fill(is_distant, -torch.inf).softmax(-1) @ self.bin_log_f0
        f0 = CENTRE_HZ * pitch.double().exp().cpu().numpy()
        confidence = voicing_logits.double().sigmoid().cpu().numpy()
        return PitchTrack(_get_frame_times(len(f0)), f0, confidence > 0.5, confidence)


def estimate_pitch(recording: Recording, times: Floats, *, checkpoint: Path, fmin: float, fmax: float) -> PitchTrack:
    """Estimate F0 with a trained head, on the CPU.

    Parameters
    ----------
    recording : Recording
    times : ndarray, shape (n_frames,)
        The frame centres in seconds.
    checkpoint : Path
        A saved `Head`.
    fmin, fmax : float
        Ignored: training fixes the range.

    Returns
    -------
    PitchTrack
    """
    head = Head.load_cached(checkpoint)
    backbone = _load_backbone(head.config["layer"], head.config["pretrained"])
    return head.track(backbone(recording.read_samples(SR))).at(times)


class HeadSettings(TrainingSettings):
    """The training settings of one head."""

    layer: NonNegativeInt
    pretrained: bool = True
    bins: PositiveInt = 120
    epochs: PositiveInt = 5
    steps_per_epoch: PositiveInt = 600
    batch_size: PositiveInt = 16
    clip_frames: PositiveInt = 40
    learning_rate: PositiveFloat = 3e-3
    pitch_weight: NonNegativeFloat = 1.0  # relative to the voicing loss


class HiddenStateDataset(StepDataset):
    """Clips of hidden states with their F0 labels. A corpus has gigabytes of states, so they are memory-mapped."""

    def __init__(self, settings: HeadSettings, backbone: Backbone, utterances: list[Utterance]) -> None:
        self.settings: HeadSettings = settings
        SCRATCH_DIRECTORY.mkdir(exist_ok=True)
        labels = []
        with tempfile.TemporaryFile(dir=SCRATCH_DIRECTORY) as file:
            for utterance in utterances:
                states = backbone(utterance.speech)
                file.write(states.tobytes())
                labels.append(utterance.sample_labels(_get_frame_times(len(states))))
            file.flush()
            self.f0 = np.concatenate(labels)
            self.states = np.memmap(file, np.float16, "r").reshape(len(self.f0), -1)
        self.states_by_utterance = dict(zip(utterances, np.split(self.states, np.cumsum([*map(len, labels)]))))

    def sample_batch(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return states (clips, frames, width) and F0 (clips, frames) in Hz: 0 if unvoiced, and NaN if unknown."""
        starts = rng.integers(len(self.f0) - self.settings.clip_frames, size=(self.settings.batch_size, 1))
        rows = starts + np.arange(self.settings.clip_frames)
        return self.states[rows], self.f0[rows]


class HeadTrainingModule(TrainingModule[HeadSettings]):
    """A head, trained with Adam on the hidden states of `training`."""

    def __init__(self, settings: HeadSettings, training: list[Utterance], validation: list[Utterance]) -> None:
        super().__init__(settings)
        backbone = Backbone(settings.layer, pretrained=settings.pretrained).to(self.device)
        self.dataset = HiddenStateDataset(settings, backbone, training)
        self.validation = HiddenStateDataset(settings, backbone, validation).states_by_utterance
        self.network: Head = Head(
            inputs=backbone.model.config.hidden_size,
            layer=settings.layer,
            pretrained=settings.pretrained,
            bins=settings.bins,
        ).to(self.device)
        adam = torch.optim.Adam(self.network.parameters(), settings.learning_rate)
        self.optimiser = Optimiser(
            self.network, adam, step_count=settings.step_count, decay_fraction=1, max_gradient_norm=1.0
        )

    def run_step(self, batch: list[Tensor], step: int) -> Losses:
        """Minimise the cross-entropies of voicing and, on voiced frames, of pitch against a Gaussian soft target."""
        states, f0 = batch
        with use_mixed_precision(self.device):
            pitch_logits, voicing_logits = self.network(states)
        is_voiced, is_known = f0 > 0, ~f0.isnan()
        distances = (self.network.bin_log_f0 - (f0[..., None] / CENTRE_HZ).log()) / TARGET_SIGMA
        target = (-(distances**2) / 2).softmax(-1).where(is_voiced[..., None], 0)
        pitch_loss = -(target * pitch_logits.log_softmax(-1)).sum() / f0.numel()
        voicing_loss = functional.binary_cross_entropy_with_logits(voicing_logits, is_voiced.float(), is_known.float())
        return self.optimiser.update_weights({"loss": self.settings.pitch_weight * pitch_loss + voicing_loss})

    def validate(self) -> dict[str, float]:
        """Select by pitch F1."""
        scores = pool_scores(
            [count_errors(u.reference, self.network.track(states)) for u, states in self.validation.items()]
        )
        return {"mae": scores.mae, "rpa": scores.rpa, "gpe": scores.gpe, "vde": scores.vde, "error": 1 - scores.f1}


@lru_cache(maxsize=1)
def _load_backbone(layer: int, pretrained: bool) -> Backbone:
    """Build a backbone, or reuse the previous one."""
    return Backbone(layer, pretrained=pretrained)


def _get_frame_times(frame_count: int) -> Floats:
    """Return the centres (s) of the backbone's frames."""
    return FIRST_FRAME_S + HOP_S * np.arange(frame_count)
