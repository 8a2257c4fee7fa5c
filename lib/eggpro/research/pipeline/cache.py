"""Compute the keys of the resume cache, so that a stage reuses work only for the same code, settings and data."""

import hashlib
import inspect
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eggpro.research.pipeline.source_code import collect_code
from eggpro.research.pipeline.stages import read_stages


def get_cache_directory(work_directory: Path, stage_name: str) -> Path:
    """Return the directory in which a stage stores partial results.

    Parameters
    ----------
    work_directory : Path
        The profile's `work/<name>`.
    stage_name : str
        A notebook stage of `dvc.yaml`.

    Returns
    -------
    Path
        A path that contains a hash of the stage's code. It is no output of the stage, so DVC does not delete it.
    """
    code = collect_code(read_stages()[stage_name].notebook)
    return work_directory / "kept" / stage_name / compute_fingerprint(list(code.values()))


def compute_fingerprint(*values: Any) -> str:
    """Return a 16-digit hash of settings, arrays, networks, functions and, for a `Path`, the file's content."""
    return _hash_bytes(json.dumps(values, default=_to_serialisable).encode())


def _to_serialisable(value: Any) -> Any:
    if isinstance(value, Path):
        return _hash_bytes(value.read_bytes())
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if inspect.isclass(value):
        return value.__qualname__
    if inspect.isfunction(value):
        return inspect.getsource(value)  # a function in a running notebook may differ from the saved file
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if hasattr(value, "__array__"):
        return _hash_bytes(np.asarray(value).tobytes())
    return vars(value)


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha1(content).hexdigest()[:16]
