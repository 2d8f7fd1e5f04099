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
    """`name` is a folder, an installed package, or the name of a trained pipeline to fetch."""
    if Path(name).is_absolute():
        source: str | Path = _data_folder(Path(name)) or Path(name)
    else:
        source = name if spacy.util.is_package(name) else _fetched(name)
    with loading(str(source)):
        return spacy.load(source)


def _fetched(name: str) -> Path:
    if not re.fullmatch(r"[a-z]{2,3}(_[a-z0-9]+)+", name):
        raise InputError(f"text.pipeline {name!r} is neither a folder nor a spaCy pipeline such as en_core_web_md.")
    series = ".".join(version("spacy").split(".")[:2])
    target = user_cache() / "spacy" / f"{name}-{series}"
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            log.info("Fetching the spaCy pipeline %s", name)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                _download(name, series, Path(scratch) / "prefix").rename(target)
    return target


def _download(name: str, series: str, prefix: Path) -> Path:
    if conda := shutil.which("micromamba") or shutil.which("conda"):
        command = [conda, "create", "--yes", "--quiet", "--no-deps", "--prefix", str(prefix)]
        command += ["--override-channels", "--channel", "conda-forge", f"spacy-model-{name}={series}"]
    else:
        command = [sys.executable, "-m", "spacy", "download", name, "--no-deps", "--target", str(prefix)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode or not (folder := _data_folder(prefix)):
        last_line = (result.stderr.strip() or result.stdout.strip()).rpartition("\n")[2]
        raise ServiceError(
            f"Could not fetch the spaCy pipeline {name} with {Path(conda or 'spacy').name}: {last_line}\n"
            "Check the name and the network, or set text.pipeline to a folder that holds a pipeline."
        )
    return folder


def _data_folder(root: Path) -> Path | None:
    """A pipeline's package keeps the data in a folder below its own."""
    return min((config.parent for config in root.rglob("config.cfg")), key=lambda path: len(path.parts), default=None)
