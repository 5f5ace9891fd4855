"""The tutorial runs in a real kernel, and finds what its text says."""

import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support.samples import ROOT

import tfproto

_TUTORIAL = ROOT / "docs" / "tutorial.ipynb"
_SLOW_CALL = "tfproto._progress._DELAY_SECONDS = 0\ntrace.summary();"


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """Those of each code cell. A last cell is added, in which a call counts as slow."""
    notebook = nbformat.read(_TUTORIAL, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(_SLOW_CALL))
    environment = {
        **os.environ,
        "IPYTHONDIR": str(tmp_path_factory.mktemp("ipython")),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "PYTHONPATH": str(Path(tfproto.__file__).parents[1]),
    }
    NotebookClient(notebook, startup_timeout=300).execute(cwd=_TUTORIAL.parent, env=environment)
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def _shown(outputs, kind):
    return [out.data[kind] for cell in outputs for out in cell if kind in out.get("data", {})]


def test_it_is_stored_without_outputs():
    notebook = nbformat.read(_TUTORIAL, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_it_shows_descriptions_and_plots(outputs):
    html = "".join(_shown(outputs, "text/html"))
    for title in ("Trace of 1 host", "Plane /host:CPU", "Event PjRt", "Dump of run", "-Inf in"):
        assert f"<b>{title}" in html
    assert len(_shown(outputs, "image/png")) == 4


def test_it_finds_what_it_says(outputs):
    printed = "".join(out.get("text", "") for cell in outputs for out in cell)
    assert "Compiling took 68% of step 1." in printed
    assert "Log at line 46: return tf.math.log(x" in printed


def test_a_slow_call_shows_a_bar(outputs):
    assert "Summing:" in "".join(out.text for out in outputs[-1] if out.get("name") == "stderr")
