"""What import-linter cannot see."""

import re
from pathlib import Path

import visual_explica

SOURCE = Path(visual_explica.__file__).parent


def test_only_its_recipe_knows_of_pairs():
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".html", ".md", ".xml")]
    words = re.compile(r"\b(Pair|[Cc]onnective|pair_id|sentence_a|socially_challenging)\b")
    knowing = {path.relative_to(SOURCE).parts[:2] for path in files if words.search(path.read_text())}
    assert knowing == {("recipes", "explica")}
