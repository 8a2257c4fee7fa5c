"""Test that a kernel's disk cache is reused until any source that it depends on changes."""

import json
import os
import subprocess
import sys

import pytest

# `main.compute_result` depends on `constants.SCALE` and `kernels.add_offset`, and through that on `nested.OFFSET`.
SOURCES = {
    "__init__.py": "",
    "unrelated.py": "VALUE = 1\n",
    "constants.py": "SCALE = 2\n",
    "nested/__init__.py": "from .offsets import OFFSET\n",
    "nested/offsets.py": "OFFSET = 10\n",
    "kernels.py": """
from eggpro.util.jit import compile_kernel
from example.nested import OFFSET

@compile_kernel
def add_offset(x):
    return x + OFFSET
""",
    "main.py": """
from eggpro.util.jit import compile_kernel
from example import (
    constants,
)
from .kernels import add_offset

@compile_kernel(error_model="numpy")
def compute_result(x):
    return constants.SCALE * add_offset(x)
""",
}
SCRIPT = "from example.main import compute_result as f; print([f(1), len(f.stats.cache_hits)])"


def run_kernel(directory):
    """Call the kernel in a new process, and return its result and whether it was loaded from the cache."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache")}
    # With -B, since Python's bytecode cache misses an edit that keeps the size within the same second.
    output = subprocess.check_output([sys.executable, "-B", "-c", SCRIPT], cwd=directory, env=environment)
    result, hit_count = json.loads(output)
    return result, hit_count > 0


def replace_text(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def package_directory(tmp_path):
    """Return the directory of a package whose kernels are already in the cache."""
    (tmp_path / "example/nested").mkdir(parents=True)
    for name, source in SOURCES.items():
        (tmp_path / "example" / name).write_text(source)
    assert run_kernel(tmp_path) == (22, False)
    return tmp_path / "example"


def test_compile_kernel_recompiles_after_edit_to_imported_constant_and_kernel(package_directory):
    replace_text(package_directory / "constants.py", "2", "3")
    replace_text(package_directory / "kernels.py", "x + OFFSET", "x - OFFSET")
    assert run_kernel(package_directory.parent) == (-27, False)


@pytest.mark.slow
def test_compile_kernel_watches_exactly_the_transitive_imports(package_directory):
    replace_text(package_directory / "unrelated.py", "1", "2")
    assert run_kernel(package_directory.parent) == (22, True)
    replace_text(package_directory / "nested/offsets.py", "10", "20")
    assert run_kernel(package_directory.parent) == (42, False)
    replace_text(package_directory / "constants.py", "2", "3")
    assert run_kernel(package_directory.parent) == (63, False)
    replace_text(package_directory / "kernels.py", "x + OFFSET", "x - OFFSET")
    assert run_kernel(package_directory.parent) == (-57, False)
