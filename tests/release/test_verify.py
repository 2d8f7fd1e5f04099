import json
import shutil
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import visual_explica
from tests.support.commands import cli
from tests.support.pictures import write_csv
from tests.support.workspaces import rehash
from visual_explica.core.errors import InputError
from visual_explica.release import variants

ITEMS = "data/default/test-00000-of-00001.parquet"


@pytest.fixture
def copy(release, tmp_path):
    return shutil.copytree(release, tmp_path / "copy")


def set_column(path, column, value):
    table = pq.read_table(path)
    pq.write_table(table.set_column(table.schema.get_field_index(column), column, pa.array([value] * len(table))), path)


def test_a_damaged_missing_or_foreign_file_is_named(copy):
    cli("verify", copy)
    (copy / ITEMS).write_bytes((copy / ITEMS).read_bytes()[:-1])
    (copy / "ATTRIBUTION.md").unlink()
    (copy / "shards/default-000001.tar").touch()
    named = [line.split(":")[0] for line in cli("verify", copy, expect=1).out.splitlines()]
    assert sorted(named) == ["ATTRIBUTION.md", ITEMS, "shards/default-000001.tar"]


@pytest.mark.parametrize(
    ("file", "column", "value", "message"),
    [
        (ITEMS, "earlier", "a", "contradict its earlier"),
        (ITEMS, "earlier", 1, "wrong type for: earlier"),
        (ITEMS, "socially_challenging", True, "shards/default-000000.tar: differs"),
        ("images.parquet", "license", "", "has no license"),
        ("images.parquet", "source_url", "javascript:x()", "no web address"),
        ("images.parquet", "gray_sha256", "0", "wrong bytes"),
    ],
)
def test_an_inconsistency_is_found_under_correct_hashes(copy, file, column, value, message):
    set_column(copy / file, column, value)
    rehash(copy)
    assert message in cli("verify", copy, expect=1).out


def test_a_gray_made_by_another_formula_is_found(released, monkeypatch):
    shutil.rmtree(released / "releases")
    with monkeypatch.context() as patch:
        patch.setattr(variants, "to_gray", lambda image: image.convert("L", (1 / 3, 1 / 3, 1 / 3, 0)).convert("RGB"))
        cli("build", released)
    assert "not the gray of its color one" in cli("verify", released / "releases/1.0.0", expect=1).out


def test_a_newer_format_and_another_folder_are_refused(copy):
    (copy / "manifest.json").write_text('{"format_version": 2}')
    assert "Upgrade visual-explica" in cli("verify", copy, expect=2).err
    assert "is not a release" in cli("verify", copy / "data", expect=2).err


def edit_manifest(release, **changes):
    manifest = json.loads((release / "manifest.json").read_text())
    changes["files"] = manifest["files"] | changes.get("files", {})
    (release / "manifest.json").write_text(json.dumps(manifest | changes))


def link_out(release):
    (release / "README.md").rename(release.parent / "outside")
    (release / "README.md").symlink_to(release.parent / "outside")


@pytest.mark.parametrize(
    "tamper",
    [
        partial(edit_manifest, version="../beside"),
        partial(edit_manifest, version="1.0.0\n"),
        partial(edit_manifest, inputs_sha256="/../../x"),
        *(partial(edit_manifest, files={name: "0"}) for name in ("data/default/../../../x", "/x", "data/default/*")),
        link_out,
    ],
)
def test_no_command_follows_a_release_out_of_its_folder(copy, release, tmp_path, tamper):
    tamper(copy)
    answers, out = write_csv(tmp_path / "a.csv", [("item_id", "answer"), ("0", "so")]), tmp_path / "out/deeper"
    for command in (
        ["verify", copy],
        ["diff", release, copy],
        ["publish", copy, out],
        ["score", copy, answers, "--task", "connective", "--out", out],
        ["evaluate", copy, "--model", "mockllm/model", "--out", out],
    ):
        assert str(copy) in cli(*command, expect=2).err
    with pytest.raises(InputError):
        visual_explica.load(copy)
    assert not out.parent.exists()


def test_a_snapshot_in_hugging_faces_cache_verifies(release, tmp_path):
    snapshot = shutil.copytree(release, tmp_path / "snapshots/abc")
    (tmp_path / "blobs").mkdir()
    (snapshot / "README.md").rename(tmp_path / "blobs/0")
    (snapshot / "README.md").symlink_to("../../blobs/0")
    cli("verify", snapshot)


def test_a_releases_text_cannot_steer_the_terminal(copy, release):
    set_column(copy / ITEMS, "sentence_a", "\x1b[2Jgone")
    rehash(copy)
    assert "\\x1b[2Jgone" in cli("diff", release, copy).out
