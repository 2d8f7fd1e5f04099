import shlex
from datetime import UTC, datetime

import pandas as pd

from tests.support.commands import cli, status
from tests.support.pictures import photo, write_csv
from tests.support.workspaces import (
    CAT,
    COFFEE,
    FLOWER,
    SENTENCES,
    answer,
    log_answers,
    open_offers,
    pair_rows,
    versions,
)
from visual_explica.core.files import file_sha256
from visual_explica.recipes.explica.picking.decisions import PickLog, Ruling
from visual_explica.release import writer
from visual_explica.workspace.folder import Workspace


def test_status_gives_the_command_that_settles_a_case(workspace):
    write_csv(workspace / "pairs.csv", pair_rows(sensitive={2}))
    log_answers(workspace, {FLOWER: "none"})
    cli("build", workspace)
    approve, exclude = (
        shlex.split(line)[1:]
        for line in cli("status", workspace).out.splitlines()
        if "dahlia" in line and "visual-explica" in line
    )
    cli(*approve)
    assert "decisions that these counts lack" in cli("status", workspace).out
    assert "generation.enabled=false" in cli("build", workspace).out
    cli(*exclude)
    cli("build", workspace)
    assert status(workspace)["exclusions"] == {"excluded_by_lead": 1}


def test_a_ban_lists_the_releases_and_the_lead_supplies_another_picture(released, tmp_path):
    banned = file_sha256(released / "corpus/chelsea-0.jpg")
    cli("settle", released, CAT, "--image", banned[:8])
    cli("build", released)
    holding = status(released)["release"]
    assert f"releases/{holding}" in cli("ban", released, banned[:12]).out
    assert not (released / f"images/previews/{banned}.jpg").exists()
    cli("build", released)
    assert status(released)["needs_lead"][0]["reason"] == "picture_unusable"
    assert "is banned" in cli("settle", released, CAT, "--image", banned, expect=2).err

    own = tmp_path / "own.png"
    photo("chelsea").convert("L").save(own)
    assert "monochrome" in cli("supply", released, CAT, own, "--license", "cc0", expect=2).err
    photo("chelsea").rotate(180).save(own)
    assert "not allowed" in cli("supply", released, CAT, own, "--license", "CC BY-ND 4.0", expect=2).err
    cli("supply", released, CAT, own, "--license", "CC BY 4.0", "--author", "The lab <lab@example.org>")
    cli("build", released)
    images = pd.read_parquet(released / "releases" / status(released)["release"] / "images.parquet").set_index(
        "image_id"
    )
    assert banned not in images.index
    supplied = images.loc[file_sha256(own)]
    assert (supplied.origin, supplied.license, supplied.author) == ("supplied", "by", "The lab <[address removed]>")


def test_reopening_offers_a_settled_sentence_again(released):
    assert open_offers(released) == {}
    cli("reopen", released, f"  {CAT} ")
    assert {sentence: offer.round for sentence, offer in open_offers(released).items()} == {CAT: 2}


def test_a_picture_whose_license_turns_out_restricted_returns_its_sentence(released):
    table = released / "corpus/metadata.csv"
    rows = [line.replace("CC BY 4.0", "by-nd") if "coffee" in line else line for line in table.read_text().splitlines()]
    table.write_text("\n".join(rows))
    assert list(open_offers(released)) == [COFFEE]


def test_mistyped_commands_log_nothing(workspace):
    assert f"Did you mean {CAT!r}" in cli("reopen", workspace, CAT[:-3], expect=2).err
    assert "No pictures" in cli("settle", workspace, CAT, "--image", "0" * 12, expect=2).err
    assert "either" in cli("settle", workspace, CAT, expect=2).err
    assert not (workspace / "annotations/decisions.jsonl").exists()
    picture = open_offers(workspace)[CAT].offered[0]
    cli("settle", workspace, CAT, "--image", picture)
    assert "Reopen that one" in cli("settle", workspace, SENTENCES[0], "--image", picture, expect=2).err


def test_in_a_draft_reopening_brings_another_picture_and_any_id_from_a_search_settles(workspace):
    def pictures():
        cli("build", workspace, "--review", "auto")
        rows = pd.read_parquet(workspace / "releases" / status(workspace)["release"] / "data/default")
        return dict(zip(rows.sentence_a, rows.image_a_id, strict=True))

    first = pictures()
    cli("reopen", workspace, CAT)
    second = pictures()
    assert second[CAT] not in first.values()
    assert second == first | {CAT: second[CAT]} == pictures()

    photo("flower").rotate(90, expand=True).convert("L").save(workspace / "corpus/flower-3.jpg")
    cli("index", workspace)
    hits = cli("search", workspace, "a gray flower", "-k", 30).lines
    [found] = [hit["image_id"] for hit in hits if hit["source"].endswith("flower-3.jpg")]
    with Workspace.open(workspace).lock():
        assert "next to no color" in cli("settle", workspace, CAT, "--image", found[:9]).err
    assert pictures() == first | {CAT: found}


def test_giving_a_sentence_a_reported_picture_does_not_dismiss_the_report(workspace):
    offer = open_offers(workspace)[CAT]
    report = answer(offer, "skip", reported=offer.offered[:1], reported_as="private")
    cli("settle", workspace, CAT, "--image", offer.offered[0])
    PickLog(Workspace(workspace).decisions).append([report])  # It was made before, and is pulled after.
    cli("build", workspace)
    assert [(case["sentence"], case["reason"]) for case in status(workspace)["needs_lead"]] == [(CAT, "reported")]
    assert "has been reported" in cli("settle", workspace, COFFEE, "--image", offer.offered[0], expect=2).err


def test_a_picture_banned_while_its_release_is_written_is_not_released(workspace, monkeypatch):
    picks, write_attribution = log_answers(workspace, dict.fromkeys(SENTENCES, 0)), writer.write_attribution

    def ban_meanwhile(images):
        ban = Ruling(kind="ban", image_id=picks[CAT], at=datetime.now(UTC))
        PickLog(Workspace(workspace).decisions).append([ban])
        return write_attribution(images)

    monkeypatch.setattr(writer, "write_attribution", ban_meanwhile)
    assert "decisions that these counts lack" in cli("build", workspace).out
    assert versions(workspace) == []


def test_settling_with_another_sentences_pick_says_who_loses_it(workspace):
    picks = log_answers(workspace, {CAT: 0, COFFEE: 0})
    assert cli("settle", workspace, CAT, "--image", picks[CAT]).out.count("loses its picture") == 0
    printed = cli("settle", workspace, FLOWER, "--image", picks[COFFEE]).out
    assert f"“{COFFEE}” loses its picture to “{FLOWER}”" in printed
    assert "Pair 1 stops being ready" in printed


def test_a_release_whose_credits_lack_authors_says_so(released):
    table = pd.read_csv(released / "corpus/metadata.csv")
    assert "no author" not in cli("build", released).out
    table.assign(license="CC BY 4.0", author="").to_csv(released / "corpus/metadata.csv", index=False)
    assert "6 released pictures have a license that asks for credit, and no author" in cli("build", released).out
