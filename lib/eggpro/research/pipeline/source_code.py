"""Collect the code that a notebook runs, without its comments, docstrings and formatting."""

import ast
import json
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager

LIBRARY_DIRECTORY = Path("lib")
PACKAGE = "eggpro"
LAZY_PACKAGES = (PACKAGE, f"{PACKAGE}.nn")  # importing one of their modules imports no other
# Papermill sets the parameters, and an illustration has no effect on the results.
IGNORED_TAGS = {"parameters", "injected-parameters", "illustration"}
# The methods of their classes import the plotting and file formats on first use, and no stage calls those methods.
RESULT_MODULES = (f"{PACKAGE}.track", f"{PACKAGE}.reconstruction")


def collect_code(notebook: Path) -> dict[Path, str]:
    """Return the normalised source of the notebook's computing cells, and of every module that they import."""
    cells = extract_computing_cells(notebook)
    code, pending_modules = {notebook: cells}, list(_iter_imports(ast.parse(cells)))
    while pending_modules:
        module = pending_modules.pop()
        if (path := _find_module(module)) and path not in code:
            code[path], imports = _parse_module(path, path.read_bytes(), skip_classes=module in RESULT_MODULES)
            pending_modules += imports
    return dict(sorted(code.items()))


def extract_computing_cells(notebook: Path) -> str:
    """Return the code cells that have none of `IGNORED_TAGS`, as normalised Python."""
    source = ""
    for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code" and IGNORED_TAGS.isdisjoint(cell["metadata"].get("tags", [])):
            source += TransformerManager().transform_cell("".join(cell["source"])) + "\n"
    return _normalise_source(ast.parse(source, notebook))


@cache
def _parse_module(path: Path, source: bytes, *, skip_classes: bool) -> tuple[str, list[str]]:
    """Return a module's normalised source and its imports, with `skip_classes` only those outside classes."""
    tree = ast.parse(source, path)
    normalised = _normalise_source(tree)
    if skip_classes:
        tree.body = [node for node in tree.body if not isinstance(node, ast.ClassDef)]
    return normalised, list(_iter_imports(tree, ".".join(path.parent.relative_to(LIBRARY_DIRECTORY).parts)))


def _normalise_source(tree: ast.Module) -> str:
    """Remove the docstrings from `tree` in place, and return its source."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree) + "\n"


def _iter_imports(tree: ast.Module, package: str = PACKAGE) -> Iterator[str]:
    """Yield the names that may be imported modules, and their packages. The registry of methods uses strings."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                names = [alias.name for alias in aliases]
            case ast.ImportFrom(module=module, names=aliases, level=level):
                module = resolve_name("." * level + (module or ""), package)  # relative only in a package's stub
                names = [f"{module}.{alias.name}" for alias in aliases]
                names = [name if _find_module(name) else module for name in names]
            case ast.Constant(value=str(text)) if text.startswith(f"{PACKAGE}."):
                names = [text]
            case _:
                continue
        for name in names:
            yield name
            while (name := name.rpartition(".")[0]) and name not in LAZY_PACKAGES:
                yield name


def _find_module(name: str) -> Path | None:
    if not all(part.isidentifier() for part in name.split(".")):
        return None
    base = LIBRARY_DIRECTORY.joinpath(*name.split("."))
    candidates = (base / "__init__.pyi", base / "__init__.py", base.with_suffix(".py"))  # a stub lists lazy imports
    return next((path for path in candidates if path.is_file()), None)
