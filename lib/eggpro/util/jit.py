"""Compile kernels with numba, and cache their machine code on disk until any source that they depend on changes."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba

# Captures the module after `from`, if any, and the imported names. `ast.parse` would slow every start-up down.
IMPORT_PATTERN = re.compile(r"^ *(?:from +([\w.]+) +)?import +(\([^)]*\)|.*)", re.MULTILINE)


def compile_kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Decorate a numerical function as `numba.njit` does, with caching and without the global interpreter lock.

    The cache is in `NUMBA_CACHE_DIR`, in `__pycache__` beside the source, or in the user's home directory. If none of
    these is writable, each process compiles the kernel again. Unlike numba's own cache, it is also invalidated by an
    edit to an imported constant or kernel, from the next process on.

    Parameters
    ----------
    function : callable, optional
        The function to compile on its first call. Omit it to pass `options`.
    **options
        Options of `numba.njit`.

    Returns
    -------
    callable
        The kernel, or a decorator if `function` is omitted.

    Examples
    --------
    >>> @compile_kernel(error_model="numpy")
    ... def compute_reciprocal(x):
    ...     return 1 / x
    >>> compute_reciprocal(0.0)
    inf
    """
    if function is None:
        return partial(compile_kernel, **options)
    # Numba checks only the function's own file for changes, but it names the cache files after `__qualname__`.
    function.__qualname__ += f"_{_compute_source_digest(function.__module__)}"
    try:
        return numba.njit(function, nogil=True, cache=True, **options)
    except RuntimeError:  # no cache directory is writable
        return numba.njit(function, nogil=True, **options)


@cache
def _compute_source_digest(module_name: str) -> str:
    """Hash the source of a module, and of the modules of its top-level package that it imports, transitively."""
    package_name = module_name.partition(".")[0]
    sources, pending_names = {}, [module_name]
    while pending_names:
        name = pending_names.pop()
        if name not in sources and name.partition(".")[0] == package_name:
            sources[name], imported_names = _read_module(name)
            pending_names += imported_names
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()[:16]


@cache
def _read_module(name: str) -> tuple[str, list[str]]:
    """Return the source of module `name` and the absolute names that it imports; both are empty for a non-module."""
    package_name, *parts = name.split(".")
    for directory in getattr(sys.modules.get(package_name), "__path__", []):
        stem = Path(directory, *parts)
        # A package with a stub imports its names lazily, and the stub lists them.
        for path in (stem / "__init__.pyi", stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file():
                source = path.read_text(encoding="utf-8")
                return source, _find_imported_names(source, name if path.parent == stem else name.rpartition(".")[0])
    return "", []


def _find_imported_names(source: str, parent_package: str) -> list[str]:
    """Return the absolute names that `source` imports: both `a` and `a.b` for `from a import b`."""
    imported_names = []
    for from_name, name_list in IMPORT_PATTERN.findall(source):
        names = re.findall(r"\w[\w.]*", name_list)
        if from_name:
            module_name = resolve_name(from_name, parent_package)
            names = [module_name, *(f"{module_name}.{name}" for name in names)]
        imported_names += names
    return imported_names
