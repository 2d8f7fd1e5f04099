import os
import shutil
import subprocess

import pytest


@pytest.fixture
def compile_tables(tmp_path):
    """Sets every table of a folder in one document, and fails if pdflatex does."""
    if not shutil.which("pdflatex"):
        pytest.fail("no pdflatex") if os.environ.get("CI") == "true" else pytest.skip("no pdflatex on PATH")

    def run(folder):
        tables = [path.read_text() + r"\clearpage" for path in sorted(folder.glob("tables/*.tex"))]
        assert tables
        start = r"\documentclass{article}\usepackage{booktabs}\usepackage{graphicx}\begin{document}"
        (tmp_path / "paper.tex").write_text("\n".join([start, *tables, r"\end{document}"]))
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
        assert done.returncode == 0, done.stdout[-1500:]

    return run
