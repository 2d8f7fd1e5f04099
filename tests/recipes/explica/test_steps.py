"""A table of steps, and sentences that stand for several events."""

import json

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.cards import card_says
from tests.support.commands import cli, status
from tests.support.pictures import encoded, photo, write_csv
from tests.support.workspaces import COFFEE, readable_text, stored
from visual_explica.core.errors import InputError
from visual_explica.corpus.software_licenses import software_license
from visual_explica.recipes.explica.pairs import sentence_of
from visual_explica.recipes.explica.selection import read_selection
from visual_explica.recipes.explica.settings import PairsConfig
from visual_explica.recipes.explica.text.order_words import telling_word, without_opening

HEADER = ("sequence", "step", "sentence", "image", "connective")
STIRS = "The cook stirred the pot."
MIT_TEXT = "Copyright (c) 2020 The Bakery\n\nPermission is hereby granted, free of charge, and so on."


def pairs_in(tmp_path, rows, **settings):
    table = write_csv(tmp_path / "steps.csv", [HEADER, *rows])
    return read_selection(PairsConfig(file=str(table), **settings)).pairs


def said(pairs):
    items = [pair.items[0] for pair in pairs]
    return [f"{sentence_of(item.sentence_a)} {item.connective} {sentence_of(item.sentence_b)}" for item in items]


@pytest.mark.parametrize(
    "steps",
    [
        ("2", "10", "30"), ("-1", "0,5", "7.25"), ("59", "1:00", "01:00:00.5"), ("1E+00", "\uff12", "1E+01"),
        ("2024-05-01", "2024-05-01 09:30", "2024:05:02 08:00:00"),
    ],
)  # fmt: skip
def test_steps_are_ordered_by_their_numbers_or_times_whatever_the_rows_order(tmp_path, steps):
    rows = [("s", step, sentence, "", "") for step, sentence in zip(steps, ("A.", "B.", "C."), strict=True)]
    pairs = pairs_in(tmp_path, rows[::-1])
    assert said(pairs) == ["A. then B.", "B. then C."]
    assert [pair.items[1].connective for pair in pairs] == ["after", "after"]
    assert pairs == pairs_in(tmp_path, rows)


def test_a_name_that_a_spreadsheet_capitalised_does_not_split_its_sequence_in_silence(tmp_path):
    rows = [("jam", 1, "A.", "", ""), ("Jam", 2, "B.", "", ""), ("jam", 3, "C.", "", "")]
    with pytest.raises(InputError, match="'Jam' looks like 'jam'"):
        pairs_in(tmp_path, rows)
    assert said(pairs_in(tmp_path, [*rows, ("Jam", 1, "D.", "", "")])) == ["D. then B.", "A. then C."]


def test_only_the_table_names_a_cause_and_only_for_the_step_just_before(tmp_path):
    rows = [("s", 1, "A.", "", "so"), ("s", 2, "B.", "", ""), ("s", 3, "C.", "", "So")]
    assert said(pairs_in(tmp_path, rows, max_gap=2)) == ["A. then B.", "A. then C.", "B. so C."]


def test_a_step_with_no_words_takes_only_its_own_pairs_along(tmp_path):
    rows = [("s", step, sentence, "", "") for step, sentence in enumerate(("A.", "B.", "", "C.", "D."))]
    assert said(pairs_in(tmp_path, rows)) == ["A. then B.", "C. then D."]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("s", "1.0", "B.", "", ""), "row 3: row 2 is already at step 1"), (("s", "", "B.", "", ""), "step is ''"),
        (("s", "2024-05-01", "B.", "", ""), "Write them alike"), (("", 2, "B.", "", ""), "sequence is empty"),
        (("s", 2, "B.", "", "because"), "not so or then"), (("t", 2, "B.", "", ""), "gives no pair"),
    ],
)  # fmt: skip
def test_a_bad_step_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        pairs_in(tmp_path, [("s", 1, "A.", "", ""), row])


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("Then she stirs.", "She stirs."), ("Next, add salt.", "Add salt."), ("And finally: serve it.", "Serve it."),
        ("Step 3: then fold it.", "Fold it."), ("2. First the eggs go in.", "The eggs go in."),
        ("After that, he left.", "He left."), ("Next to the pot lies a lid.", None), ("First aid was given.", None),
        ("Thence they rode.", None), ("2.5 cups went in.", None), ("Finally.", None),
    ],
)  # fmt: skip
def test_words_of_order_are_taken_from_a_steps_start(given, kept):
    assert without_opening(given) == (kept or given)


def test_a_word_of_order_elsewhere_is_found():
    assert [telling_word(one) for one in ("He stirs it again.", "It lies next to the pot.")] == ["again", None]


@pytest.mark.parametrize(
    ("cell", "code"),
    [("mit", "MIT"), ("The MIT License", "MIT"), ("The Unlicense", "Unlicense"), ("Apache 2.0", "Apache-2.0"),
     ("GPL-3.0-only", None), ("MIT, but ask first", None), ("", None)],
)  # fmt: skip
def test_only_a_permissive_spdx_id_is_a_license(cell, code):
    assert getattr(software_license(cell), "code", None) == code


@pytest.fixture(scope="module")
def kitchen(tmp_path_factory):
    """Has two sequences with one sentence in common, a gray picture, and a picture that is too small."""
    folder = tmp_path_factory.mktemp("kitchen")
    pictures = {name: photo(name) for name in ("coffee", "chelsea", "rocket", "china", "flower")}
    pictures |= {"astronaut": photo("astronaut").convert("L"), "tiny": photo("coffee").rotate(90).resize((20, 20))}
    for name, image in pictures.items():
        (folder / f"{name}.jpg").write_bytes(encoded(image, quality=90))
    (folder / "LICENSE.txt").write_text(MIT_TEXT)
    rows = [
        ("secret soup", 1, "The cook peeled an onion.", "coffee.jpg", "MIT"),
        ("secret soup", 2, f"Then, {STIRS.lower()}", "chelsea.jpg", "MIT"),
        ("secret soup", 3, "The cook tasted it again.", "astronaut.jpg", "Unlicense"),
        ("stew", 1, "The cook diced a carrot.", "rocket.jpg", "CC0"),
        ("stew", 2, STIRS, "china.jpg", "CC0"),
        ("stew", 3, "The cook lit a candle.", "tiny.jpg", "CC0"),
        ("stew", 4, "The cook laid the table.", "flower.jpg", "CC0"),
    ]
    table = write_csv(folder / "steps.csv", [("sequence", "step", "sentence", "image", "license"), *rows])
    return ve.build(folder / "ws", pairs=table)


def test_one_command_releases_the_steps_but_for_the_pairs_of_a_dropped_picture(kitchen):
    ve.verify(kitchen.release_path)
    items = pd.read_parquet(kitchen.release_path / "data/default")
    assert (len(items), items.sequence.nunique(), set(items.relation)) == (6, 2, {"temporal"})
    assert not card_says(kitchen.release_path, "benchmark of", "causal")
    assert card_says(kitchen.release_path, "benchmark of", "temporal")
    assert items[items.sentence_a == STIRS].image_a_id.nunique() == 2
    assert kitchen.details["exclusions"] == {"picture_dropped": 2}
    assert "its picture is dropped: " in kitchen.report_path.read_text()
    assert "The word “again” may give the order away" in kitchen.report_path.read_text()
    assert not [text for text in ("secret soup", "[in: ", "Then, ") if text in readable_text(kitchen.release_path)]


def test_a_gray_picture_keeps_its_pair_out_of_shortcut_alone(kitchen):
    items, shortcut = (pd.read_parquet(kitchen.release_path / "data" / name) for name in ("default", "shortcut"))
    assert (items.in_shortcut.sum(), len(shortcut)) == (4, 12)
    assert "The cook tasted it again." in set(items.sentence_a) - set(shortcut.sentence_a)


def test_the_notice_that_a_license_demands_is_released(kitchen):
    images = pd.read_parquet(kitchen.release_path / "images.parquet")
    assert set(images.dropna(subset="notice").license) == {"MIT"}
    assert (kitchen.release_path / "ATTRIBUTION.md").read_text().count("Copyright (c) 2020 The Bakery") == 1


def test_the_lead_names_either_event(kitchen):
    workspace = kitchen.report_path.parent
    assert "[in: stew]" in cli("settle", workspace, STIRS, "--exclude", expect=2).err
    cli("settle", workspace, f"{STIRS} [in: stew]", "--exclude")
    cli("build", workspace)
    assert status(workspace)["pairs"]["ready"] == 2
    cli("undo", workspace, f"{STIRS} [in: stew]")
    cli("settle", workspace, "The cook peeled an onion.", "--exclude")
    cli("undo", workspace, "The cook peeled an onion.")


def test_in_a_table_of_pairs_a_second_picture_makes_a_second_event_and_leaves_the_first_its_id(tmp_path):
    for name, content in (("one", b"1"), ("copy", b"1"), ("other", b"2")):
        (tmp_path / name).write_bytes(content)
    rows = [(STIRS, f"It boiled {number}.", "so", name) for number, name in enumerate(("one", "other", "copy", ""))]
    table = write_csv(tmp_path / "pairs.csv", [("sentence_a", "sentence_b", "connective", "image_a"), *rows])
    events = [pair.sentences[0] for pair in read_selection(PairsConfig(file=str(table))).pairs]
    assert events == [STIRS, f"{STIRS} [in: other]", STIRS, STIRS]
    assert json.loads(cli("pairs", table).out.splitlines()[2])["sentence_a"] == STIRS


def test_every_row_that_names_a_picture_has_its_license_checked(tmp_path):
    for name in ("coffee", "rocket", "flower"):
        (tmp_path / f"{name}.jpg").write_bytes(encoded(photo(name)))
    rows = [
        ("sentence_a", "sentence_b", "connective", "image_a", "image_b", "license_a", "license_b"),
        (STIRS, "It boiled.", "so", "coffee.jpg", "rocket.jpg", "CC0", "CC0"),
        (STIRS, "It cooled.", "then", "coffee.jpg", "flower.jpg", "CC BY-ND 4.0", "CC0"),
    ]
    with pytest.raises(InputError, match=r"coffee\.jpg.*cannot be used"):
        ve.build(tmp_path / "ws", pairs=write_csv(tmp_path / "pairs.csv", rows))


@pytest.mark.parametrize(
    ("licenses", "notice", "message"),
    [
        (("MIT", "MIT"), "diary.txt", "rename the column"),
        (("MIT", "MIT"), "Ask ann@example.org first", "rename the column"),
        (("CC BY 4.0", "CC BY-SA 4.0"), "", "by in another row"),
    ],
)
def test_no_stray_notice_is_released_and_no_license_wins_in_silence(tmp_path, licenses, notice, message):
    (tmp_path / "diary.txt").write_text("A private note.")
    for name in ("coffee", "rocket"):
        photo(name).save(tmp_path / f"{name}.jpg")
    rows = [("sequence", "step", "sentence", "image", "license", "notice")]
    for sequence, license in zip("xy", licenses, strict=True):
        rows += [(sequence, 1, "A cup stood.", "coffee.jpg", license, notice)]
        rows += [(sequence, 2, f"Rocket {sequence} stood.", "rocket.jpg", "CC0", "")]
    assert message in cli("build", tmp_path / "ws", "--pairs", write_csv(tmp_path / "steps.csv", rows), expect=2).err


def test_the_lead_may_supply_a_picture_under_a_software_license(workspace, tmp_path):
    photo("coffee").rotate(180).save(tmp_path / "own.jpg")
    (tmp_path / "LICENSE").write_text("Copyright 2020 The Bakery\nPermission is hereby granted, free of charge")
    cli("supply", workspace, COFFEE, tmp_path / "own.jpg", "--license", "MIT")
    [supplied] = [picture for picture in stored(workspace, "pictures").values() if picture.get("origin")]
    assert (supplied["license"], supplied["notice"][:25]) == ("MIT", "Copyright 2020 The Bakery")
