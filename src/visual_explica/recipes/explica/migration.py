"""Brings the settings of a stored workspace up to date.

A settings file lists every default, so it cannot tell a user's choice from a default that has since changed. Without
a mark in workspace.json, a workspace's two defaults below were nobody's choice.
"""

import logging
import re
from pathlib import Path

import tomlkit

from visual_explica.core.files import write_atomically
from visual_explica.core.templates import listed
from visual_explica.recipes.explica.tables import ITEMS, VOTE_COLUMN
from visual_explica.release.files import read_labels
from visual_explica.release.listing import list_releases
from visual_explica.workspace.settings_file import parse_settings

log = logging.getLogger(__name__)

# Paths that could not be opened were released under these names. They are pictures now.
_PICTURES = re.compile("(extra_)?(image_?[ab12]|(first|second)_?image)")
_OLD_COMMENT = "# Put the table's other columns into the release, as text."
_NEW_COMMENT = '# Your own columns to release, as in ["topic"]. true releases them all.'


def drop_unchosen_defaults(config_file: Path, releases: Path) -> None:
    """Limits a workspace to the columns that it has released, and leaves its name to whose pairs they are."""
    document = parse_settings(config_file, tomlkit.parse)
    pairs = document.setdefault("pairs", {})
    if pairs.get("extra_columns", True) is True:
        columns = _released_columns(releases)
        pairs["extra_columns"] = columns
        if columns:
            log.warning(
                "A column of your table is now released only if pairs.extra_columns names it. That setting now names "
                "those which this workspace has already released: %s. Take out any that are private.",
                listed(columns),
            )
    release = document.get("release", {})
    if release.get("name") == "Visual-ExpliCa":
        release["name"] = ""
    write_atomically(config_file, tomlkit.dumps(document).replace(_OLD_COMMENT, _NEW_COMMENT))


def _released_columns(releases: Path) -> list[str]:
    """Returns the user's own columns in the latest release."""
    rows = [row for release in list_releases(releases)[-1:] for row in read_labels(release, ITEMS)]
    own = [name for name in (rows[0] if rows else ()) if name not in ITEMS.columns]
    return [name for name in own if not VOTE_COLUMN.fullmatch(name) and not _PICTURES.fullmatch(name)]
