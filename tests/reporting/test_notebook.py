"""The notebook in examples/, executed in a real kernel."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "new_bonus.ipynb"


def test_a_new_bonus_gets_a_verdict_a_constant_a_figure_and_a_table_in_25_lines(tmp_path):
    notebook, updates = nbformat.read(NOTEBOOK, as_version=4), []
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert sum(len(cell.source.splitlines()) for cell in cells) <= 25

    class Client(NotebookClient):
        def process_message(self, message, *rest):
            updates.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, *rest)

    Client(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    _, verdict, constant, figure, table = (cell.outputs[-1] if cell.outputs else None for cell in cells)
    assert 'class="verdict refuted"' in verdict.data["text/html"] and "<img" in verdict.data["text/html"]
    refuted_at, holds_at = map(float, re.findall(r" at (\d\.\d+)", constant.data["text/plain"]))
    assert 0.1 < refuted_at < holds_at < 1
    assert "image/png" in figure.data and r"\begin{tabular}" in table.text
    assert any("<progress" in html for html in updates)
    assert not [output for cell in cells for output in cell.outputs if output.get("name") == "stderr"]
