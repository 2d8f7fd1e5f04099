"""Installs the `peers` dependency group into an environment of its own, unless it is there already."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

# clip-retrieval needs NumPy 1, which no later Python can run.
NEWEST_PYTHON = (3, 12)


def make_environment(environment: Path) -> None:
    """Makes it from this Python, or else from an older one that is installed, or else from conda-forge's."""
    is_fit = sys.version_info[:2] <= NEWEST_PYTHON
    python = sys.executable if is_fit else shutil.which("python3.12") or shutil.which("python3.11")
    conda = shutil.which("micromamba") or shutil.which("conda")
    if python:
        subprocess.run([python, "-m", "venv", "--clear", environment], check=True)
    elif conda:
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([conda, "create", "--yes", "--prefix", environment, *channel, "python=3.12", "pip"], check=True)
    else:
        sys.exit("clip-retrieval needs Python 3.12 or 3.11. Put one of those on PATH, or micromamba, which fetches it.")


environment = Path(sys.argv[1])
requirements = tomllib.loads(Path("pyproject.toml").read_text())["dependency-groups"]["peers"]
record = environment / "installed.txt"
python = environment / "bin/python"
if not python.exists() or not record.exists() or record.read_text().splitlines() != requirements:
    make_environment(environment)
    subprocess.run([python, "-m", "pip", "--disable-pip-version-check", "install", *requirements], check=True)
    record.write_text("\n".join(requirements))
