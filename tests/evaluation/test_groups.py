"""Pairs that share a picture or a sequence are not independent. The answers are simulated."""

from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pytest

from tests.support.cards import card_says
from tests.support.commands import cli
from tests.support.made_up import sequence_rows, write_made_up
from visual_explica.core.resampling import Resampler
from visual_explica.evaluation.hidden_answers import HiddenAnswers, editions_of
from visual_explica.evaluation.items import first_items
from visual_explica.recipes.explica.study import DESIGN
from visual_explica.recipes.explica.tables import ITEMS
from visual_explica.recipes.explica.task_scores import pair_resampler
from visual_explica.recipes.registry import ALL_TASKS, recipe_of
from visual_explica.study.exposure import Exposure
from visual_explica.study.records import Asked

DIRECTION = ALL_TASKS["direction"]
TRIALS = 600


def test_a_group_is_all_that_pictures_and_sequences_link():
    def row(pair_id, one, other, **more):
        return {"pair_id": pair_id, "image_a_id": one, "image_b_id": other, **more}

    rows = [row(1, "a", "b"), row(2, "c", "d"), row(3, "b", "c"), row(4, "e", "f")]
    rows += [row(5, "g", "h", sequence="s"), row(6, "i", "j", sequence="s"), row(7, "j", "k")]
    assert ITEMS.groups(rows) == [1, 1, 1, 4, "s", "s", "s"]


@pytest.mark.parametrize("lengths", [[3, 4, 5, 9] * 4, [3] * 30 + [25] * 5, [6] * 60])
def test_intervals_cover_at_95_percent_where_those_over_pairs_do_not(lengths):
    rows = sequence_rows(lengths)
    sequences = np.unique([row["sequence"] for row in rows], return_inverse=True)[1]
    by_pairs = Resampler([row["pair_id"] for row in rows], [row["key"] for row in rows])
    resamplers = {"groups": pair_resampler(rows), "pairs": by_pairs}
    chance = np.random.default_rng(0)
    covered = Counter()
    for _ in range(TRIALS):
        is_right = chance.random(len(rows)) < chance.beta(2.1, 0.9, len(lengths))[sequences]
        for name, resampler in resamplers.items():
            figure = resampler.mean(is_right, np.ones(len(rows), bool)).figure()
            covered[name] += figure.low <= 0.7 <= figure.high
    assert 0.925 <= covered["groups"] / TRIALS <= 0.98
    assert covered["pairs"] / TRIALS < 0.9


def test_a_limit_takes_whole_groups():
    chosen = first_items(DIRECTION, sequence_rows([4] * 20), 18)
    assert list(Counter(row["sequence"] for row in chosen).values()) == [6, 6, 6]


@pytest.mark.parametrize(("lengths", "fewest", "most"), [([5] * 12, 12, 12), ([41], 14, 20)])
def test_a_rater_gets_one_pair_of_a_group_or_in_a_single_video_no_picture_twice(lengths, fewest, most):
    rows = DESIGN.rows(DIRECTION, sequence_rows(lengths))
    Random(0).shuffle(rows)
    seen = Exposure()
    pictures = []
    for row in rows:
        asked = Asked(question_id=row["key"], text="", disclosure=DESIGN.disclosure(DIRECTION, row))
        if not seen.spoils(asked):
            seen.add(asked)
            pictures += [row["image_a_id"], row["image_b_id"]]
    assert len(set(pictures)) == len(pictures)
    assert fewest <= len(pictures) / 2 <= most


def test_a_hidden_edition_has_no_chain_and_labels_whole_sequences(tmp_path):
    release = write_made_up(tmp_path / "release", count=60, steps=6)
    assert "joined into a chain" in cli("publish", release, tmp_path / "out", "--hide-answers").out
    answers = HiddenAnswers(release, recipe_of(release).tasks)
    split = answers.split(DIRECTION)
    pairs = {row["pair_id"]: (row["image_a_id"], row["image_b_id"]) for row in (*split.hidden, *split.labelled)}
    assert max(Counter(image_id for both in pairs.values() for image_id in both).values()) == 1
    assert split.labelled
    assert card_says(tmp_path / "out/1.0.0", "edition", 2 * len(pairs), "pictures")
    assert {row["sequence"] for row in split.labelled}.isdisjoint(row["sequence"] for row in split.hidden)
    assert "sequence" not in pd.read_parquet(tmp_path / "out/1.0.0/data/direction").columns

    for edition in editions_of(release, recipe_of(release).tasks)[:2]:
        hidden = edition.split(DIRECTION).hidden
        replies = [{"item_id": edition.public_id(DIRECTION, row), "answer": DIRECTION.target(row)} for row in hidden]
        pd.DataFrame(replies).to_csv(tmp_path / "replies.csv")
        [scores] = cli("score", release, tmp_path / "replies.csv", "--task", "direction", "--json").lines
        assert (scores["figures"]["accuracy"]["value"], scores["figures"]["accuracy"]["n"]) == (1, len(hidden))
