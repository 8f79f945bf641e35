"""Run the notebooks and their solutions, or the files named, and store their outputs in them.

python notebooks/execute.py
"""

import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"


def is_portable(output: nbformat.NotebookNode) -> bool:
    """Whether ``output`` is neither stderr, which depends on caches, nor a view of a widget."""
    return output.get("name") != "stderr" and WIDGET_TYPE not in output.get("data", {})


def write_notebook(notebook: nbformat.NotebookNode, path: Path) -> None:
    """Write ``notebook`` without anything that depends on the machine or on a live kernel."""
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
    }
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = list(filter(is_portable, cell.outputs))
    nbformat.write(notebook, path)


def execute_notebook(path: Path) -> None:
    notebook, start = nbformat.read(path, as_version=4), time.perf_counter()
    client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    write_notebook(client.execute(), path)
    print(f"{path} {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    os.environ.pop("MPLBACKEND", None)  # Any other backend than the kernel's stores no figures.
    os.environ["PYTHONWARNINGS"] = "error::UserWarning"  # Otherwise it is discarded with stderr.
    for path in map(Path, sys.argv[1:] or sorted(Path(__file__).parent.glob("**/[0-9]*.ipynb"))):
        if ".ipynb_checkpoints" not in path.parts:
            execute_notebook(path)
