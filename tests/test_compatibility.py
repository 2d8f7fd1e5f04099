"""What others have stored or scripted against stays as it is. Change `pinned.json` only to add to it."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer

from tests.support.commands import cli, status
from tests.support.workspaces import FIXTURES, data_hashes, versions
from visual_explica.cli import app
from visual_explica.core.files import sha256

RELEASE = FIXTURES / "format-1/releases/1.0.0"
PINNED = json.loads((FIXTURES / "pinned.json").read_text())
TASKS = ["relation", "direction", "connective", "captioned", "acceptability", "shortcut", "captioned_text_only"]


def assert_holds(found, pinned, where="."):
    if isinstance(pinned, dict):
        for key, value in pinned.items():
            assert key in found, f"{where} has lost {key}"
            assert_holds(found[key], value, f"{where}/{key}")
    else:
        is_numeric = all(isinstance(each, float) for each in (pinned if isinstance(pinned, list) else [pinned]))
        assert found == (pytest.approx(pinned) if is_numeric else pinned), where


def flows():
    from visual_explica_flows.flow import build_visual_explica, index_visual_explica

    return {
        each.name: {name: [spec["position"], spec.get("default")] for name, spec in each.parameters.properties.items()}
        for each in (build_visual_explica, index_visual_explica)
    }


def questions(task):
    """As Inspect gets them under the task's public name: the prompt, the target, and how many pictures."""
    from inspect_ai.util import registry_create

    found = {}
    for direct in (False, True):
        for sample in registry_create("task", f"visual_explica/{task}", release=str(RELEASE), direct=direct).dataset:
            *pictures, text = sample.input[0].content
            shown = [sha256(Path(picture.image).read_bytes())[:12] for picture in pictures]
            found[f"{sample.id} {direct}"] = [text.text, sample.target, shown, sample.metadata]
    return found


def scores(task, folder):
    rows = pd.read_parquet(RELEASE / "data" / ("shortcut" if task == "shortcut" else "default"))
    replies = {
        "relation": ["causal", "Answer: temporal", "causal", "no idea"],
        "direction": ["left", "b", "left", "?"],
        "shortcut": ["first", "second", "a", "first", "neither"],
        "acceptability": ["9", "Answer: 2", "7.5", "high"],
    }.get(task, ["so", "then", "Answer: after", "but"])
    answers = pd.DataFrame({"item_id": rows.key, "answer": [replies[n % len(replies)] for n in range(len(rows))]})
    answers.to_csv(folder / "answers.csv", index=False)
    return cli("score", RELEASE, folder / "answers.csv", "--task", task, "--json").lines[0]


def test_every_command_and_option_in_the_manual_exists():
    commands = typer.main.get_command(app).commands
    root = Path(__file__).parents[1]
    text = "".join(path.read_text() for path in (root / "README.md", *root.glob("docs/*.md"))).replace("\\\n", "")
    used = re.findall(r"(?:^|`|deployment )visual-explica ([a-z-]+)\b([^#`\n]*)", text, re.MULTILINE)
    assert len(used) > 40
    for name, arguments in used:
        options = {option for each in commands[name].params for option in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", arguments)) <= options, name


def test_flows_keep_their_names_and_parameters():
    assert_holds(flows(), PINNED["flows"])


@pytest.mark.parametrize("task", TASKS)
def test_tasks_keep_their_questions_and_figures(task, tmp_path):
    assert questions(task) == PINNED["questions"][task]
    pinned = PINNED["scores"][task]
    # Two pairs cannot support the intervals that format 1 gave them.
    values = {name: each | {"low": None, "high": None} for name, each in pinned["figures"].items()}
    assert_holds(scores(task, tmp_path), pinned | {"figures": values})


def test_a_stored_workspace_writes_no_needless_release_and_gives_the_same_bytes(tmp_path, prefect_api):
    workspace = shutil.copytree(FIXTURES / "format-1", tmp_path / "ws")
    cli("build", workspace)
    assert versions(workspace) == ["1.0.0", "1.0.1"]  # For the card alone.
    assert data_hashes(workspace / "releases/1.0.1") == data_hashes(RELEASE)
    assert "Nothing has changed" in cli("build", workspace).out
    assert_holds(status(workspace), PINNED["status"] | {"release": "1.0.1"})
    shutil.rmtree(workspace / "releases")
    cli("build", workspace)
    old, new = (json.loads((each / "manifest.json").read_text()) for each in (RELEASE, workspace / "releases/1.0.0"))
    assert data_hashes(workspace / "releases/1.0.0") == data_hashes(RELEASE)
    assert_holds(new, {key: old[key] for key in old if key not in ("files", "inputs_sha256")})


def test_a_draft_gives_the_same_bytes(demo_workspace):
    assert data_hashes(demo_workspace / "releases/1.0.0") == PINNED["demo"]
