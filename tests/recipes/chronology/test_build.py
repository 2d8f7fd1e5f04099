import json
import shutil

import pandas as pd

from tests.support.cards import card_says
from tests.support.chronology import edit_metadata, images_of
from tests.support.commands import cli, settings, status
from tests.support.pages import opened
from tests.support.web import photo_site
from tests.support.workspaces import data_hashes, versions
from visual_explica.core.files import file_sha256
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.recipes.registry import recipe_named
from visual_explica.workspace.folder import Workspace

TASKS = ["era", "sort", "earlier", "year", "event"]


def test_the_demo_gives_a_draft_of_every_task_and_depends_on_no_cache(dated):
    found, release = status(dated), dated / "releases/1.0.0"
    assert (list(found["items"]), found["pictures"]["kept"]) == (TASKS, 34)
    assert (
        json.loads((release / "manifest.json").read_text()).items() >= {"recipe": "chronology", "draft": True}.items()
    )
    assert card_says(release, "draft", "no person")
    assert "Nothing has changed" in cli("build", dated).out
    before = data_hashes(release)
    for folder in ("releases", "cache", "images"):
        shutil.rmtree(dated / folder)
    cli("build", dated)
    assert data_hashes(release) == before


def test_added_pictures_only_add_items_and_a_missing_drive_removes_none(dated, tmp_path):
    shutil.rmtree(dated / "releases")
    shutil.copy(metadata := dated / "sample/pictures/metadata.csv", tmp_path / "all.csv")
    edit_metadata(dated, lambda rows: rows.iloc[:26])
    cli("build", dated)
    shutil.copy(tmp_path / "all.csv", metadata)
    cli("build", dated)
    headline, *lines = cli("diff", dated / "releases/1.0.0", dated / "releases/1.1.0").out.splitlines()
    added = [line for line in lines if line.startswith("added")]
    assert f"Items: {len({line.split()[1] for line in added})} added, 0 removed, 0 changed" in headline
    assert any("(earlier, " in line for line in added)
    (dated / "sample/pictures/town-0.jpg").unlink()
    assert "Some were in" in cli("build", dated).out
    assert versions(dated) == ["1.0.0", "1.1.0"]


def test_the_lead_dates_excludes_bans_and_reopens_pictures(dated):
    ids = [file_sha256(dated / f"sample/pictures/town-{number}.jpg") for number in range(3)]
    edit_metadata(dated, lambda rows: rows.assign(year_from={"town-0.jpg": "1990"}, year_to={"town-0.jpg": "1995"}))
    assert f"{ids[0][:12]} --date=DATE" in cli("build", dated).out
    assert "'soon' is refused" in cli("settle", dated, ids[0][:12], "--date", "soon", expect=2).err
    cli("settle", dated, ids[0][:12], "--date", "1711")
    cli("settle", dated, ids[1][:12], "--exclude")
    assert "releases/1.0.0" in cli("ban", dated, ids[2][:12]).out
    cli("build", dated)
    images = images_of(dated / "releases" / versions(dated)[-1])
    assert images.loc[ids[0], ["year_from", "checked_by"]].tolist() == [1711, "human"]
    assert (status(dated)["exclusions"], images.index.isin(ids[1:]).any()) == (
        {"banned": 1, "excluded_by_lead": 1},
        False,
    )
    cli("reopen", dated, ids[1][:12])
    assert "banned" in cli("reopen", dated, ids[2][:12], expect=2).err
    cli("build", dated)
    assert status(dated)["exclusions"] == {"banned": 1}


def test_a_task_that_the_pictures_cannot_support_is_left_out_with_advice(dated):
    printed = cli("build", dated, *settings(items__min_gap=200, events__file="")).out
    assert "There is no sort task" in printed
    assert "--events FILE" in printed
    release = dated / "releases/2.0.0"
    cli("verify", release)
    assert sorted(path.name for path in (release / "data").iterdir()) == ["earlier", "era", "year"]
    assert (
        "no items for the task sort" in cli("evaluate", release, "--model", "none/none", "--task", "sort", expect=2).err
    )


CLEVELAND = (
    "url",
    "image_web",
    "share_license_status",
    "creation_date",
    "creation_date_earliest",
    "creation_date_latest",
    "type",
)
MET = (
    "Link Resource",
    "primaryImageSmall",
    "Is Public Domain",
    "Object Date",
    "Object Begin Date",
    "Object End Date",
    "Classification",
)


def test_museums_url_tables_work_under_their_own_column_names(dated, tmp_path):
    files = {f"/{n}.jpg": (dated / f"sample/pictures/town-{n}.jpg").read_bytes() for n in range(6)}
    with photo_site(files) as sites:
        for name, columns, rights, start in (
            ("cma", CLEVELAND, ("CC0", "Copyrighted"), 0),
            ("met", MET, (True, False), 3),
        ):
            rows = [
                (f"https://{name}.example/{n}", f"{sites.origins[0]}/{n}.jpg", rights[n % 3 == 2],
                 f"c. 1{n + 3}50", 1345 + 100 * n, 1355 + 100 * n, "Print")
                for n in range(start, start + 3)
            ]  # fmt: skip
            pd.DataFrame(rows, columns=columns).to_csv(tmp_path / f"{name}.csv", index=False)
        cli(
            "build",
            dated,
            "--corpus",
            tmp_path / "cma.csv",
            "--corpus",
            tmp_path / "met.csv",
            *settings(download__allow_private=True),
        )
    assert status(dated)["corpus"]["dropped"] == {"unknown_license": 2}
    assert "/5.jpg is left out (unknown_license)" in (dated / "report.html").read_text()
    images = images_of(dated / "releases/2.0.0").sort_values("year_from")
    assert images.year_from.tolist() == [1345, 1445, 1645, 1745]
    assert images.webpage_url.tolist()[1:3] == ["https://cma.example/1", "https://met.example/3"]
    assert (set(images.license), set(images.category)) == ({"cc0"}, {"Print"})
    assert "Nothing has changed" in cli("build", dated).out


def test_a_workspace_keeps_its_recipe_once_it_is_used(dated, tmp_path):
    assert "of the chronology recipe" in cli("build", dated, "--recipe", "explica", expect=2).err
    assert "--pairs" in cli("build", dated, "--pairs", "pairs.csv", expect=2).err
    assert "has no `approve`" in cli("approve", dated, "A sentence.", expect=2).err
    cli("init", fresh := tmp_path / "fresh")
    assert "--recipe chronology" in cli("build", fresh, "--events", "events.csv", expect=2).err
    edit_metadata(dated, lambda rows: rows.rename(columns={"date": "uploaded"}))
    options = ["--recipe", "chronology", "--corpus", dated / "sample/pictures"]
    assert "none of the columns date" in cli("build", fresh, *options, expect=2).err
    Workspace.create(fresh, ChronologyConfig, {}, replace_recipe=True)
    assert Workspace(fresh).config(recipe_named(Workspace(fresh).recipe).config) == ChronologyConfig()


def test_a_doubtful_picture_can_be_excluded_and_each_ruling_undone(dated, browser):
    image_id = file_sha256(dated / "sample/pictures/town-0.jpg")[:12]
    edit_metadata(dated, lambda rows: rows.assign(year_from={"town-0.jpg": "1990"}, year_to={"town-0.jpg": "1995"}))

    def exclusions_after(*command):
        if command:
            cli(command[0], dated, image_id, *command[1:])
        cli("build", dated)
        return status(dated)["exclusions"]

    def buttons():
        return opened(browser, dated / "report.html").locator(f"[data-id='{image_id}'] button").all_inner_texts()

    assert exclusions_after() == {"doubtful_date": 1}
    assert "Exclude" in buttons()
    cli("settle", dated, image_id, "--date", "1711")
    assert exclusions_after("settle", "--exclude") == {"excluded_by_lead": 1}
    assert "Undo" in buttons()
    assert exclusions_after("undo") == {}
    assert exclusions_after("undo") == {"doubtful_date": 1}
    assert "no ruling" in cli("undo", dated, image_id, expect=2).err


def test_diff_does_not_call_a_corrected_date_a_credit(dated):
    image_id = file_sha256(dated / "sample/pictures/town-0.jpg")[:12]
    cli("settle", dated, image_id, "--date", "1711")
    cli("build", dated)
    lines = cli("diff", *(dated / "releases" / version for version in versions(dated))).out.splitlines()
    assert "Credits: 0 changed" in lines[0]
    assert [line.split()[0] for line in lines if image_id in line and "year_from" in line] == ["picture"]
