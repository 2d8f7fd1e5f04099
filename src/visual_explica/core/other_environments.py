"""Installs a program whose pins cannot share our environment into one of its own."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from visual_explica.core.errors import InputError, ServiceError

_OLDEST_MINOR = 11


def programs_in(environment: Path) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin")


def has_python(environment: Path) -> bool:
    """Says whether the environment is there, and the Python that it was made from too."""
    return shutil.which("python", path=programs_in(environment)) is not None


def install_apart(name: str, environment: Path, requirements: Sequence[str], *, newest_minor: int) -> None:
    """Makes the environment afresh, with a Python up to 3.`newest_minor`, and installs the requirements."""
    _run(name, _making_command(name, environment, newest_minor))
    _run(name, [str(programs_in(environment) / "python"), "-m", "pip", "install", *requirements])


def _making_command(name: str, environment: Path, newest_minor: int) -> list[str]:
    """Takes this Python, or else an older one that is installed, or else conda-forge's."""
    pythons = [sys.executable] if sys.version_info.minor <= newest_minor else []
    pythons += [f"python3.{minor}" for minor in range(newest_minor, _OLDEST_MINOR - 1, -1)]
    for python in pythons:
        if shutil.which(python) and _can_make_environments(python):
            return [python, "-m", "venv", "--clear", str(environment)]
    conda = shutil.which("micromamba") or shutil.which("conda")
    if not conda:
        raise InputError(f"{name} needs Python 3.{newest_minor}. Put that on PATH, or micromamba, which can fetch it.")
    shutil.rmtree(environment, ignore_errors=True)
    packages = ["--override-channels", "--channel", "conda-forge", f"python=3.{newest_minor}", "pip"]
    return [conda, "create", "--yes", "--prefix", str(environment), *packages]


def _can_make_environments(python: str) -> bool:
    """Debian's Python lacks ensurepip unless that is installed, and a version manager's name may lead to none."""
    return subprocess.run([python, "-c", "import ensurepip"], capture_output=True, check=False).returncode == 0


def _run(name: str, command: Sequence[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise ServiceError(f"Could not install {name}:\n{result.stderr.strip()[-1000:]}")
