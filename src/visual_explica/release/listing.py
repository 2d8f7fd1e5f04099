"""Finds a workspace's releases by their folders' names, without opening them."""

import re
from pathlib import Path

VERSION = re.compile(r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}")


def list_releases(folder: Path) -> list[Path]:
    """Returns the releases in the folder, oldest first."""
    releases = (path for path in folder.glob("*") if VERSION.fullmatch(path.name))
    return sorted(releases, key=lambda path: version_numbers(path.name))


def version_numbers(version: str) -> tuple[int, ...]:
    """Returns the major, minor and patch numbers."""
    return tuple(map(int, version.split(".")))
