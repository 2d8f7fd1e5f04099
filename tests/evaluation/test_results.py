"""All answers are scripted, also those with a rater."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy import stats

from tests.support.chronology import rows_of
from tests.support.commands import cli
from tests.support.pages import assert_readable, opened
from tests.support.pictures import write_csv
from visual_explica.core.errors import InputError
from visual_explica.evaluation.answer_table import read_answer_table
from visual_explica.evaluation.items import task_rows
from visual_explica.evaluation.positions import POSITIONS
from visual_explica.evaluation.results.comparisons import compare_models
from visual_explica.evaluation.results.folder import Results, Run, score_run
from visual_explica.evaluation.results.tables import ACCURACY, AGREEMENT
from visual_explica.evaluation.scoring import Reply, failed_reply
from visual_explica.recipes.registry import ALL_TASKS

OTHER = {"a": "b", "b": "a"}


@pytest.fixture
def items(made_up):
    return pd.read_parquet(made_up / "data/default")


def answers(items, right):
    return items.earlier.where(right, items.earlier.map(OTHER))


def score(release, path, table, *options):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False)
    return cli("score", release, path, "--task", "direction", "--json", *options)


def test_two_files_of_one_name_are_both_kept_and_so_is_what_a_file_held_before(made_up, items, tmp_path):
    def add(folder, right):
        table = items[["item_id"]].assign(answer=answers(items, items.pair_id < right))
        return score(made_up, tmp_path / folder / "answers.csv", table, "--out", tmp_path / "out")

    add("m1", 60)
    assert "so this one is called m2/answers" in add("m2", 30).err
    assert "These replace" in add("m2", 15).err
    overview = pd.read_csv(next(tmp_path.glob("out/*/tables/overview.csv")), index_col="model")
    assert overview.iloc[:2, 0].to_dict() == {"answers": 1, "m2/answers": 0.25}
    assert len(json.loads(next(tmp_path.glob("out/*/replaced/*")).read_text())["replies"]) == 120


@pytest.mark.parametrize(
    ("pairs", "wrong", "has_interval"), [(2, 0, False), (8, 4, False), (60, 0, True), (60, 1, True)]
)
def test_an_interval_needs_enough_pairs_that_differ(made_up, items, tmp_path, pairs, wrong, has_interval):
    some = items[items.pair_id < pairs]
    [scores] = score(
        made_up, tmp_path / "a.csv", some[["item_id"]].assign(answer=answers(some, some.pair_id >= wrong))
    ).lines
    figure = scores["figures"]["accuracy"]
    assert (figure["n"], figure["low"] is not None, scores["complete"]) == (2 * pairs, has_interval, pairs == 60)
    if has_interval:
        assert figure["low"] == pytest.approx(
            stats.binomtest(60 - wrong, 60).proportion_ci(method="wilson").low, abs=1e-3
        )


def test_ids_that_a_spreadsheet_took_for_numbers_are_recognised_unless_two_fit(tmp_path):
    ids = [
        "9975260123456789",
        "0012345678901234",
        "1234567890123e45",
        "5550001234567891",
        "5550004999999999",
        "31415926535897e2",
    ]
    cells = ["9,97526E+15", "12345678901234", "1.23457E+57", "5.55E+15", "5550004999999990", "3.14E+16"]
    rows = [{"item_id": each, "key": each} for each in ids]
    table = write_csv(tmp_path / "a.csv", [("item_id", "answer"), *((cell, "a") for cell in cells)], delimiter=";")
    keys = [reply.key for reply in read_answer_table(table, ALL_TASKS["direction"], rows)]
    assert keys == [*ids[:3], "5.55E+15", ids[4], "3.14E+16"]
    write_csv(table, [("item_id", "answer", "rater"), (ids[0], "a", "Ann"), (ids[0], "b", "ann")])
    with pytest.raises(InputError, match="already has an answer by ann"):
        read_answer_table(table, ALL_TASKS["direction"], rows)


def test_people_get_a_mean_a_majority_and_no_credit_for_the_votes_that_chose_the_subset(made_up, items, tmp_path):
    """Each way in which three can be right or wrong occurs equally often, as if they guessed."""
    patterns = np.arange(len(items)) % 8
    table = pd.concat(
        items[["item_id"]].assign(answer=answers(items, patterns >> bit & 1 == 1), rater=f"r{bit}") for bit in range(3)
    )
    [scores] = score(made_up, tmp_path / "crowd.csv", table, "--out", tmp_path).lines
    found = {name: each["value"] for name, each in scores["figures"].items()}
    assert (found["accuracy"], found["majority_accuracy"], found["accuracy_verified"]) == (0.5, 0.5, 0.5)
    assert (abs(found["krippendorff_alpha"]) < 0.02, scores["kind"], scores["counts"]["raters"]) == (True, "people", 3)

    is_verified = np.isin(patterns, (3, 5, 6, 7))
    [model] = score(
        made_up, tmp_path / "m.csv", items[["item_id"]].assign(answer=answers(items, is_verified)), "--out", tmp_path
    ).lines
    assert (model["accuracy"], model["verified"]["accuracy"], model["verified"]["figures"]["accuracy"]["n"]) == (
        0.5,
        1,
        60,
    )
    assert (
        "verified 60 of the 120 that they decided, where guessing would verify 60.0"
        in next(tmp_path.glob("*/report.html")).read_text()
    )
    for name in (
        "overview",
        "direction-accuracy",
        "direction-iconicity",
        "direction-connectives-verified",
        "direction-confusion",
    ):
        assert "crowd (people)" in next(tmp_path.glob(f"*/tables/{name}.csv")).read_text()


def test_ten_models_get_comparisons_tables_figures_and_a_browser(made_up, items, tmp_path, browser, compile_tables):
    rng, results = np.random.default_rng(0), Results(made_up, tmp_path / "out")
    names = ["=cmd|<i>x</i> & 100% \u6a21\u578b", *(f"provider/model-{number}-instruct" for number in range(1, 10))]
    right = {name: pd.Series(rng.random(120) < 0.4 + 0.06 * number) for number, name in enumerate(names)}
    for name in names:
        replies = [
            Reply(key, f"<b>Hm.</b> The answer is {each}")
            for key, each in zip(items.key, answers(items, right[name]), strict=True)
        ]
        results.add(
            ALL_TASKS["direction"],
            Run(task="direction", model=name, source="s", replies=replies[: 4 if name == names[5] else None]),
        )
    ratings = [Reply(key, str(rng.integers(1, 11))) for key in items.key]
    results.add(ALL_TASKS["acceptability"], Run(task="acceptability", model=names[1], source="s", replies=ratings))
    assert "It can be split by: " in cli("results", made_up, "--out", tmp_path / "out", "--by", "nothing", expect=2).err
    assert (
        str(results.report) in cli("results", made_up, "--out", tmp_path / "out", "--by", "topic", "--no-zero-shot").out
    )

    compared = pd.read_csv(results.folder / "tables/direction-comparisons.csv").set_index(["first", "second"])
    row, by_pair = (
        compared.loc[names[1], names[9]],
        (right[names[1]] * 1 - right[names[9]]).groupby(items.pair_id).mean(),
    )
    low, high = stats.ttest_1samp(by_pair, 0).confidence_interval(1 - 0.05 / 45)
    differing = by_pair[by_pair != 0].abs()
    continuity = differing.mean() / len(by_pair) if len(differing) < 10 else 0
    expected = [low - continuity, high + continuity]
    assert (len(compared), row["first minus second"], row.verdict) == (
        45,
        pytest.approx(by_pair.mean()),
        "the second is better",
    )
    assert [row[f"first minus second {end}"] for end in ("low", "high")] == pytest.approx(expected, abs=0.005)
    assert compared.loc[names[1], names[5]]["first minus second n"] == 4

    split = pd.read_csv(results.folder / "tables/by-topic.csv").set_index(["topic", "model"])
    assert split["direction: accuracy"]["home", names[2]] == pytest.approx(
        right[names[2]][items.topic == "home"].mean()
    )
    long = pd.read_csv(results.folder / "answers.csv").query("task == 'direction'").groupby("model").correct.mean()
    assert long[f"'{names[0]}"] == pytest.approx(right[names[0]].mean())
    assert "naive Bayes on the text" not in long  # Every question of this task has the same text.
    assert (results.folder / "figures/acceptability-ratings.pdf").read_bytes().startswith(b"%PDF")
    tables = {path.stem: path.read_text() for path in results.folder.glob("tables/*.csv")}
    assert {name for name in tables if "topic" in name or "replies" in name} == {"by-topic", "replies"}
    assert (len(set(tables.values())), "all items" in "".join(tables.values())) == (len(tables), False)
    for figure in results.folder.glob("figures/*.svg"):
        assert f">{figure.name.partition('-')[0]}: " in figure.read_text()
    compile_tables(results.folder)

    page = opened(browser, results.report)
    expect(page.locator("table").first.locator("td", has_text="[incomplete]")).to_have_count(1)
    expect(page.locator("#direction")).to_contain_text("difference in accuracy at 80% power is about 0.26")
    assert_readable(page, tmp_path / "report")
    # The model is chosen while the page is still loading.
    page.add_init_script(f"""new MutationObserver((_, observer) => {{
        const options = [...document.querySelector("[name=wrong]")?.options ?? []];
        const option = options.find(each => each.text === {json.dumps(names[0])});
        if (option) option.selected = true, observer.disconnect();
    }}).observe(document, {{ childList: true, subtree: true }})""")
    page.locator("#direction").get_by_text("Browse its items").click()
    page.wait_for_load_state()
    page.get_by_label("topic").select_option(label="home")
    expect(page.locator("output")).to_contain_text(f"{(~right[names[0]] & (items.topic == 'home')).sum()} of 120")
    page.locator("article:visible summary").first.click()
    expect(page.locator("article:visible .reply").first).to_contain_text("<b>Hm.</b>")
    assert_readable(page, tmp_path / "items")


def test_every_figure_of_every_task_is_defined_and_has_baselines(dated_release, release, tmp_path, compile_tables):
    for source in (dated_release, release):
        results = Results(source, tmp_path / source.parents[2].name)
        for task in results.within(list(ALL_TASKS.values())):
            replies = [
                Reply(row["key"], task.target(row) if task.target else str(1 + n % 9))
                for n, row in enumerate(results.rows(task))
            ]
            scores = results.add(task, Run(task=task.name, model="m", source="s", replies=replies)).scores
            sections = (ACCURACY, AGREEMENT, POSITIONS, *task.sections)
            assert [name for name in scores.figures if not any(each.pattern_for(name) for each in sections)] == []
    cli("results", dated_release, "--out", out := tmp_path / dated_release.parents[2].name)
    [folder] = out.glob("1.0.0-*")
    accuracies = pd.read_csv(folder / "tables/era-accuracy.csv", index_col="model").accuracy
    assert list(accuracies.index) == [
        "m",
        "encoder, zero-shot",
        "chance",
        "majority",
        "category",
    ]  # Every question offers the same eras, so there is no baseline on the text.
    long = pd.read_csv(folder / "answers.csv").query("model == 'encoder, zero-shot'")
    assert (set(long.outcome), long.task.nunique(), (long.task == "sort").sum()) == (
        {"read"},
        5,
        len(rows_of(dated_release, "sort")),
    )
    assert re.search("years off.*share of the years", (folder / "figures/year-errors.svg").read_text(), re.DOTALL)
    compile_tables(folder)


def entry(made_up, name, keys, given, raters=None):
    replies = [Reply(*each, rater=who) for *each, who in zip(keys, given, raters or [None] * len(keys), strict=True)]
    task = ALL_TASKS["direction"]
    return score_run(task, task_rows(made_up, task), Run(task="direction", model=name, replies=replies))


@pytest.mark.parametrize("differing", [4, 5, 7, 60])
def test_a_difference_on_few_pairs_or_on_all_has_about_the_sign_tests_p(made_up, items, differing):
    both = [entry(made_up, str(n), items.key, answers(items, items.pair_id >= n)) for n in (0, differing)]
    [found], exact = compare_models(ALL_TASKS["direction"], both), stats.binomtest(0, differing).pvalue
    assert exact / 1.2 <= found.p <= 1.5 * exact


def test_people_who_answer_as_a_model_does_do_not_differ_from_it_however_many_they_are(made_up, items):
    given = items.assign(answer=answers(items, items.pair_id < 30))
    votes = pd.concat(given[given.pair_id >= 30 * (n > 2)].assign(rater=f"r{n}") for n in range(5))
    both = entry(made_up, "m", given.key, given.answer), entry(made_up, "p", votes.key, votes.answer, list(votes.rater))
    assert compare_models(ALL_TASKS["direction"], both)[0].difference.value == 0


def test_two_batches_may_each_have_a_first_rater(made_up, items, tmp_path):
    for name, right in (("one", 60), ("two", 59), ("again", 59)):
        table = items[["item_id"]].assign(answer=answers(items, items.pair_id < right), rater="1")
        score(made_up, tmp_path / f"{name}.csv", table, "--out", tmp_path)
    assert {row["votes_direction"] for row in Results(made_up, tmp_path).rows(ALL_TASKS["direction"])} == {2}


@pytest.mark.parametrize(
    ("error", "is_blocked"),
    [
        ("BadRequestError: Error code: 400 - Your request was rejected as a result of our safety system", True),
        ("Invalid prompt: your prompt was flagged", True),
        ("block_reason: PROHIBITED_CONTENT", True),
        ("Error code: 503 - the content filter is unavailable", False),
        ("The model `llava-safety-ft` does not exist", False),
        ("Error code: 403 - Your account has been flagged", False),
    ],
)
def test_only_a_filters_error_counts_as_blocked(error, is_blocked):
    assert bool(failed_reply("key", error).stop) is is_blocked
