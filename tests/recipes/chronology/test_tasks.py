"""The answers here are scripted, and their scores follow by arithmetic."""

import base64
import re

import numpy as np
import pytest
from aiohttp import web
from scipy.stats import kendalltau

from benchmarks.mock_web import mock_web
from tests.support.chronology import images_of, rows_of
from tests.support.commands import cli
from visual_explica.core.files import sha256
from visual_explica.core.resampling import Resampler, SharedPictures
from visual_explica.recipes.registry import ALL_TASKS

OPTIONS = {
    "era": ("Qing", "Ming", "1930s"),
    "earlier": ("1", "2"),
    "event": tuple("1234"),
    "sort": ("2,4,1,3",),
    "year": (),
}


@pytest.mark.parametrize(
    ("task", "text", "answer"),
    [
        ("era", "Answer: the Qing dynasty.", "Qing"), ("era", "1930s", "1930s"), ("era", "Tang", None),
        ("era", "Qing or Ming", None), ("earlier", "Picture 2", "2"), ("earlier", "3", None),
        ("event", "1, 2, 3, 4", None),
        ("event", "Error 404", None), ("event", "Third.", "3"), ("sort", "Answer: [2, 4, 1, 3]", "2,4,1,3"),
        ("sort", "2 > 4 > 1 > 3", "2,4,1,3"), ("sort", "2,4,1", None), ("sort", "1,3,0,2", None),
        ("year", "Answer: 1938.", "1938"), ("year", "30 BC", "-30"), ("year", "-30", "-30"), ("year", "1930s", None),
        ("year", "1938-1940", None),
    ],
)  # fmt: skip
def test_a_reply_is_read_only_if_it_is_one_answer(task, text, answer):
    assert ALL_TASKS[task].read(text, OPTIONS[task]) == answer


@pytest.fixture
def score(dated_release, tmp_path):
    def run(task, reply):
        rows = rows_of(dated_release, task)
        rows.assign(item_id=rows.key, answer=[reply(row) for row in rows.itertuples()])[["item_id", "answer"]].to_csv(
            tmp_path / "a.csv"
        )
        scores = cli("score", dated_release, tmp_path / "a.csv", "--task", task, "--json").lines[0]
        return scores | {name: each["value"] for name, each in scores["figures"].items()}

    return run


def test_a_fixed_position_scores_chance_exactly(score):
    assert score("era", lambda row: row.options[0])["accuracy"] == pytest.approx(1 / 3)
    assert score("earlier", lambda _: "1")["accuracy"] == 0.5
    assert score("event", lambda _: "4")["accuracy"] == 0.25


def test_each_task_has_its_own_figures(score, dated_release):
    era = score("era", lambda _: "18th century")
    assert (era["balanced_accuracy"], era["accuracy_era_18th century"]) == (pytest.approx(1 / 3), 1)
    gray = score(
        "earlier", lambda row: {"earlier_gray": row.answer, "later_gray": 3 - int(row.answer)}.get(row.condition, "?")
    )
    assert (gray["grayscale_gap"], gray["grayscale_gap_years_25_to_99"], gray["accuracy"]) == (1, 1, 0.25)
    assert gray["out_of_format"] == gray["answered"] / 2
    year = score("year", lambda row: int(row.answer) + 4 if row.category == "town" else "long ago")
    assert (year["accuracy"], year["within_five_years"], year["mae"]) == (0, 0.5, 4)
    assert [score("sort", reply)["kendall_tau"] for reply in (lambda row: row.answer[::-1], lambda _: "no")] == [-1, -1]

    def rotated(row):
        return ",".join(map(str, np.roll(np.arange(1, len(row.image_ids) + 1), 1)))

    years, rows = images_of(dated_release).year_from, rows_of(dated_release, "sort").itertuples()
    taus = [kendalltau(np.roll(years[row.image_ids], 1), range(len(row.image_ids))).statistic for row in rows]
    assert score("sort", rotated)["kendall_tau"] == pytest.approx(np.mean(taus))


def test_intervals_hold_the_truth_though_items_share_pictures():
    """Each picture is easy or hard in all its six items."""
    random, covered = np.random.default_rng(0), np.zeros(2)
    for _ in range(200):
        pictures = random.permutation(np.repeat(np.arange(60), 6)).reshape(-1, 2)
        scores, items = random.random(60)[pictures].mean(axis=1), list(range(len(pictures)))
        resamplers = Resampler(items, items), SharedPictures(items, items, pictures.astype(str).tolist())
        found = [each.mean(scores, np.ones(len(items), bool)).figure() for each in resamplers]
        covered += [each.low <= 0.5 <= each.high for each in found]
    assert covered[0] < 150 < 175 < covered[1]


def test_a_model_that_knows_each_pictures_year_scores_100_from_the_pixels_alone(dated_release, tmp_path, monkeypatch):
    images, events = images_of(dated_release), rows_of(dated_release, "event")
    known = {each: row for row in images.itertuples() for each in (row.sha256, row.gray_sha256)}

    async def serve(request):
        *pictures, text = (await request.json())["messages"][-1]["content"]
        shown = [known[sha256(base64.b64decode(each["image_url"]["url"].split(",")[1]))] for each in pictures]
        years, prompt = [each.year_from for each in shown], text["text"]
        assert not re.search("[0-9]{4}|town|fleet", prompt)
        if event := re.search("Event: (.*)", prompt):
            answer = years.index(events.set_index("event").year[event[1]]) + 1
        elif len(shown) == 1:
            answer = shown[0].era if "Which era" in prompt else years[0]
        else:
            answer = ", ".join(map(str, np.argsort(years)[: 1 if len(shown) == 2 else None] + 1))
        choice = {"index": 0, "message": {"role": "assistant", "content": f"Answer: {answer}"}, "finish_reason": "stop"}
        return web.json_response(
            {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}
        )

    with mock_web(serve) as sites:
        monkeypatch.setenv("LOCAL_BASE_URL", f"{sites.origins[0]}/v1")
        monkeypatch.setenv("LOCAL_API_KEY", "none")
        printed = cli("evaluate", dated_release, "--model", "openai-api/local/m", "--limit", 6, "--out", tmp_path).out
    assert "Overall 100.0, by our reading" in printed
    assert "100.0,100.0,100.0,100.0" in next(tmp_path.glob("*/tables/overall.csv")).read_text()
    assert "Overall 100.0" in next(tmp_path.glob("*/report.html")).read_text()
    from inspect_ai.log import read_eval_log

    logs = [read_eval_log(path, header_only=True) for path in tmp_path.glob("*/logs/*/*.eval")]
    assert [log.results.scores[0].metrics["accuracy"].value for log in logs] == [1] * 5
