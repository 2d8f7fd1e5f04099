import json
import shutil

import datasets
import mlcroissant
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset
from PIL import Image

import visual_explica
from benchmarks.fine_tuning import MODEL, fine_tune
from tests.support.chronology import images_of, rows_of
from tests.support.commands import cli, settings, status
from tests.support.pages import assert_readable
from tests.support.workspaces import FIXTURES, readable_text, rehash
from visual_explica.core.errors import InputError
from visual_explica.recipes.chronology.audit import audit_tasks
from visual_explica.recipes.chronology.items.records import Kind
from visual_explica.release.variants import Rendering


def is_gray(image):
    return not np.ptp(np.asarray(image), axis=2).any()


def test_every_reader_gets_the_pictures_in_the_order_shown(dated_release, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    years = images_of(dated_release).year_from
    for row in datasets.load_dataset(str(dated_release), "earlier", split="test"):
        order = np.argsort(years[row["image_ids"]].tolist())
        grays = {"color": [0, 0], "earlier_gray": [1, 0], "later_gray": [0, 1], "both_gray": [1, 1]}
        assert [is_gray(row["images"][place]) for place in order] == grays[row["condition"]]
        assert row["answer"] == str(order[0] + 1)
    assert {len(row["images"]) - row["mixed"] for row in visual_explica.load(dated_release, "sort")} == {4}
    with pytest.raises(InputError, match="era and sort"):
        visual_explica.load(dated_release)
    samples = webdataset.WebDataset(str(dated_release / "shards/event-000000.tar"), shardshuffle=False)
    for sample, row in zip(samples, rows_of(dated_release, "event").itertuples(), strict=True):
        assert (sample["4.jpg"], json.loads(sample["json"])["event"]) == (row.images[3]["bytes"], row.event)
    croissant = mlcroissant.Dataset(dated_release / "croissant.json")
    assert not croissant.metadata.issues.errors
    records = list(croissant.records("event"))
    assert [len(each["event/images"]) for each in records] == [4] * 8
    assert all(isinstance(each, Image.Image) for each in records[0]["event/images"])
    cli("publish", dated_release, tmp_path / "store")
    cli("verify", tmp_path / "store/1.0.0")


def test_no_file_name_or_local_path_is_released_and_the_pages_show_their_pictures(dated_release, browser, tmp_path):
    text, page = readable_text(dated_release), browser.new_page()
    assert "town-1" not in text
    assert str(dated_release.parents[2]) not in text
    for path in (dated_release / "index.html", dated_release.parents[1] / "report.html"):
        page.goto(path.as_uri())
        page.wait_for_function("document.querySelector('figure img').naturalWidth")
        assert page.locator("figure img").count() >= 34
        assert_readable(page, tmp_path / path.stem)
    gallery = (dated_release / "index.html").read_text()
    ids = {each for table in dated_release.glob("data/*") for each in rows_of(dated_release, table.name).item_id}
    assert len(ids) > 50
    assert [item_id for item_id in ids if item_id not in gallery] == []


@pytest.mark.parametrize(
    ("file", "column", "change", "message"),
    [
        ("data/sort", "answer", lambda answer: answer[::-1], "its dates give"),
        ("data/earlier", "answer", lambda answer: "12"[answer == "1"], "its dates give"),
        ("data/earlier", "gap_years", lambda gap: gap + 1, "contradict its pictures"),
        ("data/year", "answer", lambda _: "1500", "its dates give"),
        ("data/event", "year", lambda year: year + 1, "no certain one"),
        ("data/era", "options", lambda options: options * 2, "no certain one"),
        ("data/sort", "images", lambda images: images[::-1], "wrong bytes"),
        ("data/sort", "images", lambda images: images * 2, "more images than ids"),
        ("images", "year_to", lambda year: year + 200, "within its era"),
        ("images", "date", lambda _: "1066", "contradict its date"),
        ("images", "era", lambda _: "12th century", "name contradicts"),
        ("images", "date", lambda date: f"ca. {date}", "no certain one"),
        ("images", "split", lambda _: "train", "in the test split"),
        ("images", "monochrome", lambda _: True, "no certain one"),
    ],
)
def test_verify_works_every_answer_out_again(dated_release, tmp_path, file, column, change, message):
    copy = shutil.copytree(dated_release, tmp_path / "copy")
    [path] = [*copy.glob(f"{file}/*"), *copy.glob(f"{file}.parquet")]
    table = pq.read_table(path)
    pq.write_table(
        pa.Table.from_pylist([row | {column: change(row[column])} for row in table.to_pylist()], table.schema), path
    )
    rehash(copy)
    assert message in cli("verify", copy, expect=1).out


def test_the_audit_warns_of_the_clue_that_tells_the_answer_and_of_no_other():
    random = np.random.default_rng(0)
    images = [
        {"image_id": str(n), "category": "ab"[n // 2 % 2], "monochrome": n % 2 == 0, "origin": "retrieved"}
        for n in range(80)
    ]
    rendering = {each["image_id"]: Rendering(None, None, 300, 200, "", random.random(), 0.5, b"") for each in images}
    era = [{"item_id": str(n), "image_ids": [str(n)], "answer": ("1930s", "1970s")[n % 2]} for n in range(80)]
    findings = audit_tasks(dict.fromkeys(Kind, ()) | {"era": era}, images, rendering)["era"]
    assert [clue for clue, finding in findings.items() if finding.beats_chance] == ["monochrome"]


def test_the_train_split_shares_nothing_and_trl_trains_a_model_that_evaluate_takes(dated, tmp_path):
    assert (
        "train_share" in cli("export", dated / "releases/1.0.0", tmp_path / "chats", "--format", "chat", expect=2).err
    )
    cli("build", dated, *settings(items__train_share=0.5))
    cli("verify", release := dated / "releases/2.0.0")
    test, train = (
        {each for task in status(dated)[counts] for ids in rows_of(release, task, split).image_ids for each in ids}
        for counts, split in (("items", "test"), ("train_items", "train"))
    )
    assert (len(test) > 8, len(train) > 8, test & train) == (True, True, set())
    cli("export", release, tmp_path / "chats", "--format", "chat", "--task", "era")
    assert "new or empty" in cli("export", release, tmp_path / "chats", "--format", "chat", expect=2).err
    chats = datasets.load_dataset(str(tmp_path / "chats"), split="train", cache_dir=tmp_path / "cache")
    answers = [chat["messages"][1]["content"][0]["text"] for chat in chats]
    assert answers == [f"Answer: {each}" for each in rows_of(release, "era", "train").answer]

    fine_tune(MODEL, tmp_path / "chats", tmp_path / "lora", max_steps=1, per_device_train_batch_size=1)
    options = ["--task", "era", "--limit", 1, "--likelihood", "--out", tmp_path / "results"]
    assert (
        "1 answered, 0 out of format"
        in cli("evaluate", release, "--model", f"transformers/{tmp_path}/lora", *options).out
    )


def test_explicas_data_is_not_exported_for_training(tmp_path):
    refusal = cli("export", FIXTURES / "format-1/releases/1.0.0", tmp_path / "out", "--format", "chat", expect=2).err
    assert "forbid training" in refusal
    assert not (tmp_path / "out").exists()
