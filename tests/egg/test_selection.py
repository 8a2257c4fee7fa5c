"""Test the selection of cycles among closures that the user has corrected."""

import numpy as np
import pandas as pd
import parselmouth
import pytest
from parselmouth.praat import call
from signals import make_egg

from eggpro import egg_cycles
from eggpro.api.cycles import measure_cycles
from eggpro.formats.praat import format_point_process

pytestmark = pytest.mark.filterwarnings("error")
SR = 16000


@pytest.fixture(scope="module")
def egg(synthetic_utterance):
    """Return the EGG of synthetic speech, and of a sustained vowel with a gap shorter than the maximum period."""
    vowel = make_egg(125, 0.198)
    return np.concatenate([synthetic_utterance[1], vowel, np.zeros(640), vowel])


@pytest.fixture(scope="module")
def detected(egg):
    return measure_cycles(egg, sr=SR)


def test_closures_saved_by_praat_give_identical_table(egg, detected, tmp_path):
    path = tmp_path / "closures.PointProcess"
    path.write_text("".join(format_point_process(detected.closures, detected.seconds)))
    call(parselmouth.read(str(path)), "Save as short text file", str(path))
    pd.testing.assert_frame_equal(egg_cycles(egg, sr=SR, closures=path), detected.to_pandas(), check_exact=True)


def test_closures_rounded_unsorted_and_duplicated_give_identical_table(egg, detected):
    closures_s = 2 * [float(f"{time_s:.6f}") for time_s in detected.closures[::-1]]
    pd.testing.assert_frame_equal(egg_cycles(egg, sr=SR, closures=closures_s), detected.to_pandas(), check_exact=True)


@pytest.mark.parametrize("edit", ["add", "move", "delete"])
def test_closure_edit_changes_only_adjacent_cycles(egg, detected, edit):
    before = detected.to_pandas().fillna(-1)
    is_interior = np.isin(detected.closures, detected.ends) & np.isin(detected.closures, detected.starts)
    boundary_indices = np.flatnonzero(~is_interior)
    random_indices = np.random.default_rng(0).integers(len(detected.closures), size=10)
    for index in [*boundary_indices[1:-1], *(boundary_indices[:-1] + 1), *random_indices]:
        closures_s, time_s = detected.closures.copy(), detected.closures[index]
        if edit == "add":
            closures_s = np.append(closures_s, time_s + 0.003)
        elif edit == "move":
            closures_s[index] += 0.0005
        else:
            closures_s = np.delete(closures_s, index)
        after = egg_cycles(egg, sr=SR, closures=closures_s).fillna(-1)
        changed = pd.concat([before, after]).drop_duplicates(keep=False)
        assert 1 <= len(changed) <= 4
        assert ((changed["time_s"] <= time_s + 0.003) & (changed["end_s"] >= time_s)).all()
        assert after["f0_hz"].min() > 0.45 * before["f0_hz"].min()  # no cycle spans an unvoiced segment


def test_closure_deletion_merges_cycles_and_insertion_splits_one():
    closures_s = measure_cycles(make_egg(), sr=SR).closures
    edited_s = np.append(np.delete(closures_s, 20), closures_s[50] + 0.002)
    f0_hz = egg_cycles(make_egg(), sr=SR, closures=edited_s)["f0_hz"]
    np.testing.assert_allclose(f0_hz[[18, 19, 20, 49, 50, 51]], [125, 62.5, 125, 500, 1 / 0.006, 125], rtol=0.01)


def test_closures_give_cycles_where_none_are_detected():
    table = egg_cycles(np.zeros(SR), sr=SR, closures=[0.1, 0.11, 0.12, 0.5, 0.51])
    np.testing.assert_allclose(table["time_s"], [0.1, 0.11, 0.5])
    assert table["open_quotient_hybrid"].isna().all()


@pytest.mark.parametrize("closures_s", [[], [0.5]])
def test_closures_fewer_than_two_give_empty_table(closures_s):
    assert egg_cycles(make_egg(), sr=SR, closures=closures_s).empty


@pytest.mark.parametrize(
    ("closures_s", "invalid_value"),
    [
        ([0.1, np.nan], "nan"),
        ([-1, 0.1], "-1"),
        ([[0.1, 0.2]], "shape"),
        ([1600, 1728], "1728"),
        ([0.99, 1.05], "1.05"),
    ],
)
def test_egg_cycles_rejects_invalid_closures(closures_s, invalid_value):
    with pytest.raises(ValueError, match=f"closures.*seconds.*{invalid_value}"):
        egg_cycles(make_egg(), sr=SR, closures=closures_s)
