import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from tests.support.commands import cli
from visual_explica.evaluation.scoring import Reply, read_replies, score_parsed_replies
from visual_explica.recipes.explica.pairs import Connective
from visual_explica.recipes.registry import ALL_TASKS

CONNECTIVES = [connective.value for connective in Connective]


def score_replies(task, model, rows, replies):
    return score_parsed_replies(task, model, rows, read_replies(task, rows, replies))


@pytest.fixture
def rows():
    rng, made = np.random.default_rng(0), []
    for number in range(200):
        connective = Connective(rng.choice(CONNECTIVES))
        labels = {name: getattr(connective, name) for name in ("relation", "direction", "earlier")}
        identity = {
            "key": str(number),
            "item_id": str(number),
            "pair_id": number // 2,
            "sentence_a": "A.",
            "sentence_b": "B.",
        }
        marks = {"earlier_agrees": number >= 20, "socially_challenging": number < 2}
        made.append(
            identity | labels | marks | {"connective": connective.value, f"rating_{connective}": rng.uniform(5, 10)}
        )
    return made


@pytest.mark.parametrize(
    ("task", "text", "answer"),
    [
        ("connective", "So.", "so"),
        ("connective", "A cat, then a cup.\n**Final answer:** _Because_\nThanks!", "because"),
        ("connective", "Answer: so\nNo, wait. Answer:\n\nthen", "then"), ("connective", "also", None),
        ("connective", "Answer: so or then", None), ("connective", "", None), ("relation", "Not causal", None),
        ("direction", "B", "right"), ("shortcut", "Answer: left", "first"), ("acceptability", "Answer: 10.", "10"),
        ("acceptability", "7.5", "7.5"), ("acceptability", "1.0", "1"), ("acceptability", "11", None),
        ("acceptability", "-5", None), ("acceptability", "7 or 8", None),
    ],
)  # fmt: skip
def test_scoring_is_exact_but_for_case_and_punctuation(task, text, answer):
    assert ALL_TASKS[task].read(text, ()) == answer


def test_options_come_in_an_order_seeded_by_the_item(rows):
    assert len({ALL_TASKS["connective"].ask(row, False).options for row in rows}) == 24
    assert ALL_TASKS["shortcut"].ask(rows[0] | {"key": "x"}, False) == ALL_TASKS["shortcut"].ask(
        rows[0] | {"key": "y"}, False
    )
    assert "A." not in ALL_TASKS["connective"].ask(rows[0], False).prompt.replace("event A", "")


def test_choices_agree_with_scikit_learn_and_failures_are_not_scored(rows):
    given = np.random.default_rng(1).choice([*CONNECTIVES, "dunno"], len(rows) - 5).tolist()
    replies = [Reply(row["key"], text) for row, text in zip(rows, given + [None] * 5, strict=True)]
    scores, truth = score_replies(ALL_TASKS["connective"], "m", rows, replies), [row["connective"] for row in rows[:-5]]
    assert (scores.answered, scores.failed, scores.out_of_format) == (195, 5, given.count("dunno"))
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, given))
    f1 = metrics.f1_score(truth, given, labels=CONNECTIVES, average=None)
    assert [scores.figures[f"f1_{each}"].value for each in CONNECTIVES] == pytest.approx(f1)
    confusion = metrics.confusion_matrix(truth, given, labels=[*CONNECTIVES, "dunno"])[:4]
    assert [list(counts.values()) for counts in scores.confusion.values()] == confusion.tolist()
    assert scores.baselines == {"chance": 0.25, "majority": max(map(truth.count, CONNECTIVES)) / 195}


def test_intervals_are_clustered_by_pair_and_the_headline_leaves_out_contradictory_pairs(rows):
    right = [row["pair_id"] % 2 == 0 or not row["earlier_agrees"] for row in rows]
    replies = [Reply(row["key"], row["earlier"] if good else "?") for row, good in zip(rows, right, strict=True)]
    figures = score_replies(ALL_TASKS["direction"], "m", rows, replies).figures
    assert (figures["accuracy"].value, figures["accuracy_all_items"].value) == (0.5, 0.55)
    by_pair = stats.bootstrap([np.array(right[20::2], float)], np.mean, method="percentile", rng=0).confidence_interval
    assert (figures["accuracy"].low, figures["accuracy"].high) == pytest.approx(tuple(by_pair), abs=0.015)


def test_ratings_agree_with_scipy(rows):
    given = np.random.default_rng(2).integers(7, 11, (len(rows), 5))
    given[:3] = 1
    replies = [Reply(row["key"], str(rating)) for row, five in zip(rows, given, strict=True) for rating in five]
    scores = score_replies(ALL_TASKS["acceptability"], "m", rows, [*replies, Reply("5", "high")])
    for connective in CONNECTIVES:
        both = [
            (five.mean(), row[f"rating_{connective}"])
            for row, five in zip(rows, given, strict=True)
            if row["connective"] == connective
        ]
        assert scores.figures[f"pearson_{connective}"].value == pytest.approx(
            stats.pearsonr(*zip(*both, strict=True)).statistic
        )
    means = given.mean(axis=1)
    assert scores.counts["low_outliers"] == (means < np.percentile(means, 25) - 1.5 * stats.iqr(means)).sum()
    assert (scores.counts["low_outliers_socially_challenging"], scores.out_of_format, scores.accuracy) == (2, 1, None)
    assert (
        score_replies(ALL_TASKS["acceptability"], "m", rows, [Reply(row["key"], "7") for row in rows])
        .figures["pearson"]
        .value
        is None
    )


def test_score_names_missing_and_unknown_ids_and_refuses_what_is_ambiguous(release, tmp_path):
    table, items = tmp_path / "answers.csv", pd.read_parquet(release / "data/shortcut")
    answers = items[["item_id", "condition"]].assign(answer=items.earlier)
    pd.concat([answers[1:], pd.DataFrame([{"item_id": "stray", "answer": "a"}])]).to_csv(table, index=False)
    result = cli("score", release, table, "--task", "shortcut", "--json")
    [scores] = result.lines
    assert (scores["accuracy"], scores["missing_ids"], scores["unknown_ids"]) == (1, [items.key[0]], ["stray"])
    assert "stray" in result.err
    assert "row 3: " in cli("score", release, table, "--task", "direction", expect=2).err
    answers[["item_id", "answer"]].to_csv(table, index=False)
    assert "needs a condition" in cli("score", release, table, "--task", "shortcut", expect=2).err
    table.write_text("item_id,answer\n,so\n")
    assert "row 2: item_id is empty" in cli("score", release, table, "--task", "connective", expect=2).err
