"""Store the notebooks with new outputs: `python scripts/execute_notebooks.py [NOTEBOOK...]`.

An experiment is not computed, and shows the sample profile's committed results. The prepared corpora and noises are not
committed, so a cell that shows them keeps its outputs unless `work/sample` has them.
"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from eggpro.research.pipeline.experiment import START_CALL

FIGURE_DPI = 80


def execute_notebook(path: Path) -> nbformat.NotebookNode:
    """Return the notebook at `path` with new outputs."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": path.parent}})
    with client.setup_kernel():
        assert client.kc is not None
        client.kc.execute(f"%config InlineBackend.print_figure_kwargs = {{'dpi': {FIGURE_DPI}}}", silent=True)
        for index, cell in enumerate(notebook.cells):
            if START_CALL in cell.source:
                client.kc.execute("profile_name = None", silent=True)
            stored_outputs = cell.get("outputs")
            try:
                client.execute_cell(cell, index)
            except CellExecutionError as error:
                if not error.evalue.startswith(("work/sample/data does not", "work/sample/noise does not")):
                    raise
                print(f"{path}: cell {index} keeps its outputs. {error.evalue}")
                cell.outputs = stored_outputs
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        for node in [cell, *cell.outputs]:
            if "execution_count" in node:
                node.execution_count = count
    return notebook


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or sorted(Path("notebooks").glob("[0-9]*.ipynb")):
        nbformat.write(execute_notebook(path), path)
