"""A passing fault never makes a smaller release."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.support.commands import FROM_LOOPBACK, cli, settings, status
from tests.support.web import photo_site, site_photos, url_table
from tests.support.workspaces import change_store, versions
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.recipes.workspaces import open_build

DRAFT = ["--review", "auto", *settings(generation__enabled=False)]


@pytest.mark.parametrize("has_own_table", [False, True])
def test_a_folder_that_is_away_holds_its_pairs_until_it_is_back_or_given_up(workspace, tmp_path, has_own_table):
    corpus, drive = workspace / "corpus", workspace / "corpus/drive"
    rows = pd.read_csv(corpus / "metadata.csv")
    moved = rows.file_name.str.startswith("coffee")
    drive.mkdir()
    for name in rows.file_name[moved]:
        (corpus / name).rename(drive / name)
    if has_own_table:
        rows[moved].to_csv(drive / "metadata.csv", index=False)
        rows = rows[~moved]
        change_store(workspace, "DELETE FROM folder_pictures")
        shutil.rmtree(workspace / "index")
    else:
        rows.loc[moved, "file_name"] = "drive/" + rows.file_name[moved]
    rows.to_csv(corpus / "metadata.csv", index=False)
    cli("build", workspace, *DRAFT)

    drive.rename(tmp_path / "unmounted")
    for _ in range(2):
        printed = cli("build", workspace).out
        assert "4 of the indexed pictures cannot be had, because their files are missing" in printed
        assert status(workspace)["pairs"] == {"total": 3, "ready": 2, "pending": 1, "excluded": 0}
    if has_own_table:
        shutil.rmtree(workspace / "index")
        assert "this index lacks them" in cli("build", workspace, expect=2).err
    (tmp_path / "unmounted").rename(drive)
    assert "Nothing has changed" in cli("build", workspace).out
    assert versions(workspace) == ["1.0.0"]

    shutil.rmtree(drive)
    cli("build", workspace, "--give-up")
    assert "Nothing has changed" in cli("build", workspace).out
    assert (versions(workspace), status(workspace)["pairs"]["excluded"]) == (["1.0.0", "2.0.0"], 1)


def test_peoples_picks_outlast_a_renamed_folder_and_no_version_appears(released):
    (released / "corpus/elsewhere").mkdir()
    for path in released.glob("corpus/*.jpg"):
        path.rename(released / "corpus/elsewhere" / path.name)
    assert "--give-up" in cli("build", released).out
    assert (versions(released), status(released)["pairs"]["ready"]) == (["1.0.0"], 3)


@pytest.mark.parametrize("gives_up", [False, True])
def test_hosts_that_keep_failing_keep_their_pairs_pending(workspace, tmp_path, gives_up):
    shutil.rmtree(workspace / "images")
    with photo_site(files := site_photos()) as sites:
        table, working = url_table(tmp_path / "t.csv", sites.origins[0], list(files)), dict(files)
        cli("index", workspace, "--corpus", table, *FROM_LOOPBACK)
        files.update({path: 500 for path in files if "coffee" in path})
        cli("build", workspace, *DRAFT, expect=1)
        for _ in range(2):
            assert "their hosts fail (server_error)" in cli("build", workspace).out
            assert (versions(workspace), status(workspace)["pairs"]["pending"]) == ([], 1)
        files.update({} if gives_up else working)
        cli("build", workspace, *["--give-up"] * gives_up)
        assert (versions(workspace), status(workspace)["pairs"]["ready"]) == (["1.0.0"], 3 - gives_up)


def test_a_file_that_goes_during_a_build_is_waited_for(workspace):
    shutil.rmtree(workspace / "images")
    with open_build(workspace) as build:
        image_id, listing = next(iter(build.catalog.usable.items()))
        Path(listing.location).unlink()
        with pytest.raises(UnusableImageError):
            build.pictures.read(image_id)
        assert build.pictures.all_out_of_reach() == [image_id]


def test_a_withdrawn_license_reaches_a_picked_picture_that_no_index_holds(released):
    shutil.rmtree(released / "index")
    rows = pd.read_csv(released / "corpus/metadata.csv")
    rows.loc[rows.file_name.str.startswith("chelsea"), "license"] = "All rights reserved"
    rows.to_csv(released / "corpus/metadata.csv", index=False)
    cli("build", released)
    assert (versions(released), status(released)["pairs"]["pending"]) == (["1.0.0"], 1)
