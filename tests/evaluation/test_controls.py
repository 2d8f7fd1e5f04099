"""Mock models with a planted fault. They know each made-up picture by its color."""

import base64
import io
import json
import re
from random import Random

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import visual_explica
from tests.support.chat import MODEL, chat, completion  # noqa: F401
from tests.support.commands import cli
from tests.support.pages import assert_readable, opened
from visual_explica.core.errors import InputError
from visual_explica.evaluation.controls import controls_of
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.requests import Wording, list_requests
from visual_explica.evaluation.results.diagnosis import diagnose
from visual_explica.evaluation.results.folder import Results, Run, _with_origin, score_run
from visual_explica.evaluation.scoring import Reply
from visual_explica.recipes.registry import ALL_TASKS

DIRECTION = ALL_TASKS["direction"]


@pytest.fixture(scope="module")
def items(made_up):
    return pd.read_parquet(made_up / "data/default")


@pytest.fixture(scope="module")
def see(items):
    """Returns a function from a request's pictures to the sentence of each photo in them, or None for a blank."""
    colors = {
        row.sentence_a: Image.open(io.BytesIO(row.image_a["bytes"])).getpixel((9, 9)) for row in items.itertuples()
    }
    sentences, known = [*colors, None], np.array([*colors.values(), (255, 255, 255)])

    def see(files):
        pictures = [Image.open(file) for file in files]
        if len(pictures) == 1:
            width, height = pictures[0].size
            seen = [pictures[0].getpixel(centre) for centre in ((256, 256), (width - 256, height - 256))]
        else:
            seen = [picture.getpixel((9, 9)) for picture in pictures]
        return [sentences[np.abs(known - color).sum(axis=1).argmin()] for color in seen] or [None, None]

    return see


def sound(first, second, asks_later):
    if first and second and first.split()[1] == second.split()[1]:
        return first.startswith("End") != asks_later
    return Random(f"{first}{second}").random() < 0.5


def one_eyed(first, _second, asks_later):
    return bool(first and first.startswith("End")) != asks_later


# Each gives whether it chooses the second position.
MODELS = {
    "sound": sound,
    "wordy": lambda *_: False,
    "iconic": lambda _a, _b, asks_later: asks_later,
    "one-eyed": one_eyed,
}


def reply_to(model, prompt, seen):
    positions = next(
        words for words in (("left", "right"), ("top", "bottom"), ("first", "second")) if words[1] in prompt
    )
    return f"Answer: {positions[MODELS[model](*seen, 'later' in prompt)]}"


def test_each_planted_fault_is_named_and_none_for_the_sound_model(made_up, see, tmp_path, browser, compile_tables):
    results = Results(made_up, tmp_path)
    for task in (DIRECTION, *controls_of(DIRECTION).values()):
        requests = list_requests(made_up, task, task_rows(made_up, task), Wording(), direct=False)
        seen = [see(request.pictures) for request in requests]
        for model in MODELS:
            replies = [Reply(r.name, reply_to(model, r.prompt, s)) for r, s in zip(requests, seen, strict=True)]
            results.add(task, Run(task=task.name, model=model, source=model, replies=replies))
    written = visual_explica.results(made_up, out=tmp_path, zero_shot=False)
    assert [fault.partition(". ")[0] for fault in written.faults] == [
        "iconic, on direction: It takes the first picture for the earlier one, whichever it is asked for",
        "one-eyed, on direction: It looks at a single picture, and does not relate the two.",
        'wordy, on direction: It likes the word "left", or that position, whichever event it is asked for',
    ]
    table = pd.read_csv(results.folder / "tables/direction-controls.csv").set_index(["model", "control"])
    assert table.loc["sound"].meaning.tolist() == [
        "It needs the pictures.",
        "It needs both pictures.",
        "It relates the two pictures to each other.",
        *["No difference is shown."] * 3,
    ]
    assert table.difference["sound", "no pictures"] == -0.5
    assert (table["difference low"] < table.difference).all()
    assert (table["difference high"] > table.difference).all()
    figures = {scores.model: scores.figures for scores in written.scores}
    assert [figures[model]["both_orders"].value for model in MODELS] == [1, 0, 0, 1]
    assert [figures[model]["first_position_share"].value for model in MODELS] == [0.5, 1, 1, 0.5]

    assert pd.read_csv(results.folder / "tables/overview.csv").iloc[-2, :2].tolist() == ["chance", 0.5]
    panels = (results.folder / "figures/direction-accuracy.svg").read_text()
    assert [title in panels for title in (">Accuracy<", "strict", "contradictory", "_items")] == [
        True,
        False,
        False,
        False,
    ]
    compile_tables(results.folder)
    page = opened(browser, results.report)
    expect(page.locator("#faults li")).to_have_count(3)
    for link in page.locator("nav a[href^='#']").all():
        expect(page.locator(f"[id='{link.get_attribute('href')[1:]}']")).to_have_count(1)
    assert_readable(page, tmp_path / "report")
    page.get_by_text("Browse its items").click()
    page.locator("[name=words]").fill("pair_id=2")
    expect(page.locator("output")).to_contain_text("2 of 120")
    expect(page.locator("article:visible").first).to_contain_text("Start 2.")
    assert_readable(page, tmp_path / "items")


def test_evaluate_runs_the_controls_once_and_records_the_snapshot(made_up, see, chat, tmp_path):  # noqa: F811
    def answer(body):
        *pictures, text = body["messages"][0]["content"]
        files = [io.BytesIO(base64.b64decode(part["image_url"]["url"].partition(",")[2])) for part in pictures]
        return completion(reply_to("iconic", text["text"], see(files))) | {"model": "m-2026-05-01"}

    chat.answer = answer
    options = {"model": MODEL, "task": "direction", "control": "all", "limit": 12, "out": tmp_path}
    # Without pictures, the questions differ only in the order of their two options.
    assert visual_explica.evaluate(made_up, **options, dry_run=True).requests == 6 * 12 + 2
    written = visual_explica.evaluate(made_up, **options, name="Mock")
    assert (len(chat.requests), len(written.controls)) == (6 * 12 + 2, 6)
    assert "Mock (12 items), on direction: It takes the first picture for the earlier one" in str(written)
    assert written.answers.groupby("task").size().tolist() == [12] * 7
    methods = (written.folder / "methods.txt").read_text()
    assert re.search(r"answered direction \(12 of 120 items\) on 20\d\d-.*reported running m-2026-05-01", methods)
    assert visual_explica.evaluate(made_up, **options, dry_run=True).requests == 0
    with pytest.raises(InputError, match="It is for: direction, shortcut, earlier"):
        visual_explica.evaluate(made_up, model=MODEL, task="relation", control="ask_later", out=tmp_path)
    for name, message in ((f"{MODEL} (12 items)=chance", "would both be called"), ("x=y", "have no model x")):
        assert message in cli("results", made_up, "--out", tmp_path, "--name", name, expect=2).err


@pytest.mark.parametrize("name", [name for name, task in ALL_TASKS.items() if controls_of(task)])
def test_every_control_of_every_task_reads_and_scores_its_own_answers(name, release, dated_release):
    source = dated_release if "answer" in ALL_TASKS[name].table.columns else release
    plain, rows = ALL_TASKS[name], task_rows(source, ALL_TASKS[name])
    asked = set()
    for task in (plain, *controls_of(plain).values()):
        requests = list_requests(source, task, rows, Wording(), direct=False)
        answers = [(each.row, task.read(f"Answer: {task.target(each.row)}", each.options)) for each in requests]
        assert task.measure(answers).accuracy == 1
        assert requests[0].content not in asked
        asked.add(requests[0].content)


@pytest.mark.parametrize(
    ("task", "control", "reply", "answer"),
    [
        ("direction", "ask_later", "The left photo happens earlier. The right photo happens later.", "right"),
        ("direction", "ask_later", "The left event comes first.", None),
        ("direction", "stacked", "The bottom photo happened earlier.", "bottom"),
        ("direction", "stacked", "Answer: left", None),
        ("earlier", "ask_later", "Picture 1 is older than picture 2.", "2"),
    ],
)
def test_a_reworded_question_is_read_in_its_own_words(task, control, reply, answer):
    assert controls_of(ALL_TASKS[task])[control].read(reply, ("1", "2")) == answer


def test_both_orders_and_first_position_for_a_biased_model_and_for_people(made_up, items, tmp_path):
    def score(table):
        table.to_csv(tmp_path / "a.csv", index=False)
        return cli("score", made_up, tmp_path / "a.csv", "--task", "direction", "--json")

    biased = score(items[["item_id"]].assign(answer=items.earlier.where(items.pair_id < 12, "a")))
    [scores] = biased.lines
    assert (scores["figures"]["both_orders"]["value"], scores["figures"]["first_position_share"]["value"]) == (0.2, 0.9)
    assert scores["chance_levels"] == {"both_orders": 0.25, "first_position_share": 0.5}
    assert 'It chose "left" in 108 of 120 answers, where that is right in 60' in biased.err
    assert "by position" not in score(items[["item_id"]].assign(answer=items.earlier)).err

    raters = {"right": items.earlier, "left": "a"}
    [people] = score(pd.concat(items[["item_id"]].assign(answer=raters[name], rater=name) for name in raters)).lines
    assert (people["figures"]["both_orders"]["value"], people["figures"]["first_position_share"]["value"]) == (
        0.5,
        0.75,
    )


def test_a_model_that_copies_the_first_option_listed_is_named(made_up):
    rows = task_rows(made_up, DIRECTION)
    replies = [Reply(row["key"], DIRECTION.ask(row, False).options[0]) for row in rows]
    scored = score_run(DIRECTION, rows, Run(task="direction", model="m", replies=replies))
    [fault] = diagnose(DIRECTION, [scored], {}).faults
    assert "the order in which the options are listed. It chose position 1 in 120 of 120" in fault


def test_scores_are_also_given_on_the_pairs_that_a_model_grounds(made_up, items, tmp_path):
    """It sees, and so orders, the first 20 pairs. Of the others it says the same whatever it is shown."""
    results = Results(made_up, tmp_path)
    for task, blind in ((ALL_TASKS["grounding"], "1"), (DIRECTION, "left")):
        replies = [Reply(row["key"], task.target(row) if row["pair_id"] < 20 else blind) for row in results.rows(task)]
        results.add(task, Run(task=task.name, model="m", source="s", replies=replies))
    written = visual_explica.results(made_up, out=tmp_path, zero_shot=False, by="origin", name={"m": "Short"})
    [figures] = [scores.figures for scores in written.scores if scores.task == "direction"]
    assert (figures["accuracy"].value, figures["accuracy_grounded"].value) == (pytest.approx(2 / 3), 1)
    grounded = pd.read_csv(results.folder / "tables/direction-iconicity-grounded.csv").iloc[0]
    assert grounded[["model", "iconicity gap", "iconicity gap n"]].tolist() == ["Short", 0, 40]
    assert pd.read_csv(results.folder / "tables/by-origin.csv").origin.tolist() == ["photos"]
    assert {json.loads(path.read_text())["model"] for path in results.folder.glob("replies/*")} == {"m"}


def test_a_rows_origin_is_that_of_all_its_pictures_and_spares_a_users_column():
    images = {"g": {"origin": "generated"}, "r": {"origin": "retrieved"}, "s": {"origin": "supplied"}}
    rows = [{"image_a_id": a, "image_b_id": b, "earlier": "a", "origin": "Peru"} for a, b in ("gg", "gr", "rs")]
    found = [(row["origin"], row["picture_origin"]) for row in _with_origin(DIRECTION, rows, images)]
    assert found == [("Peru", "generated"), ("Peru", "mixed"), ("Peru", "photos")]
