"""Test the table of candidate closures."""

import numpy as np
import pytest
from signals import make_egg

from eggpro.egg.candidates import iter_candidate_tables
from eggpro.egg.config import CycleConfig
from eggpro.egg.preprocessing import Chunk


@pytest.mark.parametrize("sr", [16000, 48000])
def test_iter_candidate_tables_uses_chunk_units_at_every_scale(sr):
    chunk = Chunk(make_egg(125, 0.5, sr).astype(np.float32), sr, 0, slice(0, None), {})
    tables, scale_rates = zip(*iter_candidate_tables(chunk, 1, CycleConfig()))
    assert scale_rates == (16000, 8000, 8000, 4000, 2000)
    for table in tables:
        interior = table[5:-5]
        assert len(interior) > 50
        np.testing.assert_allclose(interior["position"] / sr, (5 + np.arange(len(interior))) / 125, atol=5e-4)
        np.testing.assert_allclose(interior["rise_time_s"], interior["amplitude"] / interior["slope"] / sr, rtol=1e-6)
        assert ((interior["start"] < interior["position"]) & (interior["position"] < interior["end"])).all()
        assert (interior["correlation"] > 0.99).all()
