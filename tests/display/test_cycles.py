"""Test the figure of an EGG's cycles."""

import io
from unittest.mock import Mock

import numpy as np
import pytest
from signals import make_egg

from eggpro.api.cycles import measure_cycles
from eggpro.display.cycles import plot_cycle_segments, plot_cycles

pytestmark = pytest.mark.filterwarnings("error")
SR = 16000


@pytest.fixture(scope="module")
def long_result():
    return measure_cycles(make_egg(125, 25), sr=SR)


def get_line(ax, label):
    (line,) = [line for line in ax.lines if line.get_label() == label]
    return line


@pytest.mark.parametrize("sign", [1, -1])
def test_plot_cycles_marks_peaks_of_derivative(sign):
    figure = plot_cycles(measure_cycles(sign * make_egg(), sr=SR), start_s=0.099, end_s=0.199)
    _, derivative_ax, f0_ax, quotient_ax = figure.axes
    derivative = derivative_ax.lines[0].get_ydata()
    np.testing.assert_allclose(get_line(derivative_ax, "Closures").get_xdata(), np.arange(13, 25) / 125, atol=1e-5)
    np.testing.assert_allclose(get_line(derivative_ax, "Closures").get_ydata(), derivative.max(), rtol=0.05)
    np.testing.assert_allclose(get_line(derivative_ax, "Openings").get_ydata()[1:-1], derivative.min(), rtol=0.05)
    np.testing.assert_allclose(f0_ax.lines[0].get_ydata(), 125, rtol=0.01)
    np.testing.assert_allclose(get_line(quotient_ax, "Hybrid").get_ydata(), 0.6, atol=0.02)
    assert quotient_ax.get_xlim() == (0.099, 0.199)


@pytest.mark.parametrize(("start_s", "end_s"), [(-0.1, 0.05), (0.95, 1.5), (2, 3), (-2, -1), (0.5, 0.50001)])
def test_plot_cycles_accepts_range_with_few_or_no_samples(start_s, end_s):
    figure = plot_cycles(measure_cycles(make_egg(), sr=SR), start_s=start_s, end_s=end_s)
    figure.savefig(io.BytesIO(), dpi=20)
    assert figure.axes[0].get_xlim() == (start_s, end_s)


def test_plot_cycles_rejects_reversed_range():
    with pytest.raises(ValueError, match="start_s=0.5, end_s=0.2"):
        plot_cycles(measure_cycles(make_egg(), sr=SR), start_s=0.5, end_s=0.2)


def test_plot_cycles_accepts_silence():
    f0_ax = plot_cycles(measure_cycles(np.zeros(1000), sr=SR)).axes[2]
    assert len(f0_ax.lines[0].get_xdata()) == 0


def test_plot_cycles_shows_warning_for_speech(synthetic_utterance):
    quotient_ax = plot_cycles(measure_cycles(synthetic_utterance[0], sr=SR)).axes[3]
    assert "EGG" in quotient_ax.get_title("left")


def test_plot_cycles_splits_long_recording_into_rows(long_result):
    assert {ax.get_xlim() for ax in plot_cycles(long_result).axes} == {(0, 10), (10, 20), (20, 30)}


def test_plot_cycle_segments_reads_recording_once(long_result, monkeypatch):
    read_spy = Mock(wraps=long_result.recording.read)
    monkeypatch.setattr(long_result.recording, "read", read_spy)
    figures = list(plot_cycle_segments(long_result, [(1, 1.1), (20, 20.1), (24, 24.1)]))
    read_spy.assert_called_once()
    assert [len(figure.axes[0].lines[0].get_xdata()) for figure in figures] == pytest.approx([1602] * 3, abs=2)
