"""A release opens with none of our code."""

import io
import json

import datasets
import mlcroissant
import numpy as np
import pandas as pd
import pytest
import webdataset
from PIL import Image

from tests.support.commands import cli, settings
from tests.support.pictures import photo
from tests.support.workspaces import CAT, COFFEE, readable_text


@pytest.fixture(scope="module")
def load(release, tmp_path_factory):
    cache = tmp_path_factory.mktemp("datasets")
    return lambda *config: datasets.load_dataset(str(release), *config, split="test", cache_dir=cache)


def is_gray(image):
    return not np.ptp(np.asarray(image), axis=2).any()


def test_datasets_decodes_both_orders_with_their_labels(load):
    items = {row["sentence_a"]: row for row in load()}
    assert len(items) == 6
    labels = ("connective", "relation", "direction", "earlier", "orders_agree", "earlier_agrees", "rating_so")
    assert [items[CAT][name] for name in labels] == ["so", "causal", "iconic", "a", True, True, None]
    assert [items[COFFEE][name] for name in labels] == ["because", "causal", "anti_iconic", "b", True, True, None]
    assert sorted(items[CAT]["image_a"].size) == [300, 451]
    assert items[CAT]["image_a"].tobytes() == items[COFFEE]["image_b"].tobytes()


def test_the_gray_picture_follows_the_event_and_not_the_position(load):
    rows = {(row["sentence_a"], row["condition"]): row for row in load("shortcut")}
    gray = {key: (is_gray(row["image_a"]), is_gray(row["image_b"])) for key, row in rows.items()}
    assert [gray[CAT, each] for each in ("color", "earlier_gray", "later_gray")] == [(0, 0), (1, 0), (0, 1)]
    assert [gray[COFFEE, each] for each in ("color", "earlier_gray", "later_gray")] == [(0, 0), (0, 1), (1, 0)]
    luma = np.asarray(rows[CAT, "color"]["image_a"]) @ [0.299, 0.587, 0.114]
    assert np.abs(np.asarray(rows[CAT, "earlier_gray"]["image_a"])[..., 0] - luma).mean() < 1


@pytest.mark.parametrize("config", ["default", "shortcut"])
def test_webdataset_and_pandas_hold_the_same_rows_under_keys_that_tell_nothing(release, config):
    frame = pd.read_parquet(release / "data" / config).set_index("key")
    samples = list(webdataset.WebDataset(str(release / f"shards/{config}-000000.tar"), shardshuffle=False))
    assert [sample["__key__"] for sample in samples] == list(frame.index)
    for sample in samples:
        row = frame.loc[sample["__key__"]]
        assert set(sample["__key__"]) <= set("0123456789abcdef")
        assert (sample["b.jpg"], json.loads(sample["json"])["connective"]) == (row.image_b["bytes"], row.connective)
        assert not {"exif", "icc_profile", "comment"} & Image.open(io.BytesIO(sample["a.jpg"])).info.keys()


def test_mlcroissant_validates_it_and_reads_its_records(release):
    dataset = mlcroissant.Dataset(release / "croissant.json")
    assert not dataset.metadata.issues.errors
    records = list(dataset.records("default"))
    assert len(records) == 6
    assert isinstance(records[0]["default/image_a"], Image.Image)
    assert len(list(dataset.records("shortcut"))) == 18


def test_it_credits_every_picture_and_holds_no_local_path(release):
    credits = (release / "ATTRIBUTION.md").read_text()
    for image in pd.read_parquet(release / "images.parquet").itertuples():
        assert all(text in credits for text in (image.image_id, image.author, image.source_url, image.license_url))
    assert str(release.parents[2]) not in readable_text(release)
    assert "Draft" not in (release / "README.md").read_text()


def test_a_folders_picture_is_credited_from_its_own_file(workspace):
    exif = Image.Exif()
    exif[0x013B] = "Zoë".encode("latin-1")
    (workspace / "corpus/metadata.csv").write_text("file_name,license\ncat.jpg,by\ncup.jpg,by\n")
    for name, source in (("cat", "chelsea"), ("cup", "coffee")):
        photo(source).save(workspace / f"corpus/{name}.jpg", exif=exif)
    cli("build", workspace, "--review", "auto", *settings(generation__enabled=False))
    assert (workspace / "releases/1.0.0/ATTRIBUTION.md").read_text().count("| Zoë |") == 2
