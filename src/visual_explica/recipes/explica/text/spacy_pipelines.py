"""Finds a spaCy pipeline, and fetches it on first use."""

import logging
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import spacy
from filelock import FileLock
from spacy.language import Language

from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.models import loading

log = logging.getLogger(__name__)


def load_pipeline(name: str) -> Language:
    """Loads a spaCy pipeline. `name` is a folder's absolute path, an installed package, or a pipeline to fetch."""
    source: str | Path
    if Path(name).is_absolute():
        source = _data_folder(Path(name)) or Path(name)
    elif spacy.util.is_package(name):
        source = name
    else:
        source = _fetch(name)
    with loading(str(source)):
        return spacy.load(source)


def _fetch(name: str) -> Path:
    """Downloads a trained pipeline into the user's cache, unless it is there already, and returns its folder."""
    if not re.fullmatch(r"[a-z]{2,3}(_[a-z0-9]+)+", name):
        raise InputError(f"text.pipeline {name!r} is neither a folder nor a spaCy pipeline such as en_core_web_md.")
    spacy_series = ".".join(version("spacy").split(".")[:2])  # For example, "3.8".
    target = user_cache() / "spacy" / f"{name}-{spacy_series}"
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            log.info("Fetching the spaCy pipeline %s", name)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                downloaded = _download(name, spacy_series, Path(scratch) / "prefix")
                downloaded.rename(target)
    return target


def _download(name: str, spacy_series: str, prefix: Path) -> Path:
    """Installs a pipeline under `prefix`, and returns the folder with its data.

    It comes from conda-forge if micromamba or conda is installed, and otherwise through `spacy download`.
    """
    conda = shutil.which("micromamba") or shutil.which("conda")
    if conda:
        command = [conda, "create", "--yes", "--quiet", "--no-deps", "--prefix", str(prefix)]
        command += ["--override-channels", "--channel", "conda-forge", f"spacy-model-{name}={spacy_series}"]
    else:
        command = [sys.executable, "-m", "spacy", "download", name, "--no-deps", "--target", str(prefix)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    folder = _data_folder(prefix) if result.returncode == 0 else None
    if folder is None:
        installer = Path(conda).name if conda else "spacy"
        output = result.stderr.strip() or result.stdout.strip()
        last_line = output.rpartition("\n")[2]
        raise ServiceError(
            f"Could not fetch the spaCy pipeline {name} with {installer}: {last_line}\n"
            "Check the name and the network, or set text.pipeline to a folder that holds a pipeline."
        )
    return folder


def _data_folder(root: Path) -> Path | None:
    """Returns the folder nearest to `root` that has a config.cfg, or None.

    A pipeline's package keeps the data in a folder below its own.
    """
    folders = [config.parent for config in root.rglob("config.cfg")]
    return min(folders, key=lambda folder: len(folder.parts), default=None)
