"""Tables of scripted raters' answers, as platforms export them. Whoever counts is faultless."""

import json

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.chronology import rows_of
from tests.support.commands import cli
from tests.support.workspaces import FIXTURES

RELEASE = FIXTURES / "chronology-format-1/releases/1.0.0"


@pytest.fixture
def table():
    items = rows_of(RELEASE, "event")[["item_id", "answer"]]
    return pd.concat([items.assign(rater=name) for name in ("a", "b", "c")], ignore_index=True)


def with_gaps(table):
    return table.assign(answer=table.answer.mask(table.index % 5 == 0))


def with_rejected_work(table):
    careless = table[table.rater == "a"].assign(rater="d", answer="1", AssignmentStatus="Rejected")
    return pd.concat([table.assign(AssignmentStatus="Approved"), careless])


def as_mturk(table):
    names = {"rater": "WorkerId", "item_id": "Input.item_id", "answer": "Answer.choice"}
    return with_rejected_work(table).rename(columns=names).assign(HITId="H")


def as_qualtrics(table):
    wide = with_gaps(table).pivot(index="rater", columns="item_id", values="answer").rename_axis("ResponseId")
    wide = wide.reset_index().assign(Status="IP Address")
    preview = dict.fromkeys(wide, "1") | {"ResponseId": "R_preview", "Status": "Survey Preview"}
    texts = dict.fromkeys(wide, "Which?") | {"ResponseId": "Response ID"}
    return pd.concat([pd.DataFrame([texts, dict.fromkeys(wide, '{"ImportId":"x"}'), preview]), wide])


LAYOUTS = {
    "gaps": with_gaps,
    "decimals": lambda table: table.assign(answer=table.answer + ".0"),
    "json": lambda table: table.assign(answer=[json.dumps({"Q0": each}) for each in table.answer]),
    "rejected work": with_rejected_work,
    "mturk": as_mturk,
    "qualtrics": as_qualtrics,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_faultless_raters_get_a_perfect_score_and_perfect_agreement(table, layout, tmp_path):
    LAYOUTS[layout](table).to_csv(tmp_path / "export.csv", index=False)
    scores = ve.score(RELEASE, tmp_path / "export.csv", task="event")
    assert (scores.figures["accuracy"].value, scores.figures["krippendorff_alpha"].value) == (1, 1)
    assert (scores.kind, scores.counts["raters"]) == ("people", 3)


def test_buttons_numbered_from_zero_are_refused_with_what_to_change(table):
    with pytest.raises(ve.InputError, match=r"from 0 to 3.*Add 1 to every number"):
        ve.score(RELEASE, table.assign(answer=table.answer.astype(int) - 1), task="event")
    eras = rows_of(RELEASE, "era")[["item_id"]].assign(rater="a", answer=1)
    with pytest.raises(ve.InputError, match="Export the text of each chosen option"):
        ve.score(RELEASE, eras, task="era")


def test_an_export_whose_columns_cannot_be_matched_says_what_to_rename(table):
    with pytest.raises(ve.InputError, match=r"Rename that column to Answer\.answer"):
        ve.score(RELEASE, as_mturk(table).assign(**{"Answer.comment": ""}), task="event")
    with pytest.raises(ve.InputError, match="item_id as its export tag"):
        ve.score(RELEASE, pd.DataFrame({"ResponseId": ["R_1"], "Q1": ["2"]}), task="event")


def test_advice_about_people_does_not_speak_of_prompts(table, tmp_path):
    table.assign(answer="the blue one").to_csv(tmp_path / "people.csv", index=False)
    warned = cli("score", RELEASE, tmp_path / "people.csv", "--task", "event").err
    assert ("none of the task's options" in warned, "--prompt" in warned) == (True, False)


def test_the_results_show_no_raters_own_name(table, tmp_path):
    out = tmp_path / "results"
    ve.score(RELEASE, table.assign(rater=table.rater + "@lab.example"), task="event", out=out)
    raters = ve.results(RELEASE, out=out).answers.rater.dropna()
    assert set(raters) == {f"outside-rater-{number}" for number in (1, 2, 3)}
    files = [path for path in out.rglob("*") if path.is_file()]
    showing = {path.parent.name for path in files if b"@lab.example" in path.read_bytes()}
    assert showing == {"replies"}
