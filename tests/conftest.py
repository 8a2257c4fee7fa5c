import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest

from eggpro.research.corpora.voices import Voice, synthesise_utterance

matplotlib.use("Agg")

SHARED = Path(os.environ.get("EGGPRO_SHARED", Path(__file__).parents[1] / "shared"))


def pytest_collection_modifyitems(items):
    """Start the pipeline's long tests first, so that the parallel workers finish at about the same time."""
    items.sort(key=lambda item: item.path.name not in ("test_stages.py", "test_dvc.py"))


def require_shared_directory(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"needs the directory shared/{name}; see docs/extending.md")
    return SHARED / name


@pytest.fixture(scope="session")
def golden():
    return require_shared_directory("golden")


@pytest.fixture(scope="session")
def recordings():
    return require_shared_directory("data")


@pytest.fixture(scope="session")
def inputs():
    return require_shared_directory("inputs")


@pytest.fixture(scope="session")
def synthetic_utterance():
    """Two seconds of a synthetic voice at 16 kHz: speech, EGG and labels."""
    rng = np.random.default_rng(3)
    return synthesise_utterance(Voice.sample(rng, 130), 2.0, rng)
