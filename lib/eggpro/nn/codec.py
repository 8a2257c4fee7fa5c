"""Define EGGCodec's network: Encodec's SEANet encoder and decoder around a residual vector quantiser. Notebook 02.

The layers are non-causal and use group normalisation. Their tensors have the shape (batch, channels, time).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from vector_quantize_pytorch import ResidualVQ

from eggpro.neural.runtime import ANY_LENGTH_AXIS, WEIGHTS_DIRECTORY
from eggpro.nn.checkpoint import Network, export_network
from eggpro.nn.shapes import validate_waveforms
from eggpro.util.arrays import Floats
from eggpro.util.files import PathLike

MAX_MATMUL_CHANNEL_PAIRS = 16  # up to this many, a CPU trains a convolution faster as a matrix product
MIN_FRAME_COUNT = 4  # a kernel of 7 reflects 3 latent frames at each end


class Encoding(NamedTuple):
    """The result of `EGGCodec.encode`.

    Attributes
    ----------
    codes : Tensor of int64, shape (batch, stages, frames)
        The index of an entry in each codebook, for every `hop_length` samples.
    scale : Tensor, shape (batch, 1)
        The root mean square (RMS) of each waveform, by which the decoder's output is multiplied.
    shape : torch.Size
        The shape of the speech, and of the decoded EGG.
    """

    codes: Tensor
    scale: Tensor
    shape: torch.Size


class EGGCodec(Network):
    """A codec that maps 16 kHz speech to its electroglottograph (EGG) signal. The defaults are the paper's size.

    The constructor gives random weights, and `from_pretrained` trained ones. Each waveform is normalised over its whole
    length, so zero padding changes its EGG slightly.

    Parameters
    ----------
    widths : sequence of int
        The channels at each resolution, from the waveform to the latent frames.
    ratios : sequence of int
        The downsampling factors between them; one fewer than `widths`.
    latent : int
        The dimension of a latent vector.
    stages, codes : int
        The number of codebooks, and of entries in each.

    Attributes
    ----------
    hop_length : int
        Samples per latent frame: the product of `ratios`.

    References
    ----------
    Feng, Chen, Hu, Du and Yuan (2025), "EGGCodec: A Robust Neural Encodec Framework for EGG Reconstruction and F0
    Extraction", arXiv:2508.08924.

    Examples
    --------
    >>> codec, speech = EGGCodec.from_pretrained(), torch.randn(2, 1, 16_000)
    >>> egg, quantiser_loss = codec(speech)
    >>> egg.shape, codec.encode(speech).codes.shape
    (torch.Size([2, 1, 16000]), torch.Size([2, 2, 500]))
    """

    stored_name = "Codec"

    def __init__(
        self,
        *,
        widths: Sequence[int] = (32, 64, 128, 256, 512),
        ratios: Sequence[int] = (2, 4, 5, 8),
        latent: int = 128,
        stages: int = 48,
        codes: int = 1024,
    ) -> None:
        super().__init__(widths=list(widths), ratios=list(ratios), latent=latent, stages=stages, codes=codes)
        if len(widths) != len(ratios) + 1 or min(*widths, *ratios) < 2:
            raise ValueError(f"widths must be one longer than ratios, with all values >= 2; got {widths=}, {ratios=}.")
        self.hop_length = math.prod(ratios)
        levels = list(zip(widths, widths[1:], ratios))

        self.encoder = nn.Sequential(Conv(1, widths[0], 7))
        for narrow, wide, ratio in levels:
            self.encoder.extend([ResidualUnit(narrow), Elu(), Conv(narrow, wide, 2 * ratio, ratio)])
        self.encoder.extend([ResidualLstm(widths[-1]), Elu(), Conv(widths[-1], latent, 7)])

        self.decoder = nn.Sequential(Conv(latent, widths[-1], 7), ResidualLstm(widths[-1]))
        for narrow, wide, ratio in reversed(levels):
            self.decoder.extend([Elu(), TransposedConv(wide, narrow, ratio), ResidualUnit(narrow)])
        self.decoder.extend([Elu(), Conv(widths[0], 1, 7)])

        self.quantiser = ResidualVQ(
            dim=latent,
            num_quantizers=stages,
            codebook_size=codes,
            decay=0.99,
            kmeans_init=True,
            kmeans_iters=50,
            dead_code_threshold_ratio=0.1,
            rotation_trick=False,
        )

    @classmethod
    def from_pretrained(cls, path: PathLike | None = None) -> Self:
        """Load a trained codec.

        Parameters
        ----------
        path : path-like, optional
            A `.safetensors` file that `save` or the pipeline wrote. The default is the packaged codec.

        Returns
        -------
        EGGCodec
            On the CPU, in evaluation mode. Call `train()` before fine-tuning.
        """
        return cls.load(WEIGHTS_DIRECTORY / "codec.safetensors" if path is None else path)

    def forward(self, speech: Tensor) -> tuple[Tensor, Tensor]:
        """Predict the EGG of a batch. In training mode, this also updates the codebooks.

        Parameters
        ----------
        speech : Tensor, shape (batch, samples) or (batch, 1, samples)
            At 16 kHz, at any level.

        Returns
        -------
        egg : Tensor
            With the shape of `speech`, and an amplitude proportional to its RMS.
        quantiser_loss : Tensor
            A scalar to add to the training loss.
        """
        latent, scale = self._compute_latent(speech)
        with torch.autocast(speech.device.type, enabled=False):
            if self.training:
                quantised, _, commitment_losses = self.quantiser(latent)
            else:
                quantised, commitment_losses = self._sum_entries(self._find_codes(latent)), latent.new_zeros(1)
        loss = commitment_losses.mean() + functional.mse_loss(quantised.detach(), latent) ** 2
        # The gradient passes straight through the quantiser.
        return self._decode_latent(latent + (quantised - latent).detach(), scale, speech.shape), loss

    def encode(self, speech: Tensor) -> Encoding:
        """Compress speech to discrete codes, without updating the codebooks.

        Parameters
        ----------
        speech : Tensor, shape (batch, samples) or (batch, 1, samples)
            At 16 kHz, at any level.

        Returns
        -------
        Encoding
            `codes`, and the `scale` and `shape` that `decode` restores.
        """
        latent, scale = self._compute_latent(speech)
        with torch.autocast(speech.device.type, enabled=False):
            return Encoding(self._find_codes(latent), scale, speech.shape)

    def decode(self, encoding: Encoding) -> Tensor:
        """Generate the EGG from discrete codes.

        Parameters
        ----------
        encoding : Encoding
            A result of `encode`. Its `codes` may be cut to the first stages, for a lower bit rate.

        Returns
        -------
        Tensor
            The EGG that `forward` gives in evaluation mode, with the shape of the speech.
        """
        return self._decode_latent(self._sum_entries(encoding.codes), encoding.scale, encoding.shape)

    def export_onnx(self, path: PathLike) -> None:
        """Write an ONNX model, which runs without torch.

        Its `input` and its first output, `codec_egg`, have the shape (1, samples), at 16 kHz. For any number of
        samples, the output is that of `forward` in evaluation mode.

        Parameters
        ----------
        path : path-like
            The output file, which is replaced if it exists.
        """
        example = np.ones(MIN_FRAME_COUNT * self.hop_length)
        export_network(self, path, example, output_name="codec_egg", axis_name=ANY_LENGTH_AXIS)

    def reconstruct(self, speech: Floats) -> Floats:
        """Predict the EGG of one utterance.

        Parameters
        ----------
        speech : ndarray, shape (n_samples,)
            At 16 kHz.

        Returns
        -------
        ndarray, shape (n_samples,)
            The EGG in float64. Its amplitude is proportional to that of `speech`.
        """
        return self.predict(speech)[0].astype(float)

    def _compute_latent(self, speech: Tensor) -> tuple[Tensor, Tensor]:
        """Return the latent vectors of `speech`, shape (batch, frames, dimension), and its RMS, shape (batch, 1)."""
        (speech,) = validate_waveforms(speech=speech)
        rms = speech.square().mean(-1, keepdim=True).sqrt() + 1e-8
        shortfall = MIN_FRAME_COUNT * self.hop_length - speech.shape[-1]
        padded = functional.pad(speech / rms, (0, (shortfall + abs(shortfall)) // 2))  # ONNX export would freeze `max`
        return self.encoder(padded[:, None]).transpose(1, 2).float(), rms

    def _decode_latent(self, latent: Tensor, scale: Tensor, shape: torch.Size) -> Tensor:
        """Return the EGG of `latent`, multiplied by `scale` and trimmed to `shape`."""
        return (self.decoder(latent.transpose(1, 2))[:, 0, : shape[-1]].float() * scale).reshape(shape)

    def _find_codes(self, latent: Tensor) -> Tensor:
        """Return the codes, shape (batch, stages, frames), by a nearest-neighbour search that ONNX can express."""
        residual, codes = latent, []
        for codebook in self.quantiser.codebooks:
            codes.append((codebook.square().sum(-1) - 2 * residual @ codebook.T).argmin(-1))
            residual = residual - codebook[codes[-1]]
        return torch.stack(codes, 1)

    def _sum_entries(self, codes: Tensor) -> Tensor:
        """Return the sum of the codebook entries that `codes` selects, shape (batch, frames, dimension)."""
        return cast(Tensor, sum(self.quantiser.codebooks[stage][codes[:, stage]] for stage in range(codes.shape[1])))


class Conv(nn.Module):
    """A normalised convolution that divides the length by `stride`, rounding up."""

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int, stride: int = 1) -> None:
        super().__init__()
        self.padding, self.stride = kernel_size - stride, stride
        self.is_narrow = stride == 1 and in_channels * out_channels <= MAX_MATMUL_CHANNEL_PAIRS
        self.conv = nn.Conv1d(in_channels, out_channels, kernel_size, stride)
        self.norm = nn.GroupNorm(1, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        """Pad by reflection, convolve and normalise."""
        if self.padding:
            right = self.padding // 2 + -x.shape[-1] % self.stride
            x = functional.pad(x, ((self.padding + 1) // 2, right), "reflect")
        return self.norm(self._convolve_by_matmul(x) if self.is_narrow and self.training and x.is_cpu else self.conv(x))

    def _convolve_by_matmul(self, x: Tensor) -> Tensor:
        """Compute `self.conv(x)` as a product of the weights with shifted copies of `x`."""
        length = x.shape[-1] - self.padding
        shifted = torch.cat([x[..., tap : tap + length] for tap in range(self.padding + 1)], 1)
        weight = self.conv.weight.transpose(1, 2).flatten(1).expand(len(x), -1, -1)
        return torch.baddbmm(cast(Tensor, self.conv.bias)[:, None], weight, shifted)


class TransposedConv(nn.Module):
    """A normalised transposed convolution that multiplies the length by `ratio`."""

    def __init__(self, in_channels: int, out_channels: int, ratio: int) -> None:
        super().__init__()
        self.ratio = ratio
        self.conv = nn.ConvTranspose1d(in_channels, out_channels, 2 * ratio, ratio)
        self.norm = nn.GroupNorm(1, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        """Convolve, normalise and trim."""
        return self.norm(self.conv(x))[..., (self.ratio + 1) // 2 : -(self.ratio // 2)]


class ResidualUnit(nn.Module):
    """Two convolutions through a bottleneck of half the width, in parallel with a pointwise shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shortcut = Conv(width, width, 1)
        self.branch = nn.Sequential(Elu(), Conv(width, width // 2, 3), Elu(), Conv(width // 2, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        """Add the branch to the shortcut."""
        return self.shortcut(x) + self.branch(x)


class ResidualLstm(nn.Module):
    """A two-layer LSTM over the latent frames, in float32."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, 2)

    def forward(self, x: Tensor) -> Tensor:
        """Add the LSTM's output to its input."""
        with torch.autocast(x.device.type, enabled=False):
            return x + self.lstm(x.permute(2, 0, 1).float())[0].permute(1, 2, 0)


class Elu(nn.Module):
    """The exponential linear unit. On a CPU, torch's implementation would take a third of a training step."""

    def forward(self, x: Tensor) -> Tensor:
        """Apply the activation."""
        return _CpuElu.apply(x) if self.training and x.is_cpu else functional.elu(x)


class _CpuElu(torch.autograd.Function):
    """An ELU that computes one exponential, and reuses it as the derivative."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        derivative = x.clamp(max=0).exp_()
        ctx.save_for_backward(derivative)
        return x.relu().add_(derivative).sub_(1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient * ctx.saved_tensors[0]
