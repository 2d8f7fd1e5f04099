"""Pictures that the user already has, and sentences that are not English."""

import io
import shlex
from random import Random

import datasets
import pandas as pd
import polars
import pytest
from PIL import Image, ImageDraw, ImageEnhance

import visual_explica as ve
from benchmarks.drawings import FONTS
from benchmarks.subtitles import with_caption
from tests.support.commands import cli
from tests.support.pictures import NAMES, encoded, photo, write_csv
from tests.support.workspaces import ASTRONAUT, CAT, COFFEE, ROCKET, readable_text
from visual_explica.recipes.explica.settings import TextConfig
from visual_explica.recipes.explica.text.forms import write_forms
from visual_explica.screening.likeness import shows_change


def changed(name):
    """The photo with a patch of about 1% of its area gone."""
    image = photo(name)
    width, height = image.size
    ImageDraw.Draw(image).rectangle((0.45 * width, 0.4 * height, 0.55 * width, 0.5 * height), "lime")
    return image


@pytest.mark.parametrize("name", NAMES)
def test_only_a_change_in_the_scene_counts_as_one(name):
    image = photo(name)
    width, height = image.size
    copies = [
        Image.open(io.BytesIO(encoded(image.resize((width // 2, height // 2)), quality=40))),
        image.crop((width // 20, height // 25, width, height - height // 20)),
        *(ImageEnhance.Brightness(image).enhance(factor) for factor in (0.4, 0.85, 1.3, 2)),
        image.point(lambda level: 255 * (level / 255) ** 0.5),
    ]
    assert [shows_change(image, copy) for copy in copies] == [False] * 7
    assert shows_change(image, changed(name))


@pytest.fixture
def own(tmp_path):
    folder = tmp_path / "own"
    pictures = {
        "before@2x": photo("coffee"),
        "after": changed("coffee"),
        "suit": photo("astronaut"),
        "pad": photo("rocket"),
    }
    write_csv(folder / "pictures/metadata.csv", [("file_name", "license", "author"), ("suit.jpg", "CC0", "NASA")])
    for name, image in pictures.items():
        (folder / f"pictures/{name}.jpg").write_bytes(encoded(image, quality=90))
    rows = [
        ("sentence_a", "sentence_b", "connective", "image_a", "image_b", "license", "author", "model_b", "prompt_b"),
        (CAT, COFFEE, "so", "pictures/before@2x.jpg", "pictures\\after.jpg", "CC BY 4.0", "The lab", "", ""),
        (ASTRONAUT, ROCKET, "then", "pictures/suit.jpg", "pictures/pad.jpg", "", "", "a-model", "a rocket"),
    ]
    return write_csv(folder / "pairs.csv", rows)


def test_a_table_with_all_its_pictures_needs_no_corpus_and_no_annotator(workspace, own):
    built = ve.build(workspace, pairs=own, settings={"corpus.paths": []})
    ve.verify(built.release_path)
    images = pd.read_parquet(built.release_path / "images.parquet").fillna("")
    assert sorted(zip(images.origin, images.license, images.author, images.model, strict=True)) == [
        ("generated", "generated", "", "a-model"), ("supplied", "by", "The lab", ""),
        ("supplied", "by", "The lab", ""), ("supplied", "cc0", "NASA", ""),
    ]  # fmt: skip
    assert not [name for name in pd.read_parquet(built.release_path / "data/default") if "extra_image" in name]

    (own.parent / "pictures").rename(own.parent / "unmounted")
    assert ve.build(workspace).release_path == built.release_path


def test_a_missing_or_unlicensed_or_unchanged_picture_is_named(workspace, own):
    after = own.parent / "pictures/after.jpg"
    after.unlink()
    with pytest.raises(ve.InputError, match=r"is missing: .*after\.jpg"):
        ve.build(workspace, pairs=own)
    after.write_bytes(encoded(photo("coffee"), quality=60))
    assert [case["reason"] for case in ve.build(workspace).details["needs_lead"]] == ["picture_unusable"]
    own.write_text(own.read_text().replace("CC BY 4.0", ""))
    with pytest.raises(ve.InputError, match="its license is not known"):
        ve.build(workspace)


def test_supply_takes_two_moments_of_one_scene_and_a_models_picture(workspace, tmp_path):
    for name, image in {
        "one": photo("coffee"),
        "same": photo("coffee").resize((450, 300)),
        "two": changed("coffee"),
    }.items():
        (tmp_path / f"{name}.jpg").write_bytes(encoded(image, quality=85))
    cli("supply", workspace, CAT, tmp_path / "one.jpg", "--license", "cc0")
    assert "a copy of it" in cli("supply", workspace, COFFEE, tmp_path / "same.jpg", "--license", "cc0", expect=2).err
    declared = ["--license", "generated", "--model", "a-model", "--prompt", "less coffee"]
    cli("supply", workspace, COFFEE, tmp_path / "two.jpg", *declared)
    images = pd.read_parquet(ve.build(workspace, partial=True).release_path / "images.parquet")
    assert (sorted(images.origin), list(images.prompt.dropna())) == (["generated", "supplied"], ["less coffee"])


@pytest.mark.slow
def test_sentences_that_are_not_english_stay_as_they_are_and_english_ones_get_keywords():
    foreign = ["Piove forte", "La strada è bagnata.", "Der Hund hat den Ball gefangen.", "El niño rompió el vaso."]
    english = ["Alex sneezed.", "Tom fell.", "Maria poured cold milk into a glass."]
    queries = write_forms(foreign + english, TextConfig())
    assert [query.natural for query in queries if not query.is_english] == foreign
    assert queries[-1].keywords == ("pour", "milk", "glass", "cold")


@pytest.mark.parametrize("factor", [0.5, 1.2, 2])
def test_two_pictures_that_differ_only_in_brightness_are_no_pair(workspace, own, factor):
    (own.parent / "pictures/after.jpg").write_bytes(encoded(ImageEnhance.Brightness(photo("coffee")).enhance(factor)))
    built = ve.build(workspace, pairs=own)
    assert ([case["reason"] for case in built.details["needs_lead"]], built.release_path) == (
        ["picture_unusable"],
        None,
    )


def test_a_frame_with_a_subtitle_waits_for_the_lead_who_can_keep_it(workspace, own):
    frame = with_caption(changed("coffee"), "Told you. Too late now.", "outlined", FONTS[0], Random(0))
    (own.parent / "pictures/after.jpg").write_bytes(encoded(frame, quality=90))
    built = ve.build(workspace, pairs=own)
    assert (built.release_path, "subtitle or a caption" in str(built)) == (None, True)
    [keep] = [line for line in built.next_steps if "--image" in line]
    cli(*shlex.split(keep)[1:])
    assert "Too late" in "".join(pd.read_parquet(ve.build(workspace).release_path / "images.parquet").ocr_text)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (r"C:\Users\NAME\before.jpg", "a path on Windows"),
        ("/media/away/before.jpg", "drive mounted"),
        ("http://127.0.0.1:9/before.jpg", "is not fetched"),
        ("A cat on a mat. " * 5000, "holds other text"),
        ([1, 2, 3], "which is no picture"),
        ({"bytes": b"no picture" * 9000, "path": "a.jpg"}, "cannot be used"),
    ],
    ids=["windows", "drive", "address", "prose", "list", "bytes"],
)
def test_a_cell_that_gives_no_picture_stops_the_build_even_with_a_corpus(workspace, cell, cause):
    pairs = pd.DataFrame({"sentence_a": [CAT], "sentence_b": COFFEE, "connective": "so", "image_a": [cell]})
    with pytest.raises(ve.InputError, match=cause) as caught:
        ve.build(workspace, pairs=pairs.assign(license="cc0"), review="auto")
    assert len(str(caught.value)) < 600
    assert not (workspace / "releases").exists()


@pytest.mark.parametrize("form", ["pil", "polars", "datasets", "parquet"])
def test_pictures_inside_a_table_are_used(workspace, tmp_path, form):
    columns = {"sentence_a": [CAT], "sentence_b": [COFFEE], "connective": ["so"], "license": ["cc0"]}
    images = {"image_a": [photo("coffee")], "image_b": [changed("coffee")]}
    cells = {name: [{"bytes": encoded(image), "path": "secret-name.jpg"}] for name, [image] in images.items()}
    pd.DataFrame(columns | cells).to_parquet(tmp_path / "pairs.parquet")
    tables = {
        "pil": lambda: pd.DataFrame(columns | images),
        "polars": lambda: polars.DataFrame(columns | cells),
        "datasets": lambda: datasets.Dataset.from_dict(columns | images).class_encode_column("connective"),
        "parquet": lambda: tmp_path / "pairs.parquet",
    }
    ve.build(workspace, pairs=tables[form](), settings={"pairs.extra_columns": True})
    release = ve.build(workspace.rename(tmp_path / "moved")).release_path
    assert list(pd.read_parquet(release / "images.parquet").origin) == ["supplied"] * 2
    assert sorted(pd.read_parquet(release / "data/default").connective) == ["because", "so"]
    assert "secret-name" not in readable_text(release)


def test_an_author_in_a_row_without_pictures_is_ambiguous_and_a_dry_run_names_the_credits(workspace, own, tmp_path):
    published = ve.publish(ve.build(workspace, pairs=own).release_path, tmp_path / "out", dry_run=True)
    [credits] = [note for note in published.notes if note.startswith("Names in the credits")]
    assert ("The lab" in credits, "NASA" in credits) == (True, True)
    assert "The columns that go out: item_id, key" in str(published)

    with own.open("a") as table:
        table.write("It rained.,It poured.,then,,,,Second author,,\n")
    with pytest.raises(ve.InputError, match="The column author is ambiguous"):
        ve.build(workspace)
