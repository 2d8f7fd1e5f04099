"""Each check fires on data with its fault planted, and on no other."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.support.cards import card_says
from tests.support.commands import cli
from tests.support.made_up import write_made_up
from tests.support.pictures import write_csv
from tests.support.workspaces import pair_rows, readable_text
from visual_explica.release.probes import probe


def warnings(release):
    return re.findall(r"> \*\*Warning: (.*)", (release / "README.md").read_text())


def number(sentence):
    return int(sentence.split()[1][:-1])


def test_clean_data_gets_every_check_and_no_warning(made_up, compile_tables):
    assert warnings(made_up) == []
    assert card_says(made_up, "not", "beat chance")
    tables = {path.stem: pd.read_csv(path) for path in made_up.glob("tables/*.csv")}
    assert tables["matching"].Share[0] == 1
    assert (len(tables["probes"]), len(tables["sources"])) == (5, 6)
    assert all(
        ((each["Result low"] < each.Result) & (each.Result < each["Result high"])).all()
        for each in (tables["probes"], tables["sources"])
    )
    assert tables["labels"].set_index("Connective").loc["all"].tolist()[-2:] == [120, 240]
    compile_tables(made_up)


def test_earlier_pictures_that_are_darker(tmp_path):
    assert [
        each[:26]
        for each in warnings(write_made_up(tmp_path, darker=70))
        if "`relation`" in each or "`earlier`" in each
    ] == ["`earlier` can be predicted"]


def test_swapped_pictures(tmp_path):
    def plant(evidence):
        vectors = evidence.vectors
        vectors["Start 7."], vectors["End 7."] = vectors["End 7."], vectors["Start 7."]

    [warning] = warnings(write_made_up(tmp_path, plant=plant))
    assert re.fullmatch("the two pictures seem swapped in 1 of the pairs.*: 7.", warning)


def test_pictures_that_show_their_partners_sentence(tmp_path):
    def plant(evidence):
        evidence.vectors |= {f"Start {n}.": evidence.meanings[f"End {n}."] for n in range(30)}

    [warning] = (each for each in warnings(write_made_up(tmp_path, plant=plant)) if "partner" in each)
    assert all(int(each) < 30 for each in re.findall(r"\d+", warning))


@pytest.mark.parametrize(
    ("is_marked", "predicted"),
    [
        (lambda sentence: number(sentence) % 2 == 0, ["the relation"] * 2),
        (lambda sentence: sentence.startswith("Start"), ["whether it is the earlier event", "the earlier event"]),
    ],
)
def test_embeddings_that_give_a_label_away(tmp_path, is_marked, predicted):
    def plant(evidence):
        for sentence in filter(is_marked, evidence.vectors):
            evidence.vectors[sentence][0] += 3 if number(sentence) == 4 else 1

    found = [
        each
        for each in warnings(write_made_up(tmp_path, plant=plant))
        if "predict" in each and "connective" not in each
    ]
    assert [re.search("predicts? (.*?):", each)[1] for each in found] == predicted
    assert all("Most to blame: pairs 4, " in each for each in found)


@pytest.mark.parametrize(
    ("is_generated", "said"),
    [
        (lambda sentence: number(sentence) % 4 == 0, "Pairs with a picture of origin generated are causal: 1.00"),
        (
            lambda sentence: sentence.startswith("End") and number(sentence) < 20,
            "A picture of origin generated is the earlier event: 0.00",
        ),
    ],
)
def test_a_source_that_goes_with_a_label(tmp_path, is_generated, said):
    def plant(evidence):
        evidence.origins = {
            each: "origin generated" if is_generated(each) else "origin retrieved" for each in evidence.origins
        }

    [warning] = (each for each in warnings(write_made_up(tmp_path, plant=plant)) if "generated" in each)
    assert warning.startswith(said)
    assert all(is_generated(f"End {each}.") for each in re.findall(r"\d+", warning.partition("blame")[2]))


def test_a_probes_p_is_honest_though_both_orders_of_a_pair_share_their_pictures():
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(20), 2)
    found = [probe("", rng.normal(size=(20, 30))[groups], (rng.random(20) < 0.3)[groups], groups) for _ in range(60)]
    assert sum(each.p < 0.05 for each in found if each) <= 6


def test_the_tables_own_columns_reach_the_release_and_editing_them_is_a_patch(released):
    def build(topic):
        header, *rows = pair_rows()
        extras = [("", "Topic (mine)", "Relation", "written by"), *((7, topic, "x", "me@example.org") for _ in rows)]
        write_csv(released / "pairs.csv", [(*row, *more) for row, more in zip([header, *rows], extras, strict=True)])
        cli("build", released, "--set", "pairs.extra_columns=true")

    build("007")
    rows = pd.read_parquet(released / "releases/1.0.1/data/shortcut")
    assert rows[rows.columns[-3:]].drop_duplicates().to_dict("records") == [
        {"topic_mine": "007", "extra_relation": "x", "written_by": "[address removed]"}
    ]
    build("space")
    cli("verify", release := released / "releases/1.0.2")
    assert "(topic_mine)" in cli("diff", released / "releases/1.0.1", release).out
    assert "example.org" not in readable_text(release)
    assert card_says(release, 1, "annotator", 6, "picture")
    assert card_says(release, "no human baseline")
    assert not card_says(release, "pictures", "were generated")


def test_the_card_counts_the_picked_pictures_that_screening_would_drop(released):
    first = released / "releases/1.0.0"
    assert not card_says(first, "kept", "screening")
    images = pd.read_parquet(first / "images.parquet")
    too_long = sum(max(sides) > 1.2 * min(sides) for sides in zip(images.width, images.height, strict=True))
    cli("build", released, "--set", "screening.max_aspect_ratio=1.2")
    assert 0 < too_long < len(images)
    assert card_says(released / "releases/1.0.1", "kept", too_long, "screening", "too_long")
