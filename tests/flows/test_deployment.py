"""The whole job from nothing, through the Prefect deployment, with every real model and a real Label Studio."""

import os
import re
import subprocess

import datasets
import httpx
import pandas as pd
import webdataset
from playwright.sync_api import expect

from benchmarks.drawings import write_on
from tests.support.commands import PROGRAMS, cli, free_port, serving, settings, status, wait_for
from tests.support.label_studio import values
from tests.support.link import Visitor
from tests.support.models import tiny_generation
from tests.support.pictures import NAMES, photo, write_corpus, write_csv
from tests.support.workspaces import ASTRONAUT, CAT, COFFEE, FLOWER, PAGODA, ROCKET, pair_rows
from visual_explica.core.files import file_sha256
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.settings_file import parse_assignments

DEPLOYMENT = "build-visual-explica/build-visual-explica"


def test_the_deployment_carries_picks_generation_and_an_exclusion_to_a_release(lead, tiny_sdxl, browser, tmp_path):
    dated = write_on(photo("rocket").rotate(180), "12/03/2019")
    pictures = {f"{name}.jpg": photo(name) for name in NAMES} | {
        "dated.jpg": dated,
        "gray.jpg": photo("china").convert("L"),
    }
    corpus = write_corpus(tmp_path / "corpus", pictures)
    inputs = {"pairs__file": write_csv(tmp_path / "pairs.csv", pair_rows()), "corpus__paths": [corpus]}
    workspace = tmp_path / "ws"
    Workspace.create(
        workspace,
        ExplicaConfig,
        parse_assignments(ExplicaConfig, settings(**inputs, **tiny_generation(tiny_sdxl))[1::2]),
    )
    port = free_port()
    api = f"http://127.0.0.1:{port}/api"
    environment = {"PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_LOGGING_LEVEL": "INFO"}

    def offered(sentence, number):
        """Waits for a build that nobody has asked for."""
        wait_for(lambda: lead.task(workspace, sentence)["data"]["offer"]["round"] == number, f"round {number}")
        return lead.task(workspace, sentence)

    log = tmp_path / "serve.log"
    ports = ("--port", port, "--study-port", 0)
    with serving("serve", workspace, *ports, ready="Leave this", log=log, environment=environment) as printed:
        wait_for(lambda: httpx.get(f"{api}/deployments/name/{DEPLOYMENT}").is_success, "the deployment")
        command = [PROGRAMS / "prefect", "deployment", "run", DEPLOYMENT, "--watch"]
        done = subprocess.run(command, env=os.environ | environment | {"PREFECT_API_URL": api}, capture_output=True)
        assert done.returncode == 0, log.read_text()
        best = {ASTRONAUT: "astronaut", ROCKET: "rocket", CAT: "chelsea", PAGODA: "china"}
        for sentence, name in best.items():
            task = lead.task(workspace, sentence)
            assert values(task)[0] == file_sha256(corpus / f"{name}.jpg")
            assert len(values(task)) == len(NAMES) + 1
            if sentence != CAT:
                lead.answer(task, 0)
        for sentence in (COFFEE, FLOWER):
            lead.answer(lead.task(workspace, sentence), "none")
        generated = offered(COFFEE, 2)
        assert len(values(generated)) == 4 + 1
        assert "generated" in generated["data"]["note"]
        lead.answer(generated, 2)
        lead.answer(offered(FLOWER, 2), "none")

        page = browser.new_page()
        page.goto(re.search(r"report is at (\S+)", printed)[1])
        side = page.locator(".side", has_text=CAT)
        side.locator("summary").click()
        side.locator(f"[data-id='{file_sha256(corpus / 'chelsea.jpg')[:12]}']").get_by_text("Use").click()
        expect(page.locator(".headline")).to_have_text("2 of 3 pairs are ready.")
        wait_for(lambda: "Release 1.0.0" in log.read_text(), "the release")
        funnel = httpx.get(f"{api}/artifacts/funnel/latest").json()["data"]

        cli("study", workspace, "--link")
        link = wait_for(lambda: re.search(r"raters' link is (\S+)", log.read_text()), "the link")[1]
        assert Visitor(workspace, link, "scripted").agree().screen["name"] == "question"

    assert "Traceback" not in log.read_text()
    assert "2 ready, 1 excluded" in funnel
    assert status(workspace)["screening"]["rejected"] == {"monochrome": 1, "time_cue": 1}
    release = workspace / "releases/1.0.0"
    cli("verify", release)
    items = datasets.load_dataset(str(release), split="test", cache_dir=tmp_path / "datasets")
    assert sorted(items["pair_id"]) == [0, 0, 1, 1]
    assert len(list(webdataset.WebDataset(str(release / "shards/shortcut-000000.tar"), shardshuffle=False))) == 12
    assert pd.read_parquet(release / "exclusions.parquet").to_dict("records") == [{"pair_id": 2, "reason": "none_fits"}]
    images = pd.read_parquet(release / "images.parquet").set_index("image_id")
    made = images.loc[values(generated)[2]]
    assert (made.origin, made.model, made.selected_by) == ("generated", "tiny-sdxl", "human")
    assert "A person needed a cup of espresso." in made.prompt
    assert sorted(images.origin) == ["generated", "retrieved", "retrieved", "retrieved"]
