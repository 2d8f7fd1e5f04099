import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import datasets
import httpx
import pandas as pd
import pytest
from prefect.settings import PREFECT_API_URL

from tests.support.cards import card_says
from tests.support.commands import PROGRAMS, cli, settings, status
from tests.support.models import tiny_generation
from tests.support.pictures import photo, write_csv
from tests.support.workspaces import FLOWER, SENTENCES, contents, log_answers, open_offers, pair_rows, stored
from visual_explica.workspace.folder import Workspace

HEAVY = {"torch", "spacy", "onnxruntime", "transformers", "diffusers"}


def imported_by(*arguments):
    """Runs the real command. Returns its output and the packages it loaded."""
    command = [sys.executable, "-X", "importtime", "-m", "visual_explica.cli", *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_LOGGING_LEVEL"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return done.stdout, {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}


def test_the_demo_gives_a_marked_draft_and_a_second_run_loads_no_model(tmp_path, prefect_api):
    workspace, release = tmp_path / "demo", tmp_path / "demo/releases/1.0.0"
    assert f"datasets.load_dataset('{release}'" in cli("demo", workspace).out
    assert status(workspace)["pairs"] == {"total": 4, "ready": 3, "pending": 0, "excluded": 1}
    assert (release / "README.md").read_text().split("---\n")[2].lstrip().startswith("> **Draft")
    assert card_says(release, "draft", "model", 6)
    assert card_says(release, "lowest", "cosine", 0.09)
    images = pd.read_parquet(release / "images.parquet").set_index("image_id")
    assert set(images.selected_by) == {"model"}
    items = datasets.load_dataset(str(release), split="test", cache_dir=tmp_path / "datasets")
    assert [images.author[row["image_a_id"]] for row in items if "espresso" in row["sentence_a"]] == ["Rachel Michetti"]
    assert not (workspace / "annotations/decisions.jsonl").exists()

    printed, packages = imported_by("demo", workspace)
    assert "Nothing has changed" in printed
    assert "pyarrow" in packages
    assert not packages & {*HEAVY, "prefect", "label_studio_sdk"}
    assert [path.name for path in (workspace / "releases").iterdir()] == ["1.0.0"]
    assert not imported_by("status", workspace)[1] & {*HEAVY, "prefect", "pyarrow"}

    assert "8 sentences wait to be sent" in cli("build", workspace, "--review", "label-studio").out


def test_without_a_gpu_a_sentence_stays_pending_and_the_ways_on_work(workspace):
    log_answers(workspace, {FLOWER: "none"})
    printed = cli("build", workspace, "--review", "auto", *settings(generation__device="cpu")).out
    assert all(
        way in printed for way in ("no GPU", "generation.allow_cpu=true", "generation.enabled=false", "--partial")
    )
    assert status(workspace)["pairs"] == {"total": 3, "ready": 2, "pending": 1, "excluded": 0}
    assert not (workspace / "releases").exists()
    cli("build", workspace, *settings(generation__enabled=False))
    exclusions = pd.read_parquet(workspace / "releases/1.0.0/exclusions.parquet")
    assert exclusions.to_dict("records") == [{"pair_id": 2, "reason": "generation_disabled"}]


def test_automatic_review_holds_generated_pictures_to_the_threshold_and_skips_sensitive_pairs(workspace, tiny_sdxl):
    write_csv(workspace / "pairs.csv", pair_rows(sensitive={0}))
    log_answers(workspace, {FLOWER: "none"})
    cli("build", workspace, "--review", "auto", *settings(**tiny_generation(tiny_sdxl)))
    assert status(workspace)["exclusions"] == {"no_match": 1, "sensitive": 1}
    cli("build", workspace, *settings(review__threshold=-1))
    images = pd.read_parquet(workspace / "releases" / status(workspace)["release"] / "images.parquet")
    assert list(images[images.origin == "generated"].selected_by) == ["model"]


def test_a_draft_whose_photos_all_score_too_low_names_the_threshold(workspace):
    printed = cli("build", workspace, "--review", "auto", *settings(review__threshold=0.9, generation__enabled=False))
    advised = re.search(r"under 0\.9\b.*--set (review\.threshold=\S+)", printed.out, re.DOTALL)[1]
    assert advised in (workspace / "report.html").read_text()
    best = sorted(ranking["best_too_low"] for ranking in stored(workspace, "rankings").values())
    threshold = float(advised.partition("=")[2])
    assert best[3] - 0.001 < threshold <= best[3]  # Three of the six reach it, and any that the rounding lets in.
    cli("build", workspace, "--set", advised)
    offered = sum("candidates" in ranking for ranking in stored(workspace, "rankings").values())
    assert offered == sum(score >= threshold for score in best)
    assert "review.threshold" not in cli("build", workspace, "--review", "label-studio").out


def test_a_second_writer_is_turned_away(workspace):
    with Workspace.open(workspace).lock():
        assert "Another command is writing" in cli("build", workspace, expect=2).err
        assert status(workspace)["pairs"]["total"] == 3


@pytest.mark.parametrize("place", ["environment", "prefect.toml"])
def test_a_build_is_recorded_where_there_is_a_prefect_server(released, tmp_path, place):
    api = PREFECT_API_URL.value()
    environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    if place == "environment":
        environment["PREFECT_API_URL"] = api
    else:
        (tmp_path / place).write_text(f'[api]\nurl = "{api}"\n')
    subprocess.run([PROGRAMS / "visual-explica", "build", released], cwd=tmp_path, env=environment, check=True)
    runs = httpx.post(f"{api}/flow_runs/filter", json={"sort": "START_TIME_DESC", "limit": 1}).json()
    assert [(run["parameters"]["workspace"], run["state_type"]) for run in runs] == [(str(released), "COMPLETED")]


def test_under_serve_a_second_writer_waits_for_its_turn(released, monkeypatch):
    home = Workspace.open(released)
    with home.served(), ExitStack() as building:
        building.enter_context(home.lock())
        monkeypatch.setattr("visual_explica.workspace.folder.log.info", lambda _: building.close())
        assert "Nothing has changed" in cli("build", released).out


def test_missing_inputs_are_named(tmp_path):
    assert "--pairs FILE" in cli("build", tmp_path / "ws", expect=2).err
    table = write_csv(tmp_path / "pairs.csv", pair_rows())
    assert "--corpus PATH" in cli("build", tmp_path / "ws", "--pairs", table, expect=2).err
    assert "no column of URLs" in cli("build", tmp_path / "ws", "--pairs", table, "--corpus", tmp_path, expect=2).err
    photo("rocket").save(tmp_path / "rocket.jpg")
    assert "no metadata.csv" in cli("build", tmp_path / "ws", "--pairs", table, "--corpus", tmp_path, expect=2).err
    assert "not a workspace" in cli("status", tmp_path, expect=2).err


def test_deleting_the_cache_changes_no_output(workspace, tiny_sdxl):
    """The rejects are of sentences since settled, and the generated pictures could not be made again here."""
    options = settings(**tiny_generation(tiny_sdxl), generation__device="cpu", screening__min_side=420)
    cli("build", workspace, *options, *settings(generation__size=424))
    log_answers(workspace, dict.fromkeys(SENTENCES[:2], 0) | {FLOWER: "none"})
    cli("build", workspace, "--partial")
    cli("build", workspace, "--partial", *settings(generation__allow_cpu=False))
    assert status(workspace)["screening"]["rejected"]
    assert status(workspace)["sentences"]["needs_gpu"] == 0
    before = contents(workspace, but=["cache"])
    shutil.rmtree(workspace / "cache")
    cli("build", workspace, "--partial")
    assert contents(workspace, but=["cache"]) == before


def test_commands_that_only_look_write_nothing(workspace):
    before = contents(workspace, but=["cache"])
    cli("status", workspace)
    cli("search", workspace, FLOWER)
    assert contents(workspace, but=["cache"]) == before


def test_a_remembered_offer_follows_the_corpus_and_the_settings(workspace):
    first = open_offers(workspace)[FLOWER].offered
    table = workspace / "corpus/metadata.csv"
    table.write_text("".join(line for line in table.read_text().splitlines(True) if "flower" not in line))
    cli("build", workspace)
    assert first[0] not in open_offers(workspace)[FLOWER].offered
    cli("build", workspace, *settings(search__candidates=2))
    assert len(open_offers(workspace)[FLOWER].offered) == 2
