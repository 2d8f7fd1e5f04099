import json
import re
import shutil

import pytest

from tests.support.commands import cli
from visual_explica.core.errors import InputError
from visual_explica.core.files import file_sha256
from visual_explica.recipes.explica.settings import PRESETS, ExplicaConfig
from visual_explica.recipes.registry import RECIPES
from visual_explica.release.allowlist import public_settings
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.settings_file import parse_assignments


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_init_writes_the_common_settings_first_and_every_default_and_never_overwrites(tmp_path, recipe):
    kind, path = recipe.config, tmp_path / "visual-explica.toml"
    cli("init", tmp_path, "--recipe", recipe.name)
    assert Workspace.open(tmp_path).config(kind) == kind()
    settings = re.findall(r"^(# )?(\w+\.\w+) =", path.read_text(), re.MULTILINE)
    assert tuple(key for _, key in settings[:12]) == kind.COMMON
    assert sorted(key for _, key in settings) == sorted(f"{name}.{key}" for name, part in kind() for key, _ in part)
    assert set(kind.PINNED) <= {key for comment, key in settings if not comment} <= {*kind.PINNED, *kind.COMMON}

    path.write_text(re.sub(r"^# (\w+\.\w+ = .+)", r"\1", path.read_text(), flags=re.MULTILINE))
    assert Workspace.open(tmp_path).config(kind) == kind()
    assert "already exists" in cli("init", tmp_path, expect=2).err


def test_a_setting_takes_its_own_line_and_can_be_changed_unset_and_set_again(tmp_path):
    name = 'A "name" with \\1\n[review]'
    for changes in ({"search.depth": 50, "release.name": name}, {"search.depth": 60}, {"search.depth": None}):
        config = Workspace.create(tmp_path, ExplicaConfig, changes).config(ExplicaConfig)
        assert (config.search.depth, config.release.name) == (changes["search.depth"] or 100, name)
        lines = (tmp_path / "visual-explica.toml").read_text().splitlines()
        if changes["search.depth"]:
            assert lines[lines.index(f"search.depth = {config.search.depth}") - 1].startswith("# How far down")
    changes = {"search.depth": 70, "study.tasks": ["direction"], "corpus.paths": [], "judge.model": None}
    config = Workspace.create(tmp_path, ExplicaConfig, changes).config(ExplicaConfig)
    assert (config.search.depth, config.study.tasks) == (70, ("direction",))


def test_the_paper_preset_follows_the_paper(tmp_path):
    cli("init", tmp_path, "--preset", "paper")
    config = Workspace.open(tmp_path).config(ExplicaConfig)
    assert (config.pairs.ids, config.text.query) == ("0-399", "lemmatized")
    assert (config.encoder.model, config.encoder.pretrained) == ("ViT-B-32-quickgelu", "openai")


def test_options_are_saved_beside_the_users_comments(tmp_path):
    (tmp_path / "visual-explica.toml").write_text("\ufeff# Ours\r\n[review]\r\nthreshold = 0.1\r\n", encoding="utf-8")
    changes = parse_assignments(
        ExplicaConfig, ["generation.enabled=false", "pairs.ids=7", "review.threshold=", "release.name=A = B"]
    )
    Workspace.create(tmp_path, ExplicaConfig, changes)
    config = Workspace.open(tmp_path).config(ExplicaConfig)
    assert (config.generation.enabled, config.pairs.ids, config.review.threshold) == (False, "7", None)
    assert config.release.name == "A = B"
    assert "# Ours" in (tmp_path / "visual-explica.toml").read_text()


def test_paths_inside_a_workspace_move_with_it_and_others_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Workspace.create(tmp_path / "old", ExplicaConfig, {"pairs.file": "old/pairs.csv", "corpus.paths": ["photos"]})
    config = Workspace.open(shutil.move(tmp_path / "old", tmp_path / "deeper/new")).config(ExplicaConfig)
    assert config.pairs.file == str(tmp_path / "deeper/new/pairs.csv")
    assert config.corpus.paths == (str(tmp_path / "photos"),)
    assert str(tmp_path) not in json.dumps(public_settings(config))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("generation.enable=false", "Did you mean generation.enabled"),
        ("review.annotators=7", "review.annotators cannot be 7"),
        ("generation.enabled", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_and_nothing_is_saved(tmp_path, assignment, message):
    assert message in cli("build", tmp_path / "ws", "--set", assignment, expect=2).err
    assert not (tmp_path / "ws").exists()


@pytest.mark.parametrize(
    ("text", "message"), [("[review]\nmod = 1", "no setting review.mod"), ("[review", "not valid")]
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "visual-explica.toml").write_text(text)
    with pytest.raises(InputError, match=rf"visual-explica\.toml.*{message}"):
        Workspace.open(tmp_path).config(ExplicaConfig)


def test_a_newer_workspace_is_refused(tmp_path):
    cli("init", tmp_path)
    (tmp_path / "workspace.json").write_text('{"format_version": 3}')
    assert "Upgrade visual-explica" in cli("status", tmp_path, expect=2).err


@pytest.mark.parametrize(("changes", "ids"), [({}, None), ({"pairs.ids": "0-399"}, "0-399")])
def test_the_paper_presets_ids_and_hash_do_not_apply_to_ones_own_pairs(tmp_path, changes, ids):
    table = tmp_path / "pairs.csv"
    table.write_text("pair_id,Sentence_A,Sentence_B,connective\n500,It rained.,The road was wet.,so\n")
    changes = changes | {"pairs.file": str(table)}
    cli("init", tmp_path / "ws", "--preset", "paper")
    checked = Workspace(tmp_path / "ws").config(ExplicaConfig, changes)
    saved = Workspace.create(tmp_path / "ws", ExplicaConfig, changes).config(ExplicaConfig)
    assert checked == saved
    assert (saved.pairs.ids, saved.pairs.sha256) == (ids, None)


def test_the_paper_presets_ids_hold_for_a_copy_of_its_table_and_go_with_that(tmp_path, monkeypatch):
    copy = tmp_path / "explica.csv"
    copy.write_text("the paper's table")
    monkeypatch.setitem(PRESETS["paper"], "pairs.sha256", file_sha256(copy))
    cli("init", tmp_path / "ws", "--preset", "paper")
    for table, ids in ((copy, "0-399"), (tmp_path / "own.csv", None)):
        workspace = Workspace.create(tmp_path / "ws", ExplicaConfig, {"pairs.file": str(table)})
        assert workspace.config(ExplicaConfig).pairs.ids == ids
