"""Define the EGG network: a waveform U-Net without a quantiser or a discriminator. Notebook 08."""

from torch import Tensor, nn

from eggpro.nn.checkpoint import Network
from eggpro.research.models.layers import make_temporal_blocks
from eggpro.research.training.devices import to_image

STRIDE = 4  # between two levels of the U-Net


class EggNetwork(Network):
    """A network that predicts the electroglottograph (EGG) signal and the glottal closures of 16 kHz speech.

    Its convolutions are two-dimensional with a height of 1, since torch and ONNX Runtime are fastest at those.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down1 = _make_encoder_level(1, 32, kernel_size=32, dilations=(1,))
        self.down2 = _make_encoder_level(32, 48, kernel_size=8, dilations=(1, 3))
        self.down3 = _make_encoder_level(48, 96, kernel_size=8, dilations=(1, 2, 4, 8, 16, 32))
        self.widen2, self.up2 = nn.Conv2d(96, 48 * STRIDE, 1), make_temporal_blocks(48, (9, 3, 1))
        self.widen1, self.up1 = nn.Conv2d(48, 32 * STRIDE, 1), make_temporal_blocks(32, (3, 1))
        self.out = nn.Conv2d(32, 2 * STRIDE, (1, 3), padding=(0, 1))

    def forward(self, speech: Tensor) -> tuple[Tensor, Tensor]:
        """Return the EGG and the closure logits for the output of `normalise_gain`; all have shape (batch, samples)."""
        fine = self.down1(to_image(speech))
        middle = self.down2(fine)
        middle = self.up2(middle + _upsample_from_channels(self.widen2(self.down3(middle))))
        fine = self.up1(fine + _upsample_from_channels(self.widen1(middle)))
        outputs = _upsample_from_channels(self.out(fine)).float()
        return outputs[:, 0, 0], 3 * outputs[:, 1, 0] - 4  # closures are rare, so their logits start low


def _make_encoder_level(
    in_channels: int, out_channels: int, kernel_size: int, dilations: tuple[int, ...]
) -> nn.Sequential:
    """Return a strided convolution followed by residual blocks."""
    conv = nn.Conv2d(in_channels, out_channels, (1, kernel_size), (1, STRIDE), (0, (kernel_size - STRIDE) // 2))
    return nn.Sequential(conv, nn.ReLU(), *make_temporal_blocks(out_channels, dilations))


def _upsample_from_channels(x: Tensor) -> Tensor:
    """Rearrange (batch, STRIDE * channels, 1, time) as (batch, channels, 1, STRIDE * time)."""
    return x.permute(0, 2, 3, 1).reshape(x.shape[0], 1, -1, x.shape[1] // STRIDE).permute(0, 3, 1, 2)
