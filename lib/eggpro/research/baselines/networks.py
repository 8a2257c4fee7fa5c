"""Call the pretrained torch baselines: CREPE, FCPE and PESTO.

The package's docstring describes the common parameters. Each library is imported on first use.
"""

from contextlib import redirect_stdout
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from eggpro.audio import SR, Recording
from eggpro.track import PitchTrack
from eggpro.util.arrays import Floats, normalise_peak

HOP_S = 0.01
CREPE_THRESHOLD, PESTO_THRESHOLD = 0.5, 0.5
FCPE_THRESHOLD = 0.006  # its default
CREPE_LAYER_COUNT = 6
CREPE_BATCH_FRAMES = 32
CREPE_FIRST_BIN_CENTS = 1997.3794084376191  # above 10 Hz
CREPE_DECODER_RADIUS = 4  # bins
CREPE_MEDIAN_FRAMES = 3  # torchcrepe recommends this filter for the confidence


@torch.inference_mode()
def track_crepe(recording: Recording, times: Floats, *, fmin: float, fmax: float, size: str = "full") -> PitchTrack:
    """Track F0 with the CREPE model of `size` "full" or "tiny".

    The decoder is CREPE's own: the activation-weighted mean of the nine bins around the peak, in cents. torchcrepe's
    `weighted_argmax` differs from it by a second sigmoid and a random dither.
    """
    import torchcrepe

    audio = torch.from_numpy(recording.read_samples(SR)).float()[None]
    batches = torchcrepe.preprocess(audio, SR, round(HOP_S * SR), CREPE_BATCH_FRAMES)
    activations = torch.cat([load_crepe(size)(frames) for frames in batches]) + 1e-20
    bin_indices = torch.arange(torchcrepe.PITCH_BINS)
    bins_cents = CREPE_FIRST_BIN_CENTS + torchcrepe.CENTS_PER_BIN * bin_indices
    bins_hz = torchcrepe.convert.cents_to_frequency(bins_cents)
    peaks, peak_indices = (activations * ((bins_hz >= fmin) & (bins_hz <= fmax))).max(1)
    weights = activations * ((bin_indices - peak_indices[:, None]).abs() <= CREPE_DECODER_RADIUS)
    f0_hz = torchcrepe.convert.cents_to_frequency(weights @ bins_cents / weights.sum(1))
    return _make_track(f0_hz, torchcrepe.filter.median(peaks[None], CREPE_MEDIAN_FRAMES)[0], CREPE_THRESHOLD).at(times)


@torch.inference_mode()
def track_fcpe(recording: Recording, times: Floats, *, fmin: float, fmax: float) -> PitchTrack:
    """Track F0 with FCPE and its local decoder. The confidence is the highest activation in the search range."""
    pipeline = _load_fcpe()
    model = pipeline.model
    activations = model(pipeline.wav2mel(_read_normalised_samples(recording)[None, :, None], SR))
    bins_hz = model.cent_to_f0(model.cent_table)
    activations *= (bins_hz >= fmin) & (bins_hz <= fmax)
    f0_hz = model.cent_to_f0(model.latent2cents_local_decoder(activations, mask=False))[0, :, 0]
    return _make_track(f0_hz, activations[0].amax(1), FCPE_THRESHOLD).at(times)


@torch.inference_mode()
def track_pesto(recording: Recording, times: Floats, *, fmin: float, fmax: float) -> PitchTrack:
    """Track F0 with PESTO's default model, decoder and confidence."""
    from pesto.utils import reduce_activations

    model = _load_pesto()
    _, confidence, _, activations = model(_read_normalised_samples(recording), SR)
    bins_hz = _convert_midi_to_hz(torch.arange(activations.shape[1]) / model.bins_per_semitone)
    activations = (activations + 1e-20) * ((bins_hz >= fmin) & (bins_hz <= fmax))
    f0_hz = _convert_midi_to_hz(reduce_activations(activations, "alwa"))
    return _make_track(f0_hz, confidence, PESTO_THRESHOLD).at(times)


@cache
def load_crepe(size: str) -> nn.Module:
    """Build an inference network from torchcrepe's weights, with FFT convolutions for speed on a CPU.

    Parameters
    ----------
    size : {"full", "tiny"}
        The capacity of the model.

    Returns
    -------
    Module
        Maps frames, shape (n_frames, 1024), to the activations of `torchcrepe.infer`, shape (n_frames, 360).
    """
    import torchcrepe

    torchcrepe.load.model("cpu", size)
    return _FftCrepe(torchcrepe.infer.model, torchcrepe.WINDOW_SIZE).eval().requires_grad_(False)


class _FftCrepe(nn.Module):
    """CREPE's architecture, with the weights of a `torchcrepe.Crepe`."""

    def __init__(self, pretrained: Any, frame_length: int) -> None:
        super().__init__()
        self.blocks, self.classifier = nn.ModuleList(), pretrained.classifier
        for number in range(1, CREPE_LAYER_COUNT + 1):
            convolution = _FftConvolution(pretrained.get_submodule(f"conv{number}"), frame_length)
            batch_norm = pretrained.get_submodule(f"conv{number}_BN")
            self.blocks.append(nn.Sequential(convolution, nn.ReLU(inplace=True), batch_norm))
            frame_length = convolution.output_length // 2

    def forward(self, frames: Tensor) -> Tensor:
        x = frames[:, None, :, None]
        for block in self.blocks:
            x = block(x)
            x = torch.maximum(x[:, :, ::2], x[:, :, 1::2])  # faster than `max_pool2d`
        return self.classifier(x.transpose(1, 2).flatten(1)).sigmoid()


class _FftConvolution(nn.Module):
    """The convolution `layer` with "same" zero padding, for inputs of shape (batch, channels, `input_length`, 1).

    It is one matrix product per frequency. With a stride, each polyphase component of the input is its own channel.
    """

    def __init__(self, layer: Any, input_length: int) -> None:
        super().__init__()
        weight, self.stride, self.bias = layer.weight.detach()[..., 0], layer.stride[0], layer.bias
        self.output_length = input_length // self.stride
        offsets = torch.arange(weight.shape[2]) - (weight.shape[2] - self.stride) // 2
        delays, phases = -(offsets // self.stride), offsets % self.stride
        is_used = delays.abs() < self.output_length  # the other taps multiply only padding
        self.fft_size = self.output_length + min(int(delays.abs().max()), self.output_length)  # no circular aliasing
        kernel = torch.zeros(self.fft_size, layer.in_channels, self.stride, layer.out_channels)
        kernel[delays[is_used], :, phases[is_used]] = weight.permute(2, 1, 0)[is_used]
        self.kernel_spectra = torch.fft.rfft(kernel.flatten(1, 2), dim=0).contiguous()

    def forward(self, x: Tensor) -> Tensor:
        """Return the output, shape (batch, out_channels, output_length, 1)."""
        phases = x[..., 0].unflatten(2, (-1, self.stride)).transpose(2, 3).flatten(1, 2)
        spectra = torch.fft.rfft(phases, self.fft_size).permute(2, 0, 1).contiguous() @ self.kernel_spectra
        spectra[0] += self.fft_size * self.bias
        return torch.fft.irfft(spectra.permute(1, 2, 0), self.fft_size)[..., : self.output_length, None]


@cache
def _load_fcpe() -> Any:
    """Load FCPE's bundled model, without its log messages."""
    from torchfcpe import spawn_bundled_infer_model

    with redirect_stdout(None):
        return spawn_bundled_infer_model(device="cpu")


@cache
def _load_pesto() -> Any:
    """Load PESTO's default model."""
    from pesto import load_model

    return load_model("mir-1k_g7", 1000 * HOP_S, sampling_rate=SR)


def _read_normalised_samples(recording: Recording) -> Tensor:
    """Return the 16 kHz samples of `recording` with a peak of 1."""
    return torch.from_numpy(normalise_peak(recording.read_samples(SR))).float()


def _convert_midi_to_hz(midi: Tensor) -> Tensor:
    """Convert MIDI note numbers to Hz."""
    return 440 * 2 ** ((midi - 69) / 12)


def _make_track(f0_hz: Tensor, confidence: Tensor, threshold: float) -> PitchTrack:
    """Build a track with a hop of `HOP_S`, voiced where `confidence` exceeds `threshold`."""
    confidences = confidence.double().numpy()
    return PitchTrack(HOP_S * np.arange(len(f0_hz)), f0_hz.double().numpy(), confidences > threshold, confidences)
