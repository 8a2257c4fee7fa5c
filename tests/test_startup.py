"""Test what a new process requires: no writable directory, and few imports."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import eggpro
from eggpro.neural.runtime import WEIGHTS_DIRECTORY

ALL_METHODS_SCRIPT = """
import numpy as np, eggpro
sawtooth = (120 * np.arange(8000) / 16000) % 1 - 0.5
for method in eggpro.METHODS:
    assert len(eggpro.track_pitch(sawtooth, sr=16000, method=method)) == 51
assert np.allclose(eggpro.eemd(sawtooth, trials=2).sum(axis=0), sawtooth)
print(eggpro.__file__)
"""
DEFAULT_METHODS_SCRIPT = """
import sys, eggpro
assert "numpy" not in sys.modules
assert eggpro.audio.SR and eggpro.metrics.Scores
import numpy as np, eggpro.cli
eggpro.track_pitch(np.ones(999), sr=16000)
eggpro.reconstruct_egg(np.ones(999), sr=8000)
eggpro.PitchStream(16000)
print(*sys.modules)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the environment does not set the cache directory on Windows")
def test_all_methods_run_without_writable_cache_directory(tmp_path):
    package_directory, home = tmp_path / "install/eggpro", tmp_path / "home"
    ignore = shutil.ignore_patterns("__pycache__", "research")
    shutil.copytree(Path(eggpro.__file__).parent, package_directory, ignore=ignore)
    # Root ignores permissions, so a regular file blocks each path where numba would create a directory.
    for module_path in package_directory.rglob("__init__.py"):
        module_path.with_name("__pycache__").touch()
    home.touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(package_directory.parent), "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    output = subprocess.check_output([sys.executable, "-c", ALL_METHODS_SCRIPT], env=environment, text=True)
    assert Path(output.strip()).parent == package_directory
    assert not list(tmp_path.rglob("*.nbi"))


def test_default_methods_import_no_heavy_dependency():
    module_names = subprocess.check_output([sys.executable, "-c", DEFAULT_METHODS_SCRIPT], text=True).split()
    assert not {"torch", "librosa", "numba", "matplotlib", "scipy", "pandas"}.intersection(module_names)


def test_packaged_weights_are_under_10_mb():
    assert sum(path.stat().st_size for path in WEIGHTS_DIRECTORY.iterdir()) < 10e6


def test_public_names_resolve():
    assert {"track_pitch", "audio", "metrics"} <= set(dir(eggpro))
    assert all(hasattr(eggpro, name) for name in eggpro.__all__)
