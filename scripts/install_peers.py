"""Installs the `peers` dependency group into an environment of its own, unless it is there already."""

import subprocess
import sys
import tomllib
import venv
from pathlib import Path

environment = Path(sys.argv[1])
requirements = tomllib.loads(Path("pyproject.toml").read_text())["dependency-groups"]["peers"]
record = environment / "installed.txt"
if not record.exists() or record.read_text().splitlines() != requirements:
    venv.create(environment, with_pip=True, symlinks=True)
    pip = [environment / "bin/python", "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", *requirements], check=True)
    record.write_text("\n".join(requirements))
