import nbformat
import pytest
from nbclient import NotebookClient

from tests.needs import ROOT


@pytest.mark.weights
def test_the_example_notebook_goes_from_a_model_to_a_chart(tmp_path):
    notebook = nbformat.read(ROOT / "docs/examples/model_to_chart.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    run, key, chart = (o.data["text/html"] for o in outputs if o.output_type == "execute_result")
    assert "180 keys of distilbert/distilgpt2" in run
    assert key.count("<tr>") == 1 + 25
    assert chart.count('"layer": 5') == 30
    assert outputs[-1].text.startswith("Power 0.")
