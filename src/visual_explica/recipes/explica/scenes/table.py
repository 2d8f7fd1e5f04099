"""The workspace's scenes.csv, which the lead can read and edit."""

import re
from collections.abc import Collection, Mapping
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


def repaired(edits: Mapping[str, Scene], sentences: Collection[str], scenes: Mapping[str, Scene]) -> dict[str, Scene]:
    """Returns the edits as they were before a spreadsheet saved them in an encoding that lacks some of their letters.

    Such a letter becomes a question mark or a plain letter. So an edit goes to the one sentence that it can be of. A
    row in which nothing else differs from its scene in `scenes` is no edit.
    """
    restored = {}
    for saved_sentence, scene in edits.items():
        sentence = saved_sentence
        if sentence not in sentences:
            fitting = [known for known in sentences if _could_be_saved_as(known, saved_sentence)]
            sentence = fitting[0] if len(fitting) == 1 else saved_sentence
        written = scenes.get(sentence)
        was, now = ("|".join(_cells(version)) for version in (written or scene, scene))
        is_only_damaged = was != now and _could_be_saved_as(was, now)
        if not is_only_damaged:
            restored[sentence] = scene
    return restored


def _could_be_saved_as(text: str, saved: str) -> bool:
    """Says whether two texts differ only in characters that Windows-1252 lacks. An emoji may become two marks."""
    if text.isascii():
        return text == saved
    pattern = "".join(re.escape(letter) if letter.encode("cp1252", "ignore") else r"(?:\?\?|.)" for letter in text)
    return bool(re.fullmatch(pattern, saved))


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
