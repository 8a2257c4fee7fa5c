"""Define the pitch tracker: a harmonic comb, a U-Net over pitch and time, and a refinement head. Notebook 08."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eggpro.neural.decode import DEFAULT_PITCH_GRID, PitchGrid
from eggpro.neural.features import ANALYSES, FRAME_STRIDE, OFFSETS, TRACKER_SR, count_feature_columns
from eggpro.nn.checkpoint import Network, export_network, update_onnx_metadata
from eggpro.research.models.layers import ContextBlock, FrameNorm, RecurrentBlock, ResidualBlock, make_temporal_blocks
from eggpro.util.files import PathLike

# The comb's taps in the 80 ms and the 32 ms spectrum, as multiples of a candidate F0
HARMONIC_MULTIPLES = (
    [*range(1, 14), 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5],
    [*range(1, 8), 0.5, 1.5, 2.5, 3.5, 4.5],
)
MAX_TAP_FREQUENCY = 0.48  # relative to the sample rate; a higher tap reads 0
BAND_COUNT = 16  # for each of the two short spectra
LOG_POWER_SCALE = 0.25
LONG_BIN_COUNT, SHORT_BIN_COUNT = int(OFFSETS[1]), int(OFFSETS[-1] - OFFSETS[1])  # the latter of both short spectra

# The refinement head
TAPS_PER_HARMONIC = 4
ONSET_LAG = 2  # frames
CENTROID_RADIUS = 2.5  # pitch bins around the most probable one, whose centroid is the first estimate
CORRECTION_SIGMA = 3  # pitch bins; of the Gaussian window within which the logits are corrected
MAX_TAP_BIN = round(MAX_TAP_FREQUENCY * ANALYSES[1][1])


class Tracker(Network):
    """A network that gives each 10 ms frame a distribution over pitch bins, and a probability of voicing.

    Parameters
    ----------
    context : tuple of int
        The dilations of the temporal convolutions at the bottom of the U-Net.
    steady : float
        The weight with which the long spectrum's mean over 1.4 s is subtracted, to distinguish speech from engines.
    group : {1, 2}
        The frame stacking factor of `compute_spectra`. With 2, the comb reads every second frame, and the U-Net ends
        at half its resolution, where each cell gives the logits of two pitch bins in two frames.
    harmonics : int
        The number of harmonics that the refinement head reads. With 0, there is no head.
    pitch_grid : (float, float, int)
        The lowest and the highest pitch bin in Hz, and the bin count, which must be a multiple of 4.
    recurrent_width : int
        The units in each direction of the LSTM at the end of the refinement head. With 0, there is none.
    """

    def __init__(
        self,
        *,
        context: tuple[int, ...] = (1, 2, 4, 8, 16),
        steady: float = 0.65,
        group: int = 1,
        harmonics: int = 0,
        pitch_grid: tuple[float, float, int] = DEFAULT_PITCH_GRID,
        recurrent_width: int = 0,
    ) -> None:
        super().__init__(
            context=list(context),
            steady=steady,
            group=group,
            harmonics=harmonics,
            pitch_grid=list(pitch_grid),
            recurrent_width=recurrent_width,
        )
        self.group, self.grid = group, PitchGrid(*pitch_grid)
        coarse_bin_count = self.grid.bin_count // 4
        envelope_filters = _make_triangular_filters(LONG_BIN_COUNT, 14, warp=1.2)
        band_filters = [_make_triangular_filters(size, BAND_COUNT, warp=1.6) for size in np.diff(OFFSETS[1:])]
        self.comb_indices = nn.Buffer(_make_comb_indices(self.grid), persistent=False)
        self.to_envelope = nn.Buffer(_normalise_rows(envelope_filters), persistent=False)
        self.from_envelope = nn.Buffer(envelope_filters.T.contiguous(), persistent=False)
        self.to_bands = nn.Buffer(_normalise_rows(torch.block_diag(*band_filters)).T.contiguous(), persistent=False)

        # The encoder
        self.stem = nn.Conv2d(sum(map(len, HARMONIC_MULTIPLES)), 16, 1)
        self.down1 = nn.Sequential(nn.Conv2d(16, 32, 3, (2, 2 // group), 1), nn.ReLU(), ResidualBlock(32, (1, 3)))
        self.down2 = nn.Sequential(nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU(), ResidualBlock(32))

        # The bottleneck, over time only
        self.gather = nn.Conv2d(32, 128, (coarse_bin_count, 1))
        self.gather_bands = nn.Conv2d(2 * BAND_COUNT, 128, (1, 4), (1, 4))
        self.context = nn.Sequential(*(ContextBlock(128, dilation) for dilation in context), FrameNorm(128), nn.ReLU())
        self.scatter = nn.Conv2d(128, 32 * coarse_bin_count, 1)
        nn.init.zeros_(self.scatter.weight)  # the comb learns first, and the context then corrects it

        # The decoder
        self.up2 = ResidualBlock(32, dilation=2)
        self.up1 = nn.Sequential(nn.Conv2d(32, 16, 1), ResidualBlock(16))
        if group == 1:
            self.down2.append(ResidualBlock(32, dilation=2))
            self.up0, self.pitch = ResidualBlock(16, (3, 1)), nn.Conv2d(16, 1, 1)
        else:
            self.cells = nn.Conv2d(16, 4, (3, 1), padding=(1, 0))

        # The voicing and refinement heads
        self.voicing_peaks = nn.Conv2d(16, 48, (1, 3), padding=(0, 1))
        self.voicing_bands = nn.Conv2d(2 * BAND_COUNT, 48, (1, 5), padding=(0, 2))
        self.voicing_context = nn.Conv2d(128, 48, 1)
        self.voicing = nn.Sequential(nn.ReLU(), *make_temporal_blocks(48, (1, 2, 1)), nn.Conv2d(48, 1, 1))
        # This name is stored in checkpoints.
        self.second_look = HarmonicRefinementHead(harmonics, 48, self.grid, recurrent_width) if harmonics else None

    def forward(self, spectra: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of pitch (batch, frames, bins) and of voicing (batch, frames).

        `spectra` is a batch of outputs of `compute_spectra`, shape (batch, frames / group, features).
        """
        short = spectra[..., LONG_BIN_COUNT:] * LOG_POWER_SCALE - 1.5
        short_by_frame = short.reshape(spectra.shape[0], -1, SHORT_BIN_COUNT)
        with torch.autocast(spectra.device.type, enabled=False):
            bands = _to_channels(short_by_frame @ self.to_bands)
        fine = self.stem(self._apply_comb(spectra[..., :LONG_BIN_COUNT], short[..., :SHORT_BIN_COUNT])).relu()
        middle = self.down1(fine)
        coarse = self.down2(middle)
        context = self.context(self.gather(coarse) + self.gather_bands(bands))
        coarse = self.up2(coarse + self.scatter(context).reshape(spectra.shape[0], 32, self.grid.bin_count // 4, -1))
        # Projecting the two terms separately equals projecting their sum, and saves ONNX Runtime two layout changes.
        coarse = functional.conv2d(coarse, self.get_parameter("up1.0.weight"))
        middle = self.up1[1](self.up1[0](middle) + functional.interpolate(coarse, scale_factor=(2, 2)))
        if self.group == 1:
            fine = self.up0(fine + functional.interpolate(middle, scale_factor=(2, 2)))
            pitch, peaks = self.pitch(fine), functional.max_pool2d(fine, (self.grid.bin_count, 1))
        else:
            pitch = functional.pixel_shuffle(self.cells(middle), 2)
            peaks = functional.max_pool2d(middle, (self.grid.bin_count // 2, 1))
            peaks = functional.interpolate(peaks, scale_factor=(1, 2))
        voicing = self.voicing_peaks(peaks) + self.voicing_bands(bands)
        voicing = self.voicing[:-1](
            voicing + functional.interpolate(self.voicing_context(context), scale_factor=(1, 4))
        )
        pitch = 4 * pitch[:, 0].transpose(1, 2).float()
        if self.second_look is not None:
            pitch, voicing = self.second_look(short_by_frame, pitch, voicing)
        return pitch, self.voicing[-1](voicing)[:, 0, 0].float()

    def _apply_comb(self, long: Tensor, short: Tensor) -> Tensor:
        """Return the comb's taps (batch, taps, pitch bins, rows) in spectra of shape (batch, rows, bins)."""
        batch_size, row_count = long.shape[0], long.shape[1]
        with torch.autocast(long.device.type, enabled=False):
            strides = long.reshape(batch_size, -1, FRAME_STRIDE // self.group, LONG_BIN_COUNT)
            mean = functional.avg_pool1d(strides.mean(2).transpose(1, 2), 9, 1, 4, count_include_pad=False)
            stationary = (self.config["steady"] * mean).transpose(1, 2)[:, :, None]
            long = LOG_POWER_SCALE * (strides - stationary).flatten(1, 2).transpose(1, 2)
            long = long - self.from_envelope @ (self.to_envelope @ long)  # leaves only the harmonic peaks
            # The long spectrum at its bins, the short spectra, the long spectrum between its bins, and a row of zeros
            table = torch.cat([long + long, short.transpose(1, 2), long[:, 1:] + long[:, :-1], 0 * long[:, :1]], 1)
        if torch.is_autocast_enabled(long.device.type):
            table = table.bfloat16()
        taps = table.index_select(1, self.comb_indices).reshape(batch_size, -1, self.grid.bin_count, row_count)
        return taps.contiguous(memory_format=torch.channels_last) if self.training and taps.is_cpu else taps


class HarmonicRefinementHead(nn.Module):
    """A head that corrects pitch and voicing from the 32 ms spectrum around the harmonics of a first estimate.

    It reads each tap's level and its increase over `ONSET_LAG` frames. Reverberation sustains the previous pitch,
    so an increase indicates the direct sound.
    """

    def __init__(self, harmonic_count: int, width: int, grid: PitchGrid, recurrent_width: int = 0) -> None:
        super().__init__()
        multiples = 0.5 + torch.arange(harmonic_count * TAPS_PER_HARMONIC) / TAPS_PER_HARMONIC
        min_f0_bin = grid.min_hz * ANALYSES[1][1] / TRACKER_SR
        self.log_step = grid.log_step
        self.pitch_indices = nn.Buffer(torch.arange(grid.bin_count).float(), persistent=False)
        self.min_tap_bins = nn.Buffer(multiples * min_f0_bin, persistent=False)
        # These four layer names are stored in checkpoints.
        self.look = nn.Conv2d(2 * len(multiples), width, 1)  # projects the taps
        self.guess = nn.Conv2d(4, width, 1)  # projects the first estimate
        self.blocks = make_temporal_blocks(width, (1, 2, 4))
        self.recurrent = RecurrentBlock(width, recurrent_width) if recurrent_width else nn.Identity()
        self.amend = nn.Conv2d(width, 2, 1)  # predicts the correction
        nn.init.zeros_(self.amend.weight)  # so that the head can be added to a trained network

    def forward(self, spectra: Tensor, pitch_logits: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Return corrected `pitch_logits`, and new `hidden` features (batch, width, 1, frames) for the voicing layer.

        `spectra` and `pitch_logits` have the shape (batch, frames, bins).
        """
        with torch.no_grad(), torch.autocast(spectra.device.type, enabled=False):
            peak, mass, centroid = find_pitch_peak(pitch_logits, self.pitch_indices)
            height, slope = centroid / 20 - 2, (centroid - _shift_frames(centroid, 1)).tanh()  # of about unit scale
            estimate = torch.cat([height, slope, mass, peak.amax(2, keepdim=True)], 2)
            tap_bins = (self.log_step * centroid).exp() * self.min_tap_bins
            current = _interpolate_spectra(spectra, tap_bins)
            previous = _interpolate_spectra(_shift_frames(spectra, ONSET_LAG), tap_bins)
            taps = torch.cat([current, 2 * (current - previous)], 2)
            offsets = self.pitch_indices - centroid
            window = (offsets * offsets * (-0.5 / CORRECTION_SIGMA**2)).clamp(min=-30).exp()
        hidden = self.blocks((self.look(_to_channels(taps)) + self.guess(_to_channels(estimate)) + hidden).relu())
        hidden = self.recurrent(hidden)
        tilt, bias = self.amend(hidden)[:, :, 0, :, None].float().unbind(1)
        return pitch_logits + window * (tilt * offsets + bias), hidden


def export_tracker(network: Tracker, path: PathLike) -> None:
    """Write `network` as an ONNX model, whose metadata has its `pitch_grid` and a `threshold` of 0.5."""
    example = np.zeros((4 * FRAME_STRIDE, count_feature_columns(network.group)))
    export_network(network, path, example, output_name="pitch")
    update_onnx_metadata(path, pitch_grid=network.grid, threshold=0.5)


def find_pitch_peak(pitch_logits: Tensor, indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the probabilities within `CENTROID_RADIUS` of the most probable bin, their sum, and their centroid.

    `pitch_logits` has the shape (batch, frames, bins), and `indices` numbers the bins. Each result has three axes.
    """
    probabilities = pitch_logits.softmax(2)
    peak = probabilities * ((indices - probabilities.argmax(2, keepdim=True)).abs() < CENTROID_RADIUS)
    mass = peak.sum(2, keepdim=True)
    return peak, mass, (peak @ indices[:, None]) / mass


def _shift_frames(x: Tensor, lag: int) -> Tensor:
    """Delay axis 1 by `lag` frames, repeating the first ones."""
    return torch.cat([x[:, :lag], x[:, :-lag]], 1)


def _interpolate_spectra(spectra: Tensor, bins: Tensor) -> Tensor:
    """Interpolate `spectra` linearly at the fractional `bins`; the result is 0 from `MAX_TAP_BIN` upwards."""
    positions = bins.clamp(max=MAX_TAP_BIN)
    indices = positions.long()
    lower, upper = spectra.gather(2, indices), spectra.gather(2, indices + 1)
    return (lower + (positions - indices) * (upper - lower)) * (bins < MAX_TAP_BIN)


def _to_channels(x: Tensor) -> Tensor:
    """View (batch, frames, features) as (batch, features, 1, frames)."""
    return x.transpose(1, 2)[:, :, None]


def _make_comb_indices(grid: PitchGrid) -> Tensor:
    """Return, for each tap and pitch bin, its row in the table of `Tracker._apply_comb`."""
    long, short = (np.outer(multiples, grid.frequencies_hz) / TRACKER_SR for multiples in HARMONIC_MULTIPLES)
    half_bins = np.round(2 * long * ANALYSES[0][1]).astype(int)
    long_rows = half_bins // 2 + OFFSETS[-1] * (half_bins % 2)
    short_rows = LONG_BIN_COUNT + np.round(short * ANALYSES[1][1]).astype(int)
    zero_row = OFFSETS[-1] + LONG_BIN_COUNT - 1
    rows = np.where(np.vstack([long, short]) < MAX_TAP_FREQUENCY, np.vstack([long_rows, short_rows]), zero_row)
    return torch.from_numpy(rows.ravel())


def _make_triangular_filters(bin_count: int, filter_count: int, warp: float) -> Tensor:
    """Return filters (filter_count, bin_count) that sum to 1 in every bin; `warp` above 1 narrows the lower ones."""
    centres = np.linspace(0, 1, filter_count) ** warp * (bin_count - 1)
    filters = [np.interp(np.arange(bin_count), centres, one_hot) for one_hot in np.eye(filter_count)]
    return torch.tensor(np.array(filters)).float()


def _normalise_rows(weights: Tensor) -> Tensor:
    """Scale each row to a sum of 1."""
    return weights / weights.sum(1, keepdim=True)
