"""Define EGGCodec's losses: the reconstruction losses, and the adversarial losses with their discriminator.

The modules take waveforms of shape (batch, samples) or (batch, 1, samples). L1 and L2 are the mean absolute and mean
squared errors. The codec's training loss is `MelLoss + 100 * TimeLoss + GeneratorLoss`, plus the quantiser's loss.

References
----------
Feng, Chen, Hu, Du and Yuan (2025), "EGGCodec: A Robust Neural Encodec Framework for EGG Reconstruction and F0
Extraction", arXiv:2508.08924, equations 1 to 4.
"""

from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm
from torchaudio.functional import melscale_fbanks

from eggpro.audio import SR, validate_sample_rate
from eggpro.nn.shapes import validate_waveforms

TIME_WEIGHT = 100.0  # lambda in equations 3 and 4
FEATURE_WEIGHT = 200 / 3
MEL_WINDOW_LENGTHS = (32, 64, 128, 256, 512, 1024)
PADDED_FFT_SIZE, MEL_BAND_COUNT = 1024, 64
MEL_FLOOR = 1e-5
DISCRIMINATOR_WINDOW_LENGTHS = (1024, 2048, 512)
MIN_DISCRIMINATOR_LENGTH = 2560  # two frames of the longest window

TimeTerms = Literal["both", "cosine", "l1l2", "none"]
DiscriminatorOutputs = list[tuple[Tensor, list[Tensor]]]  # the logits and the feature maps of each scale


def compute_l1_l2_distance(prediction: Tensor, target: Tensor) -> Tensor:
    """Return L1 + L2 of two tensors of the same shape: the scalar distance of equations 1 and 3."""
    return functional.l1_loss(prediction, target) + functional.mse_loss(prediction, target)


def compute_cosine_distance(prediction: Tensor, target: Tensor) -> Tensor:
    """Return equation 2 for each pair of waveforms, shape (batch,): 0 for equal shapes, and 2 for opposite ones."""
    return 1 - functional.cosine_similarity(prediction, target, dim=-1)


class TimeLoss(nn.Module):
    """The time-domain loss of equation 3: (L1 + L2) / lambda + cosine distance.

    Parameters
    ----------
    terms : {"both", "cosine", "l1l2", "none"}
        The terms that an ablation keeps. "cosine" is equation 2. With "l1l2", L1 + L2 is not divided by lambda.
    weight : float
        Lambda. Equation 4 multiplies this loss by lambda again, which is left to the caller.

    Examples
    --------
    >>> TimeLoss()(torch.tensor([[0.0, 2.0]]), torch.tensor([[1.0, 0.0]]))
    tensor(1.0400)
    """

    def __init__(self, terms: TimeTerms = "both", weight: float = TIME_WEIGHT) -> None:
        super().__init__()
        if terms not in get_args(TimeTerms) or not weight > 0:
            raise ValueError(f"terms must be one of {get_args(TimeTerms)}, and weight > 0; got {terms=}, {weight=}.")
        self.terms, self.weight = terms, weight

    def forward(self, prediction: Tensor, target: Tensor) -> Tensor:
        """Return the scalar loss of two batches of waveforms."""
        pair = validate_waveforms(prediction=prediction, target=target)
        l1l2, cosine = compute_l1_l2_distance(*pair), compute_cosine_distance(*pair).mean()
        return {"both": l1l2 / self.weight + cosine, "cosine": cosine, "l1l2": l1l2, "none": 0 * cosine}[self.terms]


class LogMel(nn.Module):
    """The log-mel spectrogram S(x, w) of equation 1, for one window length. See `MelLoss` for the options."""

    def __init__(self, window_length: int, *, sr: int, padded: bool) -> None:
        super().__init__()
        fft_size = PADDED_FFT_SIZE if padded else window_length
        band_count = MEL_BAND_COUNT if padded else min(MEL_BAND_COUNT, window_length // 8)  # so that no band is empty
        filters = melscale_fbanks(fft_size // 2 + 1, 0, sr / 2, band_count, sr, "slaney", "slaney")
        self.hop = window_length // 4
        self.window = nn.Buffer(functional.pad(torch.hann_window(window_length), [(fft_size - window_length) // 2] * 2))
        self.filters = nn.Buffer(filters.repeat_interleave(2, 0))  # for interleaved real and imaginary parts

    def forward(self, x: Tensor) -> Tensor:
        """Return the base-10 logarithm of the mel power, shape (batch, frames, bands)."""
        margin = (len(self.window) - self.hop) // 2
        frames = functional.pad(x, (margin, margin), "reflect").unfold(-1, len(self.window), self.hop)
        spectrum = torch.view_as_real(torch.fft.rfft(frames * self.window)).flatten(-2)
        return (spectrum * spectrum @ self.filters).clamp(min=MEL_FLOOR).log10()


class MelLoss(nn.Module):
    """The multi-scale mel loss of equation 1: L1 + L2 of the log-mel spectrograms, averaged over six window lengths.

    Parameters
    ----------
    sr : int
        Sample rate in Hz. The mel bands span 0 Hz to `sr / 2`. The windows have 32 to 1024 samples at any rate.
    padded : bool
        Pad every window to an FFT of 1024 samples, as the authors do. Without it the loss is far cheaper.

    Examples
    --------
    >>> egg = torch.randn(2, 1, 4410)
    >>> MelLoss(sr=44_100)(-egg, egg)  # a spectrogram has no polarity
    tensor(0.)
    """

    def __init__(self, sr: int = SR, *, padded: bool = True) -> None:
        super().__init__()
        sr = validate_sample_rate(sr, "MelLoss")
        self.scales = nn.ModuleList(LogMel(length, sr=sr, padded=padded) for length in MEL_WINDOW_LENGTHS)

    def forward(self, prediction: Tensor, target: Tensor) -> Tensor:
        """Return the scalar loss of two batches of waveforms, which have at least 512 samples."""
        pair = validate_waveforms(PADDED_FFT_SIZE // 2, prediction=prediction, target=target)
        with torch.autocast(prediction.device.type, enabled=False):  # mel powers exceed the range of float16
            return torch.stack([compute_l1_l2_distance(*map(scale, pair)) for scale in self.scales]).mean()


class StftDiscriminator(nn.Module):
    """Convolutions of `width` channels over the complex spectrogram at one window length."""

    def __init__(self, window_length: int, width: int) -> None:
        super().__init__()
        window = torch.hann_window(window_length)
        self.window = nn.Buffer(window / window.norm(), persistent=False)
        hidden = [nn.Conv2d(width, width, (3, 9), stride=(1, 2), padding=(d, 4), dilation=(d, 1)) for d in (1, 2, 4)]
        hidden.append(nn.Conv2d(width, width, 3, padding=1))
        self.layers = nn.ModuleList([nn.Conv2d(2, width, (3, 9), padding=(1, 4)), *map(weight_norm, hidden)])
        self.logits = weight_norm(nn.Conv2d(width, 1, 3, padding=1))

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and the feature map of each layer."""
        spectrum = torch.fft.rfft(x.unfold(-1, len(self.window), len(self.window) // 4) * self.window)
        x, feature_maps = torch.view_as_real(spectrum).permute(0, 3, 1, 2), []
        for layer in self.layers:
            x = functional.leaky_relu(layer(x), 0.2)
            feature_maps.append(x)
        return functional.avg_pool2d(self.logits(x).float(), 4, 2, 1), feature_maps


class Discriminator(nn.Module):
    """The multi-scale STFT discriminator, which distinguishes recorded from predicted EGGs.

    Parameters
    ----------
    width : int
        The channels of each convolution.
    """

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.scales = nn.ModuleList(StftDiscriminator(length, width) for length in DISCRIMINATOR_WINDOW_LENGTHS)

    def forward(self, egg: Tensor) -> DiscriminatorOutputs:
        """Return the logits and the feature maps of each scale, for waveforms of at least 2560 samples."""
        return [scale(*validate_waveforms(MIN_DISCRIMINATOR_LENGTH, egg=egg)) for scale in self.scales]


class DiscriminatorLoss(nn.Module):
    """The discriminator's loss, L_d of equation 4: the hinge loss of its logits, averaged over the scales."""

    def forward(self, fake: DiscriminatorOutputs, real: DiscriminatorOutputs) -> Tensor:
        """Return the scalar loss of the outputs of `Discriminator` for predicted (detached) and recorded EGGs."""
        hinges = [
            (1 - real_logits).relu().mean() + (1 + fake_logits).relu().mean()
            for (fake_logits, _), (real_logits, _) in zip(fake, real)
        ]
        return torch.stack(hinges).mean()


class GeneratorLoss(nn.Module):
    """The codec's hinge loss, L_g of equation 4, plus the feature-matching loss that the authors' code adds.

    Parameters
    ----------
    feature_weight : float
        The weight of the mean L1 distance between the feature maps of the predicted and the recorded EGGs.

    Examples
    --------
    >>> discriminator, (prediction, target) = Discriminator(width=2), torch.randn(2, 1, 4000)
    >>> GeneratorLoss()(discriminator(prediction), discriminator(target)).shape
    torch.Size([])
    """

    def __init__(self, feature_weight: float = FEATURE_WEIGHT) -> None:
        super().__init__()
        self.feature_weight = feature_weight

    def forward(self, fake: DiscriminatorOutputs, real: DiscriminatorOutputs) -> Tensor:
        """Return the scalar loss of the outputs of `Discriminator` for predicted and recorded EGGs."""
        hinge = torch.stack([(1 - logits).relu().mean() for logits, _ in fake]).mean()
        distances = [
            functional.l1_loss(fake_map, real_map.detach())
            for (_, real_maps), (_, fake_maps) in zip(real, fake)
            for real_map, fake_map in zip(real_maps, fake_maps)
        ]
        return hinge + self.feature_weight * torch.stack(distances).mean()
