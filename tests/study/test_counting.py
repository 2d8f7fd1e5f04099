"""Who may answer what. The answers are scripted."""

from datetime import UTC, datetime, timedelta

import pytest

from visual_explica.core.errors import InputError
from visual_explica.core.settings import ReleaseConfig, StudyConfig
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.people import vote_columns
from visual_explica.recipes.explica.study import DESIGN
from visual_explica.study.counting import count_answers
from visual_explica.study.design import question_id
from visual_explica.study.entries import consent, screen_of
from visual_explica.study.records import Asked, RaterRuling, StudyAnswer, StudyLog

TASKS = {task.name: task for task in DESIGN.tasks}
START = datetime(2026, 1, 1, tzinfo=UTC)


def question(task, row):
    name = question_id(TASKS[task], row, ReleaseConfig(name="x"))
    return Asked(
        question_id=name, key=row["key"], disclosure=DESIGN.disclosure(TASKS[task], row), **screen_of(TASKS[task], row)
    )


@pytest.fixture(scope="module")
def rows(made_up):
    return {name: DESIGN.rows(task, task_rows(made_up, task)) for name, task in TASKS.items()}


class Sitting:
    def __init__(self, folder, rows):
        self.log, self.rows = StudyLog(folder / "log.jsonl"), rows
        self.give(consent("May we?"), "agree")

    def ask(self, task, first="Start 0.", condition="color"):
        fitting = (r for r in self.rows[task] if r.get("sentence_a", r.get("sentence")) == first)
        return question(task, next(row for row in fitting if row.get("condition", "color") == condition))

    def give(self, asked, choice=None, **fields):
        number = len(self.log.decisions)
        own = {"annotator": "r", "at": START + timedelta(minutes=number), "answer_id": asked.question_id, "seconds": 5}
        said = {"kind": "answer", "given": choice or asked.options[0]}
        answer = StudyAnswer(round=1, offered=(), question_id=asked.question_id, task_id="1", **own | said | fields)
        self.log.append([asked, answer])
        return asked

    def count(self, pickers=None):
        return count_answers(self.log, DESIGN.tasks, pickers or {}, StudyConfig())

    def verdict(self, asked, pickers=None):
        count = self.count(pickers)
        return [
            *(vote.answer for vote in count.votes.get(asked.question_id, ())),
            *count.uncounted.get(asked.question_id, ()),
        ]


@pytest.fixture
def sitting(tmp_path, rows):
    return Sitting(tmp_path, rows)


@pytest.mark.parametrize(
    ("before", "counts"),
    [
        (("relation",), True), (("shortcut",), True), (("direction", "End 1."), True), (("relation", "End 0."), False),
        (("shortcut", "Start 0.", "later_gray"), False), (("captioned",), False), (("fit", "End 0."), False),
    ],
)  # fmt: skip
def test_an_answer_counts_unless_another_view_or_the_sentences_came_first(sitting, before, counts):
    first = sitting.give(sitting.ask(*before))
    assert sitting.verdict(sitting.give(sitting.ask("direction"), "left")) == ["left" if counts else "seen_before"]
    assert sitting.verdict(first) == [first.options[0]]


def test_a_skip_is_a_look_and_an_edit_after_seeing_too_much_changes_nothing(sitting):
    asked = sitting.give(sitting.ask("direction"), "left")
    assert sitting.verdict(sitting.give(asked, "right")) == ["right"]
    sitting.give(sitting.ask("direction", "End 0."), kind="skip", given=None)
    assert sitting.verdict(sitting.give(asked, "left")) == ["right"]
    assert sitting.verdict(sitting.give(sitting.ask("relation"))) == ["seen_before"]


def test_pickers_the_lead_who_settled_and_those_who_decline_do_not_count(sitting):
    asked = sitting.give(sitting.ask("direction"), "left", is_lead=True)
    verdicts = [
        sitting.verdict(asked, pickers) for pickers in ({"r": {"End 0."}}, {"lead": {"End 0."}}, {"r": {"End 1."}})
    ]
    assert verdicts == [["picked_for_it"], ["picked_for_it"], ["left"]]
    sitting.give(consent("May we?"), "decline")
    assert sitting.verdict(asked) == ["no_consent"]


@pytest.mark.parametrize(("failed", "seconds", "is_flagged"), [(1, 5, False), (2, 5, True), (0, 0.4, True)])
def test_failed_checks_or_speed_flag_a_rater_until_the_lead_overrules(sitting, failed, seconds, is_flagged):
    for number in range(4):
        asked = sitting.give(sitting.ask("direction", f"Start {number}."), "left", seconds=seconds)
        check = Asked(question_id=str(number), role="check", text="", options=("left", "right"), expected="left")
        sitting.give(check, "right" if number < failed else "left")
    assert sitting.verdict(asked) == ["flagged" if is_flagged else "left"]
    sitting.log.append([RaterRuling(kind="keep" if is_flagged else "drop", rater="r", at=START)])
    assert sitting.verdict(asked) == ["left" if is_flagged else "flagged"]


@pytest.mark.parametrize(
    ("checks", "flag"),
    [("sssp", None), ("ssfp", None), ("s", None), ("ssss", "passed none of 4"), ("ffsp", "failed 2 of 4")],
)
def test_a_skipped_check_is_neither_failed_nor_passed(sitting, checks, flag):
    answers = {"p": {"given": "left"}, "f": {"given": "right"}, "s": {"kind": "skip", "given": None}}
    for number, letter in enumerate(checks):
        check = Asked(question_id=str(number), role="check", text="", options=("left", "right"), expected="left")
        sitting.give(check, **answers[letter])
    rater = sitting.count().raters["r"]
    assert rater.failed_checks == checks.count("f")
    assert rater.flag.startswith(flag) if flag else rater.flag is None


@pytest.mark.parametrize(
    ("given", "raters", "verified"),
    [
        ("ll", 3, True),
        ("l", 3, None),
        ("lr", 3, None),
        ("lrx", 3, False),
        ("rx", 3, False),
        ("lr", 2, False),
        ("llrrx", 3, False),
    ],
)
def test_an_item_is_verified_once_most_of_its_raters_are_right(given, raters, verified):
    answers = [{"l": "left", "r": "right", "x": "cannot tell"}[each] for each in given]
    assert vote_columns(TASKS["direction"], {"earlier": "a"}, answers, raters)["verified_direction"] is verified


def test_an_id_that_is_another_raters_pseudonym_names_neither(sitting):
    sitting.give(sitting.ask("direction"), annotator="rater-1")
    with pytest.raises(InputError, match=r"give the id 'r'\. For the second, give rater-2"):
        sitting.log.find_rater("rater-1")
    assert sitting.log.find_rater("rater-2") == "rater-1"
