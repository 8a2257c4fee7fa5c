import pytest

from eggpro.research.pro.dcnn import Dcnn


def test_dcnn_has_expected_parameter_count():
    assert sum(weight.numel() for weight in Dcnn().parameters()) == pytest.approx(138_000, rel=0.01)
