"""The workspace's scenes.csv, which the lead can read and edit."""

import re
from collections.abc import Mapping
from pathlib import Path

from visual_explica.core.files import digest, write_if_changed
from visual_explica.core.printed_tables import spreadsheet_text
from visual_explica.core.tables import FREE_TEXT, read_table
from visual_explica.recipes.explica.pairs import Scene, normalize_sentence

_EDITABLE = ("moment", "cast", "setting", "keywords", "can_be_shown")
_HEADER = ("sentence", *_EDITABLE, "note", "checksum")


def read_edits(path: Path) -> dict[str, Scene]:
    """Returns the rows that the lead has written or changed, by sentence. Those no longer match their checksum."""
    if not path.exists():
        return {}
    edits = {}
    for row in read_table(path, dict.fromkeys(_HEADER, ()), ["sentence", "moment"], FREE_TEXT):
        # The apostrophe that keeps a spreadsheet from running a cell is no part of its text.
        cells = {name: re.sub(r"^'(?=[=+@-])", "", " ".join(row[name].split())) for name in _HEADER}
        scene = Scene(
            moment=cells["moment"],
            cast=cells["cast"],
            setting=cells["setting"],
            keywords=tuple(word.strip() for word in cells["keywords"].split(",") if word.strip()),
            can_be_shown=cells["can_be_shown"].casefold() not in ("no", "false", "0"),
        )
        if cells["checksum"] != _checksum(scene):
            edits[normalize_sentence(cells["sentence"])] = scene
    return edits


def write_table(path: Path, scenes: Mapping[str, Scene], edits: Mapping[str, Scene]) -> None:
    """Writes every scene. An edit is kept even if its sentence is not in this build."""
    rows = [_HEADER]
    for sentence, scene in {**scenes, **edits}.items():
        checksum = "edited" if sentence in edits else _checksum(scene)
        rows.append((sentence, *_cells(scene), scene.note, checksum))
    write_if_changed(path, spreadsheet_text(rows).encode("utf-8-sig"))


def _cells(scene: Scene) -> tuple[str, str, str, str, str]:
    return scene.moment, scene.cast, scene.setting, ", ".join(scene.keywords), "yes" if scene.can_be_shown else "no"


def _checksum(scene: Scene) -> str:
    """It begins with a letter, so that no spreadsheet takes it for a number."""
    return "x" + digest(re.findall(r"[^\s,]+", "|".join(_cells(scene))))[:8]
