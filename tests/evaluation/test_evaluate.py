"""Through Inspect: scripted answerers behind an OpenAI-compatible server, and a real local model."""

import asyncio
import base64
import io
import json
import os
import re
import runpy
import shutil
import subprocess
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from aiohttp import web
from PIL import Image

import visual_explica
from benchmarks.mock_web import mock_web
from tests.support.commands import PROGRAMS, cli
from tests.support.pictures import photo
from tests.support.workspaces import FIXTURES
from visual_explica.evaluation.items import side_by_side
from visual_explica.evaluation.local_model import LocalModel

SMOL = "HuggingFaceTB/SmolVLM-256M-Instruct"


class Answerers:
    """They see what a model would see. The oracle recognises an item by its pictures or its sentences."""

    def __init__(self, release):
        self.items, self.asked, self.broken, self.prompts = {}, Counter(), 0, []
        self.finish_reasons, self.error, self.delay, self.at_once = [], (403, "broken"), 0, [0, 0]
        for row in pd.read_parquet(release / "data/shortcut").itertuples():
            pictures = (row.image_a["bytes"], row.image_b["bytes"])
            self.items |= {pictures: row, (side_by_side(*pictures),): row, row.sentence_a: row}

    async def serve(self, request):
        body = await request.json()
        parts = body["messages"][-1]["content"]
        parts = [{"text": parts}] if isinstance(parts, str) else parts
        pictures = tuple(base64.b64decode(p["image_url"]["url"].split(",")[1]) for p in parts if "image_url" in p)
        self.asked[body["model"], body["temperature"]] += 1
        self.prompts.append(parts[-1]["text"])
        self.at_once = [self.at_once[0] + 1, max(self.at_once[0] + 1, self.at_once[1])]
        await asyncio.sleep(self.delay)
        self.at_once[0] -= 1
        if self.broken:
            self.broken -= 1
            return web.json_response({"error": {"message": self.error[1]}}, status=self.error[0])
        message = {
            "role": "assistant",
            "content": f"Two photos.\nAnswer: {getattr(self, body['model'])(pictures, parts[-1]['text'])}.",
        }
        reason = self.finish_reasons.pop() if self.finish_reasons else "stop"
        message |= {} if reason == "stop" else {"content": "The left photo shows"}
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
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


def test_scripted_answerers_get_the_scores_that_arithmetic_predicts(release, answerers, tmp_path):
    oracle = evaluate(release, tmp_path, "openai-api/local/oracle")
    assert {task: scores["accuracy"] for task, scores in oracle.items()} == {
        "relation": 1, "direction": 1, "connective": 1, "captioned": 1, "shortcut": 1,
    }  # fmt: skip
    assert (oracle["shortcut"]["grayscale_gap"], oracle["direction"]["iconicity_gap"]) == (0, 0)
    evaluate(release, tmp_path, "openai-api/local/oracle", "acceptability")  # Nobody has rated these items.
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


def test_failed_requests_are_not_scored_and_a_second_run_asks_only_those(release, answerers, tmp_path):
    answerers.broken = 2
    first = evaluate(release, tmp_path, "openai-api/local/oracle", "direction")["direction"]
    assert (first["answered"], first["failed"], first["accuracy"]) == (4, 2, 1)
    second = evaluate(release, tmp_path, "openai-api/local/oracle", "direction")["direction"]
    assert (second["answered"], second["failed"], answerers.asked.total()) == (6, 0, 8)
    answerers.broken = 100
    options = ["--model", "openai-api/local/left", "--out", tmp_path]
    assert "Every request" in cli("evaluate", release, *options, expect=1).err


LEFT = ("--model", "openai-api/local/left", "--task", "direction")


def test_blocked_and_truncated_replies_are_counted_apart_and_explained(release, answerers, tmp_path):
    answerers.finish_reasons = ["length", "content_filter", "length"]
    printed = cli("evaluate", release, *LEFT, "--out", tmp_path)
    [scores] = (json.loads(path.read_text()) for path in tmp_path.glob("*/scores/*.json"))
    assert [scores[name] for name in ("answered", "out_of_format", "truncated", "blocked", "failed")] == [3, 0, 2, 1, 0]
    assert scores["figures"]["accuracy_with_unanswered"]["value"] == pytest.approx(scores["accuracy"] / 2)
    assert "Incomplete: these figures cover 3 of 6" in printed.out
    assert re.search("Raise --max-tokens.*The left photo shows.*provider's content filter", printed.err, re.DOTALL)


@pytest.mark.parametrize("error", [(401, "no"), (400, "API key not valid")])
def test_failing_credentials_stop_the_run_after_one_request(release, answerers, tmp_path, error):
    answerers.broken, answerers.error = 100, error
    printed = cli("evaluate", release, "--model", "openai-api/local/left", "--out", tmp_path, expect=2)
    assert ("refuses the credentials" in printed.err, answerers.asked.total()) == (True, 1)


def test_requests_have_a_time_limit_and_a_number_at_once(release, answerers, tmp_path):
    answerers.delay = 0.5
    cli("evaluate", release, *LEFT, "--concurrency", 2, "--out", tmp_path / "a")
    assert answerers.at_once[1] == 2
    answerers.delay = 5
    assert (
        "No reply came within 0.2 s"
        in cli("evaluate", release, *LEFT, "--timeout", 0.2, "--out", tmp_path / "b", expect=1).err
    )


def test_a_reply_is_paid_for_once_whatever_the_limit_and_the_release(released, answerers, tmp_path):
    first, options = released / "releases/1.0.0", (*LEFT, "--out", tmp_path / "out")
    dry = cli("evaluate", first, *options, "--dry-run").out
    assert re.search("In all 6 requests, of roughly 4,[0-9]{3} tokens.*Which of the two events", dry, re.DOTALL)
    assert (answerers.asked.total(), (tmp_path / "out").exists()) == (0, False)
    cli("evaluate", first, *options, "--limit", 2)
    assert "4 requests, and 2 replies stored" in cli("evaluate", first, *options, "--dry-run").out
    cli("evaluate", first, *options)
    cli("build", released, "--set", "release.creator=Our lab")
    assert "direction: 6 answered" in cli("evaluate", released / "releases/1.0.1", *options).out
    assert answerers.asked.total() == 6
    assert "2 items" not in next(tmp_path.glob("out/1.0.0-*/report.html")).read_text()
    cli("evaluate", first, *options, "--max-tokens", 50, "--limit", 2)
    assert answerers.asked.total() == 8


def test_a_name_at_another_server_is_asked_again(release, answerers, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    setattr(answerers, "gpt-4o", answerers.left)  # Inspect would ask an unknown name through another API.
    for path in ("/one", "/two", "/two"):
        monkeypatch.setenv("OPENAI_BASE_URL", os.environ["LOCAL_BASE_URL"] + path)
        cli("evaluate", release, "--model", "openai/gpt-4o", "--task", "direction", "--limit", 2, "--out", tmp_path)
    assert answerers.asked.total() == 4


def test_wordings_are_sent_recorded_and_compared(release, answerers, tmp_path):
    (own := tmp_path / "terse.txt").write_text('Earlier? {"answer": ...} One of: {options}\r\n', encoding="utf-8-sig")
    cli("evaluate", release, *LEFT, "--prompt", own, "--prompt", "default", "--out", tmp_path)
    assert re.fullmatch(r'Earlier\? \{"answer": ...\} One of: (left, right|right, left)', answerers.prompts[0])
    assert pd.read_csv(next(tmp_path.glob("*/answers.csv"))).prompt.str[:6].value_counts().to_dict() == {
        "terse-": 6,
        "defaul": 6,
    }
    assert pd.read_csv(next(tmp_path.glob("*/tables/direction-wordings.csv")))[
        ["wordings", "spread"]
    ].values.tolist() == [[2, 0]]
    own.write_text("Is it {earlier}?")
    assert (
        "fills in only {question}" in cli("evaluate", release, *LEFT, "--prompt", own, "--out", tmp_path, expect=2).err
    )


def test_results_that_were_stored_as_scores_and_logs_open_and_are_not_paid_for_again(answerers, tmp_path):
    """The log is made as format 1 made it, since its folder's name holds the server's address."""
    import inspect_ai

    from visual_explica.core.files import digest
    from visual_explica.evaluation.inspect_tasks import register
    from visual_explica.recipes.registry import ALL_TASKS

    old, out = (
        FIXTURES / "format-1/releases/1.0.0",
        shutil.copytree(FIXTURES / "evaluations-format-1", tmp_path / "out"),
    )
    cli("results", old, "--out", out, "--no-zero-shot")
    [folder] = out.glob("1.0.0-*")
    [stored, _chance, _majority] = pd.read_csv(folder / "tables/overview.csv").values.tolist()
    assert (stored[:2], np.isnan(stored[2])) == (["openai-api/local/m", 0], True)
    name = digest(LEFT[1], None, False, None, None, os.environ["LOCAL_BASE_URL"])[:12]
    task = register(ALL_TASKS["direction"])(str(old), None, False)
    inspect_ai.eval(
        task, model=LEFT[1], log_dir=str(folder / f"logs/direction-{name}"), log_images=False, display="none"
    )
    assert "direction: 4 answered" in cli("evaluate", old, *LEFT, "--out", out).out
    assert answerers.asked.total() == 4


def test_an_export_for_lmms_eval_asks_the_same_and_scores_the_same(release, answerers, tmp_path):
    cli("export", release, tmp_path / "tasks", "--format", "lmms-eval")
    hooks = runpy.run_path(str(tmp_path / "tasks/hooks.py"))
    documents = [json.loads(line) for line in (tmp_path / "tasks/direction.jsonl").read_text().splitlines()]
    ours = evaluate(release, tmp_path, "openai-api/local/left", "direction")["direction"]
    assert sorted(map(hooks["prompt"], documents)) == sorted(answerers.prompts)
    assert [each.size for each in hooks["pictures"](documents[0])] == [(1040, 512)]
    scored = [hooks["score"](each, ["<think>right</think> The answer is left."]) for each in documents]
    assert [hooks["mean"]([each[name] for each in scored]) for name in ("accuracy", "accuracy_strict")] == [
        ours["accuracy"],
        0,
    ]
    assert yaml.safe_load((tmp_path / "tasks/group.yaml").read_text())["task"] == [
        f"visual_explica_{name}" for name in ("relation", "direction", "connective", "captioned", "shortcut")
    ]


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
    scores = evaluate(
        release, tmp_path, f"hf/{SMOL}", "connective", options=["--likelihood", "--limit", 2, "--no-image-splitting"]
    )["connective"]
    assert (scores["answered"], scores["out_of_format"], scores["failed"]) == (2, 0, 0)


@pytest.mark.slow
def test_a_local_model_sees_the_picture_and_its_likelihoods_equal_a_plain_pass():
    model, images, prompt = LocalModel(SMOL, "cpu", image_splitting=False), [photo("chelsea")], "What animal is this?"
    assert "cat" in model.reply(images, prompt, 0, 8, seed=0)[0].lower()
    assert [model.reply(images, prompt, 0, most, seed=0)[1] for most in (1, 60)] == [True, False]
    scores = model.log_likelihoods(images, prompt, ["cat", "hippopotamus"])
    assert scores["cat"] > scores["hippopotamus"]

    inputs = model._inputs(images, model._chat(images, prompt) + " Answer: hippopotamus")
    count = len(model._processor.tokenizer.encode(" hippopotamus", add_special_tokens=False))
    with torch.inference_mode():
        log_odds = model._model(**inputs).logits[0, -count - 1 : -1].log_softmax(dim=-1)
    assert scores["hippopotamus"] == pytest.approx(
        float(log_odds[range(count), inputs["input_ids"][0, -count:]].sum()), abs=0.01
    )


def test_a_local_model_splits_pictures_as_its_processor_does_and_a_run_without_is_marked(
    release, tmp_path, monkeypatch
):
    tiles = []

    def count_tiles(model, images, prompt, options):
        tiles.append(model._inputs(images, model._chat(images, prompt))["pixel_values"].shape[1])
        return dict.fromkeys(options, 0.0)

    monkeypatch.setattr(LocalModel, "log_likelihoods", count_tiles)
    options = {"model": f"hf/{SMOL}", "task": "direction", "likelihood": True, "limit": 1, "out": tmp_path}
    for splitting in (None, True, False):
        results = visual_explica.evaluate(release, image_splitting=splitting, name="Smol", **options)
    assert tiles == [9, 1]  # Asking for what the processor does anyway reuses the reply.
    names = pd.read_csv(results.folder / "tables/overview.csv").model.str.removesuffix(" [incomplete]")
    assert list(names[:2]) == ["Smol (likelihood, 1 items)", "Smol (likelihood, no image splitting, 1 items)"]
