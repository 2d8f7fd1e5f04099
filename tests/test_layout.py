"""What import-linter cannot see."""

import re
from pathlib import Path

import visual_explica
import visual_explica_flows

SOURCE = Path(visual_explica.__file__).parent


def test_only_its_recipe_knows_of_pairs():
    files = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".html", ".md", ".xml")]
    words = re.compile(r"\b(Pair|[Cc]onnective|pair_id|sentence_a|socially_challenging)\b")
    knowing = {path.relative_to(SOURCE).parts[:2] for path in files if words.search(path.read_text())}
    ways_in = {("cli", "inspecting.py"), ("api", "building.py")}
    assert knowing == {("recipes", "explica"), ("workspace", "migration.py"), *ways_in}


def test_only_a_recipes_own_flow_the_migration_and_the_commands_for_its_stages_import_it():
    files = [*Path(visual_explica_flows.__file__).parent.rglob("*.py"), *SOURCE.rglob("*.py")]
    outside = [path for path in files if not path.is_relative_to(SOURCE / "recipes")]
    naming = {path.name for path in outside if re.search(r"recipes\.(explica|chronology)", path.read_text())}
    assert naming <= {"explica_flow.py", "chronology_flow.py", "inspecting.py", "migration.py"}


def test_every_screen_is_in_annotations():
    assert not [*SOURCE.rglob("*.xml"), *SOURCE.rglob("*guidelines*"), *SOURCE.rglob("consent*")]
