"""Installs the `peers` dependency group into an environment of its own, unless it is there already."""

import sys
import tomllib
from pathlib import Path

from visual_explica.core.errors import ExplainedError
from visual_explica.core.other_environments import has_python, install_apart

environment = Path(sys.argv[1])
requirements = tomllib.loads(Path("pyproject.toml").read_text())["dependency-groups"]["peers"]
record = environment / "installed.txt"
if not has_python(environment) or not record.exists() or record.read_text().splitlines() != requirements:
    print(f"Installing clip-retrieval and img2dataset into {environment}. This happens once, and takes minutes.")
    try:
        # It needs NumPy 1, which no later Python can run.
        install_apart("clip-retrieval", environment, requirements, newest_minor=12)
    except ExplainedError as error:
        sys.exit(str(error))
    record.write_text("\n".join(requirements))
