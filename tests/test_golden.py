"""Compare the published methods with the outputs of their authors' programs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from eggpro.egg import peakdet
from eggpro.pitch.pefac import compute_pefac
from eggpro.pitch.shr import compute_shr
from eggpro.pitch.swipe import compute_swipe

SPEECH_NAMES = ["rl001", "sb001", "rl001_white0", "sb001_white0"]
EGG_NAMES = ["egg_m1", "egg_lar", "egg_reco"]


@pytest.fixture
def golden_directory(request, name):
    """Return the directory of input `name`. Only the synthetic glide may be published in the repository."""
    return Path(__file__).parent / "golden" if name == "glide" else request.getfixturevalue("golden")


def read_signal(directory, name):
    """Read input `name`. The input "long" is all speech inputs, concatenated."""
    stems = SPEECH_NAMES if name == "long" else [name]
    return np.concatenate([soundfile.read(directory / f"{stem}.wav")[0] for stem in stems])


def assert_columns_match(columns, expected):
    np.testing.assert_allclose(np.column_stack(columns), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", [*SPEECH_NAMES, "glide", "long"])
def test_compute_pefac_matches_voicebox(golden_directory, name):
    result = compute_pefac(read_signal(golden_directory, name))
    track = result.track
    columns = [track.times, track.f0_filled, track.confidence, result.candidates, result.amplitudes]
    assert_columns_match(
        [*columns, result.features, result.median_f0], pd.read_csv(golden_directory / f"pefac_{name}.csv")
    )


@pytest.mark.parametrize("name", [*SPEECH_NAMES, "glide"])
def test_compute_shr_matches_shrp(golden_directory, name):
    result = compute_shr(read_signal(golden_directory, name))
    expected = pd.read_csv(golden_directory / f"shr_{name}.csv").drop(columns="f0_voicing_checked")
    assert_columns_match(result, expected)


@pytest.mark.parametrize("name", [*SPEECH_NAMES, "glide"])
def test_compute_swipe_matches_swipep(golden_directory, name):
    speech = read_signal(golden_directory, name)
    assert_columns_match(
        [*compute_swipe(speech), *compute_swipe(speech, prime=True)[1:]],
        pd.read_csv(golden_directory / f"swipe_{name}.csv"),
    )


@pytest.mark.parametrize("name", EGG_NAMES)
@pytest.mark.parametrize("method", peakdet.PEAK_METHODS)
def test_peakdet_cycles_match_original(golden, name, method):
    egg = read_signal(golden, name)
    closures, amplitudes = peakdet.find_closures(egg, 16000, method=method)
    starts, ends = closures[:-1], closures[1:]
    columns = [starts, ends, amplitudes[:-1]]
    for derivative in (np.diff(egg), peakdet.compute_smoothed_derivative(egg)):
        open_quotients = peakdet.compute_open_quotients(egg, derivative, starts, ends, 16000, method)
        columns += [100 * np.nan_to_num(quotients) for quotients in open_quotients]
    expected = pd.read_csv(golden / f"peakdet_cycles_{name}.csv")
    expected = expected[expected["method"] == peakdet.PEAK_METHODS.index(method)]
    assert_columns_match(
        columns, expected[["start", "end", "decpa", "oq_min", "oq_peak", "oq_min_smooth", "oq_peak_smooth"]]
    )


@pytest.mark.parametrize("name", EGG_NAMES)
def test_peakdet_frames_match_original(golden, name):
    egg = read_signal(golden, name)
    track = peakdet.compute_frame_f0(peakdet.find_closures(egg, 16000)[0], len(egg), 16000)
    assert_columns_match([track.times, np.nan_to_num(track.f0)], pd.read_csv(golden / f"peakdet_frames_{name}.csv"))
