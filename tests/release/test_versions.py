import shutil

import pandas as pd
import pytest
import yaml

from tests.support.cards import card_says
from tests.support.commands import cli, settings, status
from tests.support.pictures import write_csv
from tests.support.workspaces import CAT, COFFEE, SENTENCES, data_hashes, log_answers, pair_rows


def version_after(workspace, *options):
    cli("build", workspace, *options)
    return status(workspace)["release"]


def test_versions_follow_the_content(workspace):
    releases = workspace / "releases"
    log_answers(workspace, {CAT: 0, COFFEE: 0})
    assert version_after(workspace) is None
    assert version_after(workspace, "--partial") == "1.0.0"
    assert list(pd.read_parquet(releases / "1.0.0/exclusions.parquet").reason) == ["pending", "pending"]
    assert card_says(releases / "1.0.0", "partial", 2, 3)

    log_answers(workspace, {sentence: 0 for sentence in SENTENCES if sentence not in (CAT, COFFEE)})
    assert version_after(workspace) == "1.1.0"
    assert version_after(workspace, *settings(review__max_skips=9)) == "1.1.0"
    table = workspace / "corpus/metadata.csv"
    table.write_text(table.read_text().replace("Maker of coffee", "[Another](x) | maker of coffee"))
    assert version_after(workspace) == "1.1.1"
    assert r"\[Another\](x) \| maker" in (releases / "1.1.1/ATTRIBUTION.md").read_text()
    write_csv(workspace / "pairs.csv", [[cell if cell != "so" else "then" for cell in row] for row in pair_rows()])
    assert version_after(workspace) == "2.0.0"
    assert version_after(workspace, "--ids", "0-1") == "3.0.0"

    assert "4 added, 0 removed, 0 changed" in cli("diff", releases / "1.0.0", releases / "1.1.0").out
    assert "(author)" in cli("diff", releases / "1.1.0", releases / "1.1.1").out
    assert "(connective, relation, orders_agree)" in cli("diff", releases / "1.1.1", releases / "2.0.0").out
    assert cli("diff", releases / "2.0.0", releases / "3.0.0").out.count("\nremoved ") == 2
    for release in releases.iterdir():
        cli("verify", release)


def test_the_same_decisions_give_the_same_bytes_in_another_folder(released, release):
    shutil.rmtree(released / "releases")
    shutil.rmtree(released / "images")
    cli("build", released)
    assert data_hashes(released / "releases/1.0.0") == data_hashes(release)


@pytest.mark.parametrize("is_explica", [True, False])
def test_the_card_carries_explicas_terms_only_for_explica(released, is_explica):
    table = released / "pairs.csv"
    if is_explica:
        table.write_text(table.read_text().replace("connective", "human_preferred_connective"))
    name = "Ours: <i>v2</i>\n---\n# x"
    card = (released / "releases" / version_after(released, *settings(release__name=name)) / "README.md").read_text()
    front_matter = next(yaml.safe_load_all(card))
    assert (front_matter["pretty_name"], front_matter["license"]) == (
        name,
        "cc-by-nc-sa-4.0" if is_explica else "unknown",
    )
    assert ("forbid training" in card, "| 388 |" in card) == (is_explica, is_explica)
    assert "# Ours: &lt;i&gt;v2" in card
