"""Through Inspect: scripted answerers behind an OpenAI-compatible server, and a real local model."""

import base64
import io
import json
import re
import subprocess
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from aiohttp import web
from PIL import Image

from benchmarks.mock_web import mock_web
from tests.support.commands import PROGRAMS, cli
from tests.support.pictures import photo
from visual_explica.evaluation.items import side_by_side
from visual_explica.evaluation.local_model import LocalModel

SMOL = "HuggingFaceTB/SmolVLM-256M-Instruct"


class Answerers:
    """They see what a model would see. The oracle recognises an item by its pictures or its sentences."""

    def __init__(self, release):
        self.items, self.asked, self.broken = {}, Counter(), 0
        for row in pd.read_parquet(release / "data/shortcut").itertuples():
            pictures = (row.image_a["bytes"], row.image_b["bytes"])
            self.items |= {pictures: row, (side_by_side(*pictures),): row, row.sentence_a: row}

    async def serve(self, request):
        body = await request.json()
        parts = body["messages"][-1]["content"]
        parts = [{"text": parts}] if isinstance(parts, str) else parts
        pictures = tuple(base64.b64decode(p["image_url"]["url"].split(",")[1]) for p in parts if "image_url" in p)
        self.asked[body["model"], body["temperature"]] += 1
        if self.broken:
            self.broken -= 1
            return web.json_response({"error": {"message": "broken"}}, status=403)
        message = {
            "role": "assistant",
            "content": f"Two photos.\nAnswer: {getattr(self, body['model'])(pictures, parts[-1]['text'])}.",
        }
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return web.json_response(
            {"id": "1", "object": "chat.completion", "created": 0, "model": body["model"], "choices": choices}
        )

    def oracle(self, pictures, prompt):
        row = self.items[pictures or re.search("^A: (.*)", prompt, re.MULTILINE)[1]]
        position = ("first", "second") if len(pictures) == 2 else ("left", "right")
        options = prompt.rpartition("words: ")[2].rstrip(".").split(", ")
        return next(
            (each for each in (row.relation, row.connective, position[row.earlier == "b"]) if each in options), "9"
        )

    def left(self, pictures, _prompt):
        return "first" if len(pictures) == 2 else "left"

    def gray(self, pictures, _prompt):
        return "first" if np.ptp(np.asarray(Image.open(io.BytesIO(pictures[1]))), axis=2).any() else "second"


@pytest.fixture
def answerers(release, monkeypatch):
    scripted = Answerers(release)
    with mock_web(scripted.serve) as sites:
        monkeypatch.setenv("LOCAL_BASE_URL", f"{sites.origins[0]}/v1")
        monkeypatch.setenv("LOCAL_API_KEY", "none")
        yield scripted


def evaluate(release, out, model, *tasks, options=()):
    cli(
        "evaluate",
        release,
        "--model",
        model,
        "--out",
        out,
        *(part for task in tasks for part in ("--task", task)),
        *options,
    )
    scores = (json.loads(path.read_text()) for path in out.glob("*/scores/*.json"))
    return {
        each["task"]: each | {n: f["value"] for n, f in each["figures"].items()}
        for each in scores
        if model.rpartition("/")[2] in each["model"]
    }


def test_scripted_answerers_get_the_scores_that_arithmetic_predicts(release, answerers, request, tmp_path):
    oracle = evaluate(release, tmp_path, "openai-api/local/oracle")
    assert {task: scores["accuracy"] for task, scores in oracle.items()} == {
        "relation": 1, "direction": 1, "connective": 1, "captioned": 1, "shortcut": 1, "acceptability": None,
    }  # fmt: skip
    assert (oracle["shortcut"]["grayscale_gap"], oracle["direction"]["iconicity_gap"]) == (0, 0)
    assert [answerers.asked["oracle", temperature] for temperature in (0.25, 0.5, 0.75, 1)] == [6] * 4
    control = evaluate(release, tmp_path, "openai-api/local/oracle", "captioned_text_only")["captioned_text_only"]
    assert control["accuracy"] == 1

    left = evaluate(release, tmp_path, "openai-api/local/left", "direction", "relation")
    assert (left["direction"]["accuracy"], left["direction"]["iconicity_gap"]) == (0.5, 1)
    assert (left["relation"]["accuracy"], left["relation"]["out_of_format"]) == (0, 6)
    gray = evaluate(release, tmp_path, "openai-api/local/gray", "shortcut")["shortcut"]
    gaps = [
        gray[name]
        for name in ("grayscale_gap", "grayscale_gap_iconic", "grayscale_gap_anti_iconic", "color_to_gray_drop")
    ]
    assert gaps == [1, 1, 1, 0]

    page = request.getfixturevalue("browser").new_page()
    page.goto(next(tmp_path.glob("*/report.html")).as_uri())
    assert page.locator("section", has_text="grayscale gap").locator("thead .name").all_inner_texts() == [
        "openai-api/local/gray", "openai-api/local/oracle",
    ]  # fmt: skip
    assert page.locator("polyline").count() == 4


def test_failed_requests_are_not_scored_and_a_second_run_asks_only_those(release, answerers, tmp_path):
    answerers.broken = 2
    first = evaluate(release, tmp_path, "openai-api/local/oracle", "direction")["direction"]
    assert (first["answered"], first["failed"], first["accuracy"]) == (4, 2, 1)
    second = evaluate(release, tmp_path, "openai-api/local/oracle", "direction")["direction"]
    assert (second["answered"], second["failed"], answerers.asked.total()) == (6, 0, 8)
    answerers.broken = 100
    options = ["--model", "openai-api/local/left", "--out", tmp_path]
    assert "Every request" in cli("evaluate", release, *options, expect=1).err


def test_inspect_finds_the_tasks_by_name(release, answerers, tmp_path):
    command = [
        PROGRAMS / "inspect",
        "eval",
        "visual_explica/direction",
        "-T",
        f"release={release}",
        "--display",
        "plain",
    ]
    done = subprocess.run(
        [*command, "--model", "openai-api/local/left"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert re.search(r"accuracy\s+0\.500", done.stdout)


def test_a_local_model_answers_by_likelihood_and_always_in_format(release, tmp_path):
    scores = evaluate(release, tmp_path, f"hf/{SMOL}", "connective", options=["--likelihood", "--limit", 2])[
        "connective"
    ]
    assert (scores["answered"], scores["out_of_format"], scores["failed"]) == (2, 0, 0)


def test_a_local_model_sees_the_picture_and_its_likelihoods_equal_a_plain_pass():
    model, images, prompt = LocalModel(SMOL, "cpu"), [photo("chelsea")], "What animal is this?"
    assert "cat" in model.reply(images, prompt, 0, 8, seed=0).lower()
    scores = model.log_likelihoods(images, prompt, ["cat", "hippopotamus"])
    assert scores["cat"] > scores["hippopotamus"]

    inputs = model._inputs(images, model._chat(images, prompt) + " Answer: hippopotamus")
    count = len(model._processor.tokenizer.encode(" hippopotamus", add_special_tokens=False))
    with torch.inference_mode():
        log_odds = model._model(**inputs).logits[0, -count - 1 : -1].log_softmax(dim=-1)
    assert scores["hippopotamus"] == pytest.approx(
        float(log_odds[range(count), inputs["input_ids"][0, -count:]].sum()), abs=0.01
    )
