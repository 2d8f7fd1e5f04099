"""Stops `make` before it installs anything into a Python that cannot work. Any Python 3 can run this."""

import platform
import sys
from importlib.util import find_spec

# Earlier releases of 3.11 lack what the pinned packages need.
OLDEST = (3, 11, 5)
NEWEST = (3, 14)

is_fit = sys.version_info[:3] >= OLDEST and sys.version_info[:2] <= NEWEST
if not is_fit:
    sys.exit(
        f"{sys.executable} is Python {platform.python_version()}, and visual-explica needs 3.11.5 to 3.14.\n"
        "Name another, as in: make demo PYTHON=python3.13\n"
        "To get one: micromamba create -p ~/python3.13 -c conda-forge python=3.13, "
        "and then PYTHON=~/python3.13/bin/python"
    )
if not find_spec("ensurepip"):
    sys.exit(f"{sys.executable} cannot make an environment. On Debian or Ubuntu: sudo apt install python3-venv")
