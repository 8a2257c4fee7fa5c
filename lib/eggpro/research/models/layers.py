"""Define the residual blocks of both networks, for tensors of shape (batch, channels, height, time).

Without the normalisation, whole layers become inactive early in training.
"""

import torch
from torch import Tensor, nn


class ResidualBlock(nn.Module):
    """A convolution with batch normalisation. ONNX Runtime fuses the normalisation, the sum and the ReLU into it."""

    def __init__(self, width: int, kernel_size: tuple[int, int] = (3, 3), dilation: int = 1) -> None:
        super().__init__()
        padding = (kernel_size[0] // 2, dilation * (kernel_size[1] // 2))
        self.conv = nn.Conv2d(width, width, kernel_size, padding=padding, dilation=(1, dilation), bias=False)
        self.norm = nn.BatchNorm2d(width, momentum=0.02)
        nn.init.constant_(self.norm.weight, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        """Add the convolution to its input, and rectify the sum."""
        return (self.norm(self.conv(x)) + x).relu_()


def make_temporal_blocks(width: int, dilations: tuple[int, ...]) -> nn.Sequential:
    """Return one residual block for each of `dilations`, convolving over time only."""
    return nn.Sequential(*(ResidualBlock(width, (1, 3), dilation) for dilation in dilations))


class FrameNorm(nn.LayerNorm):
    """Layer normalisation over the channels of each frame, so that no frame depends on a distant one."""

    def forward(self, x: Tensor) -> Tensor:
        """Normalise axis 1 of `x`."""
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class ContextBlock(nn.Module):
    """A residual convolution over time, for layers with too few independent frames for batch normalisation."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        conv = nn.Conv2d(width, width, (1, 3), padding=(0, dilation), dilation=(1, dilation))
        self.branch = nn.Sequential(FrameNorm(width), nn.ReLU(), conv)

    def forward(self, x: Tensor) -> Tensor:
        """Add the branch to its input."""
        return x + self.branch(x)


class RecurrentBlock(nn.Module):
    """A residual bidirectional LSTM over time, with `unit_count` units in each direction, for a height of 1.

    On a CPU, torch has a fused kernel for an LSTM and none for a GRU, whose training is several times slower.
    """

    def __init__(self, width: int, unit_count: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, unit_count, bidirectional=True)
        self.projection = nn.Linear(2 * unit_count, width)
        nn.init.zeros_(self.projection.weight)

    def forward(self, x: Tensor) -> Tensor:
        """Add the projected states to the input."""
        with torch.autocast(x.device.type, enabled=False):  # rounding errors would accumulate over the frames
            states, _ = self.lstm(x[:, :, 0].permute(2, 0, 1).float())
            return x + self.projection(states).permute(1, 2, 0)[:, :, None]
