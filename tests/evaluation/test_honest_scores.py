"""What a score says when replies fail, cannot be read, or are all the same. Every reply is scripted."""

import json
import runpy
import subprocess

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.chat import MODEL, completion
from tests.support.commands import PROGRAMS, cli
from tests.support.made_up import write_made_up
from visual_explica.evaluation.controls import controls_of
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.results.diagnosis import diagnose
from visual_explica.evaluation.results.folder import Run, score_run
from visual_explica.evaluation.scoring import Reply
from visual_explica.evaluation.tasks import Control
from visual_explica.recipes.registry import ALL_TASKS


def scripted(release, task, reply):
    """`reply` takes a row's number and its right answer."""
    rows = task_rows(release, task)
    replies = [Reply(row["key"], reply(number, task.target(row))) for number, row in enumerate(rows)]
    return score_run(task, rows, Run(task=task.name, model="m", replies=replies))


def test_a_control_whose_replies_cannot_be_read_is_no_finding(made_up):
    task = ALL_TASKS["direction"]
    plain = scripted(made_up, task, lambda _, right: right)

    def diagnosis(reply):
        stacked = scripted(made_up, controls_of(task)[Control.STACKED], reply)
        return diagnose(task, [plain], {Control.STACKED: [stacked]})

    unread = diagnosis(lambda number, right: right if number % 2 else "Hmm.")
    assert (unread.faults, "60 of its 120 replies with the control could not be read" in unread.lines()[0]) == (
        [],
        True,
    )
    few_unread = diagnosis(lambda number, right: right if number % 11 else "Hmm.")
    assert (few_unread.faults, few_unread.results[0].difference.value) == ([], 0)
    wrong = diagnosis(lambda number, right: right if number % 2 else {"top": "bottom", "bottom": "top"}[right])
    assert "The layout matters" in wrong.faults[0]


@pytest.mark.parametrize(
    ("task", "answer", "fault"),
    [("connective", "so", "one answer"), ("relation", "causal", "one answer"), ("direction", "left", "by position")],
)
def test_a_model_that_always_says_the_same_is_told_so(made_up, task, answer, fault):
    [found] = diagnose(ALL_TASKS[task], [scripted(made_up, ALL_TASKS[task], lambda *_: answer)], {}).faults
    assert (fault in found, f'"{answer}" in 120 of 120' in found) == (True, True)


def test_every_table_and_figure_of_a_draft_says_so_and_chance_has_the_majority_beside_it(demo_workspace, tmp_path):
    release = demo_workspace / "releases/1.0.0"
    answers = pd.read_parquet(release / "data/default")[["item_id"]].assign(answer=["so"] * 4 + ["Hmm."] * 2)
    scores = ve.score(release, answers, task="connective", out=tmp_path)
    assert "On a draft release" in str(scores)
    folder = scores.report_path.parent
    written = [
        *folder.glob("tables/*"),
        *folder.glob("figures/*.svg"),
        *release.glob("tables/*"),
        folder / "answers.csv",
    ]
    assert [path.name for path in written if "draft" not in path.read_text()] == []
    with_chance = [path for path in written if path.suffix != ".svg" and "chance" in path.read_text().casefold()]
    assert len(with_chance) >= 6
    assert [path.name for path in with_chance if "majority" not in path.read_text().casefold()] == []
    overview = pd.read_csv(folder / "tables/overview.csv").set_index("model")
    assert overview["connective: accuracy"][["chance", "majority"]].tolist() == pytest.approx([1 / 4, 1 / 3])
    assert overview["unread replies"]["answers"] == "2 of 6 on connective"


def test_only_the_items_that_people_rated_are_asked_for_a_rating(tmp_path, chat):
    release = write_made_up(tmp_path / "releases", 4, rates_reverse=False)
    chat.answer = lambda _: completion(f"Answer: {1 + len(chat.requests) % 7}")
    [scores] = ve.evaluate(release, model=MODEL, task="acceptability", out=tmp_path / "out").scores
    assert (len(chat.requests), scores.items, scores.complete, scores.figures["pearson"].n) == (4 * 5, 4, True, 4)


def test_inspect_leaves_a_servers_failure_unscored(release, chat, tmp_path):
    chat.replies = [completion("", "stop"), completion("Answer: ", "error"), completion("Let me see", "length")]
    command = ["eval", "visual_explica/direction", "-T", f"release={release}", "--model", MODEL, "--log-format", "json"]
    subprocess.run([PROGRAMS / "inspect", *command, "--display", "none"], cwd=tmp_path, check=True)
    [log] = (json.loads(path.read_text()) for path in tmp_path.glob("logs/*.json"))
    [counts] = log["results"]["scores"]
    assert (counts["scored_samples"], counts["unscored_samples"]) == (3, 3)


def test_the_export_for_lmms_eval_leaves_a_failure_unscored(release, tmp_path):
    cli("export", release, tmp_path / "tasks", "--format", "lmms-eval")
    hooks = runpy.run_path(str(tmp_path / "tasks/hooks.py"))
    document = json.loads((tmp_path / "tasks/direction.jsonl").read_text().splitlines()[0])
    replies = ["", None, "[LMMS_EVAL_REQUEST_FAILED after 5 retries] Error code: 503", document["target"], "Hmm."]
    scored = [hooks["score"](document, [reply]) for reply in replies]
    assert hooks["mean"]([score["accuracy"] for score in scored]) == 0.5
    assert hooks["total"]([score["failed"] for score in scored]) == 3


@pytest.mark.parametrize("nothing", [None, "null", "undefined", '{"Q0": null}', '{"Q0": "null"}', "[]"])
def test_a_raters_null_in_a_json_list_is_no_answer(release, tmp_path, nothing):
    rows = task_rows(release, ALL_TASKS["direction"])
    answers = [{"item_id": row["item_id"], "rater": "r1", "answer": row["earlier"]} for row in rows]
    answers[0]["answer"] = nothing
    (tmp_path / "answers.json").write_text(json.dumps(answers, indent=2))
    scores = ve.score(release, tmp_path / "answers.json", task="direction")
    assert (scores.accuracy, scores.answered) == (1, 5)


@pytest.mark.parametrize(
    "reply", ["Answer: No. 3", "Answer: no.3", "Answer: Nr. 3", "Answer: \u2116 3", "Picture No. 3"]
)
def test_a_number_sign_is_read(reply):
    assert ALL_TASKS["event"].read(reply, ("1", "2", "3", "4")) == "3"


def test_answers_to_another_task_with_the_same_ids_are_named(release):
    answers = pd.read_parquet(release / "data/default")[["item_id"]].assign(answer="causal")
    with pytest.raises(ve.InputError, match="Give --task relation"):
        ve.score(release, answers, task="direction")
