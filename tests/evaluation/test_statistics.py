"""Tests, intervals, limits and baselines, against arithmetic and simulation. All answers are scripted."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from visual_explica.core.printed_tables import Figure
from visual_explica.evaluation.items import first_items, task_rows
from visual_explica.evaluation.results.baselines import text_only_run
from visual_explica.evaluation.results.comparisons import compare_models
from visual_explica.evaluation.results.folder import Run, score_run
from visual_explica.evaluation.scores import Scores
from visual_explica.evaluation.scoring import Reply
from visual_explica.recipes.chronology.tasks import overall_score
from visual_explica.recipes.registry import ALL_TASKS

TASK = ALL_TASKS["relation"]


@pytest.fixture(scope="module")
def rows(made_up):
    """21 pairs, with each pair's two rows together."""
    return sorted(task_rows(made_up, TASK, limit=42), key=lambda row: row["pair_id"])


def scored(name, rows, is_right):
    """`is_right` has a column for each rater, or one for a model."""
    replies = []
    for row, cells in zip(rows, is_right, strict=True):
        for rater, cell in enumerate(cells):
            replies.append(
                Reply(row["key"], row["relation"] if cell else "?", rater=str(rater) if len(cells) > 1 else None)
            )
    return score_run(TASK, rows, Run(task=TASK.name, model=name, replies=replies))


def p_values(rows, people, model):
    [ours] = compare_models(TASK, [scored("people", rows, people), scored("model", rows, model)])
    by_pair = [each.reshape(21, -1).mean(axis=1) for each in (people, model)]
    return ours.p, stats.ttest_rel(*by_pair).pvalue


@pytest.mark.parametrize("seed", range(4))
def test_people_against_a_model_get_the_p_of_a_paired_test(rows, seed):
    random = np.random.default_rng(seed)
    ours, paired = p_values(rows, random.random((42, 3)) < 0.7, random.random((42, 1)) < 0.58)
    assert ours == pytest.approx(paired, abs=0.02)


@pytest.mark.parametrize(("advantage", "lowest", "highest"), [(0, 0.01, 0.09), (0.25, 0.7, 0.95)])
def test_the_test_holds_its_level_and_has_the_power_of_a_paired_t_test(rows, advantage, lowest, highest):
    random = np.random.default_rng(0)
    trials = [
        p_values(rows, random.random((42, 3)) < 0.55 + advantage, random.random((42, 1)) < 0.55) for _ in range(150)
    ]
    ours, paired = (np.array(trials) < 0.05).mean(axis=0)
    assert lowest <= ours <= highest
    assert ours == pytest.approx(paired, abs=0.03)


@pytest.mark.parametrize("share", [0, 1])
def test_a_score_of_none_or_all_gets_wilsons_interval(rows, share):
    figure = scored("model", rows, np.full((42, 1), share)).scores.figures["accuracy"]
    wilson = stats.binomtest(21 * share, 21).proportion_ci(method="wilson")
    assert (figure.value, figure.low, figure.high) == pytest.approx((share, *wilson), abs=1e-4)


@pytest.mark.parametrize("gap", [0.4, -0.4])
def test_a_bias_either_way_costs_in_the_overall_score(gap):
    figures = {name: Figure(value=1) for name in ("accuracy", "kendall_tau", "accuracy_color")}
    scores = Scores.model_construct(figures=figures | {"grayscale_gap": Figure(value=gap)})
    summary = overall_score(dict.fromkeys(["era", "sort", "earlier", "year", "event"], scores))
    assert (summary.figures["earlier"], summary.figures["overall"]) == pytest.approx((60, 260 / 3))


def earlier_rows():
    answers = np.random.default_rng(0).permutation(["1", "2"] * 90)
    return [{"item_id": f"{number:x}", "key": f"{number:x}", "answer": answer} for number, answer in enumerate(answers)]


def test_any_limit_keeps_the_right_positions_balanced_and_holds_the_smaller_limits_items():
    rows, before = earlier_rows(), []
    for limit in range(2, 60, 2):
        chosen = first_items(ALL_TASKS["earlier"], rows, limit)
        assert Counter(row["answer"] for row in chosen) == {"1": limit / 2, "2": limit / 2}
        assert all(row in chosen for row in before)
        before = chosen


def test_items_that_people_are_already_answering_stay_and_later_ones_restore_the_balance():
    rows = earlier_rows()
    asked = [row["key"] for row in rows if row["answer"] == "1"][:6]
    assert {row["key"] for row in first_items(ALL_TASKS["earlier"], rows, 6, keep=asked)} == set(asked)
    more = first_items(ALL_TASKS["earlier"], rows, 12, keep=asked)
    assert Counter(row["answer"] for row in more) == {"1": 6, "2": 6}


def test_only_tasks_whose_questions_differ_in_text_get_a_baseline_from_the_text(made_up):
    names = ("relation", "direction", "connective", "captioned", "shortcut")
    assert [name for name in names if text_only_run(ALL_TASKS[name], task_rows(made_up, ALL_TASKS[name]))] == [
        "captioned"
    ]
