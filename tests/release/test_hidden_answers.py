"""`publish --hide-answers`: each way in which an answer could leak."""

import base64
import io
import json
import shutil

import datasets
import pandas as pd
import pytest
from PIL import Image

import visual_explica
from tests.support.chat import MODEL, completion
from tests.support.commands import cli
from tests.support.made_up import write_made_up
from tests.support.workspaces import FIXTURES, readable_text
from visual_explica.core.files import digest, sha256
from visual_explica.evaluation.hidden_answers import HiddenAnswers
from visual_explica.evaluation.questions_edition import demanded_credits, write_questions_edition
from visual_explica.evaluation.submissions import HiddenEdition
from visual_explica.recipes.explica.tables import LAYOUT
from visual_explica.recipes.registry import ALL_TASKS, recipe_of


def published(release, folder):
    cli("publish", release, folder, "--hide-answers")
    return folder / "1.0.0"


@pytest.fixture(scope="module")
def edition(made_up, tmp_path_factory):
    return published(made_up, tmp_path_factory.mktemp("hidden"))


def read(edition, task, split="test"):
    return pd.read_parquet(edition / f"data/{task}/{split}-00000-of-00001.parquet")


def own_rows(release, task, public):
    """Returns the release's row for each published one."""
    answers = HiddenAnswers(release, recipe_of(release).tasks)
    split = answers.split(ALL_TASKS[task])
    rows = {answers.public_id(ALL_TASKS[task], row): row for row in (*split.hidden, *split.labelled)}
    return pd.DataFrame([rows[item_id] for item_id in public.item_id])


def test_it_holds_no_label_id_gallery_or_secret(made_up, edition):
    names = {path.relative_to(edition).parts[0] for path in edition.rglob("*")}
    assert names == {"data", "README.md", "ATTRIBUTION.md", "croissant.json", "questions.json"}
    tasks = sorted(path.name for path in (edition / "data").iterdir())
    assert tasks == [
        "connective",
        "direction",
        "relation",
        "shortcut",
    ]  # The others quote the sentences.
    assert {tuple(read(edition, task)) for task in tasks} == {
        ("item_id", "images", "question", "options", "answer", "canary")
    }
    assert all(read(edition, task).answer.isna().all() for task in tasks)
    manifest = json.loads((made_up / "manifest.json").read_text())
    rows = pd.read_parquet(made_up / "data/shortcut")
    text = readable_text(edition)
    telling = [
        *rows.sentence_a,
        *rows.item_id,
        *rows.key,
        *rows.image_a_id,
        "earlier_gray",
        manifest["inputs_sha256"][:8],
    ]
    assert [secret for secret in telling if secret in text] == []
    assert set(read(edition, "direction").canary) == {manifest["canary"]}
    assert "hidden answers" in cli("verify", edition, expect=2).err


def test_neither_the_order_of_the_rows_nor_the_gray_picture_tells(made_up, edition):
    public = read(edition, "shortcut")
    own = own_rows(made_up, "shortcut", public)
    assert public.item_id.is_monotonic_increasing
    assert (own.pair_id.diff() == 0).mean() < 0.1
    grays = [
        tuple(len(set(Image.open(io.BytesIO(p["bytes"])).getpixel((9, 9)))) == 1 for p in ps) for ps in public.images
    ]
    assert own.assign(gray=grays).groupby("gray").earlier.agg(lambda sides: (sides == "a").mean()).tolist() == [0.5] * 3
    assert {picture["path"] for pictures in public.images for picture in pictures} == {None}


def test_a_labelled_pair_is_labelled_in_every_task_and_a_submission_is_scored_without_it(made_up, edition, tmp_path):
    labelled = {
        task: set(own_rows(made_up, task, read(edition, task, "validation")).pair_id)
        for task in ("relation", "shortcut")
    }
    assert (labelled["relation"], len(labelled["relation"])) == (labelled["shortcut"], 6)
    loaded = datasets.load_dataset(str(edition), "shortcut", cache_dir=tmp_path)
    assert (len(loaded["test"]), len(loaded["validation"][0]["images"])) == (324, 2)

    public = read(edition, "shortcut")
    own = own_rows(made_up, "shortcut", public)
    assert not labelled["shortcut"] & set(own.pair_id)
    given = public[["item_id"]].assign(answer=own.earlier.where(own.condition != "later_gray", "?"))
    with_labelled = pd.concat([given, read(edition, "shortcut", "validation")[["item_id", "answer"]]])
    scores = visual_explica.score(made_up, with_labelled, task="shortcut")
    assert (scores.items, scores.complete, scores.unknown_ids, scores.figures["grayscale_gap"].value) == (
        324,
        True,
        [],
        1,
    )


def test_no_date_leaks_and_no_labelled_picture_is_asked_about(dated_release, tmp_path):
    edition = published(dated_release, tmp_path)
    pictures = {"test": set(), "validation": set()}
    for path in edition.glob("data/*/*"):
        own = own_rows(dated_release, path.parent.name, pd.read_parquet(path))
        pictures[path.name.partition("-")[0]].update(own.image_ids.explode())
    assert pictures["validation"]
    assert not pictures["validation"] & pictures["test"]
    text = "".join(path.read_text() for path in edition.glob("*.md"))
    text += "".join(pd.concat(map(pd.read_parquet, edition.glob("data/[yse][eoa]*/test-*"))).question)
    images = pd.read_parquet(dated_release / "images.parquet")
    assert [year for year in images.year_from.astype(str) if year in text] == []
    assert "What cannot be hidden" in text


def test_only_the_credits_that_a_license_demands_are_given():
    def image(license, version):
        return {
            "license": license,
            "license_url": f"https://cc.example/{version}/",
            "title": "Paris, 1923",
            "author": version,
            "source_url": None,
            "sha256": "",
        }

    credits = demanded_credits([image("by", "4.0"), image("cc0", "1.0"), image("generated", ""), image("by-sa", "2.0")])
    assert [(credit["license"], credit["title"]) for credit in credits] == [("by-sa", "Paris, 1923"), ("by", None)]


def test_hidden_answers_never_go_beside_a_full_release(release, tmp_path):
    cli("publish", release, tmp_path / "full")
    assert "all its answers" in cli("publish", release, tmp_path / "full", "--hide-answers", expect=2).err
    published(release, tmp_path / "hidden")
    assert "already" in cli("publish", release, tmp_path / "hidden", "--hide-answers").out
    assert "Add --hide-answers" in cli("publish", release, tmp_path / "hidden", expect=2).err
    assert "Add --hide-answers" in cli("publish", release, tmp_path / "hidden/1.0.0", expect=2).err
    assert "Add --hide-answers" in cli("publish", release, tmp_path / "hidden/private/full", expect=2).err
    assert "all its answers" in cli("publish", release, tmp_path, "--hide-answers", expect=2).err
    cli("publish", release, tmp_path / "deep/a/b/c")
    assert "all its answers" in cli("publish", release, tmp_path / "deep", "--hide-answers", expect=2).err
    (tmp_path / "hidden/1.0.0").rename(tmp_path / "hidden/0.9.0")
    assert "Add --hide-answers" in cli("publish", release, tmp_path / "hidden", expect=2).err
    (tmp_path / "full/1.0.0/manifest.json").unlink()  # Its upload was cut short.
    assert "all its answers" in cli("publish", release, tmp_path / "full", "--hide-answers", expect=2).err


def test_the_order_of_the_options_does_not_name_the_row(made_up, edition):
    public = read(edition, "connective")
    own = own_rows(made_up, "connective", public)
    computed = [
        tuple(sorted(options, key=lambda o: digest(i, o)))
        for options, i in zip(public.options, own.item_id, strict=True)
    ]
    assert (public.options.map(tuple) == pd.Series(computed)).mean() < 0.2  # One in 24 is by chance.
    assert all(", ".join(row.options) in row.question for row in public.itertuples())


def test_versions_label_the_same_pairs_and_other_benchmarks_label_others(tmp_path):
    def labelled(release):
        answers = HiddenAnswers(release, recipe_of(release).tasks)
        return {row["pair_id"] for row in answers.split(ALL_TASKS["direction"]).labelled}

    first = labelled(write_made_up(tmp_path / "ours", 50))
    write_made_up(tmp_path / "ours", 51)
    assert len(first & labelled(tmp_path / "ours/1.1.0")) >= 4
    assert len(first & labelled(write_made_up(tmp_path / "theirs", 51))) < 4


def test_dated_pictures_are_shuffled_anew_and_scored_as_they_were_shown(dated_release, tmp_path):
    edition = published(dated_release, tmp_path)
    images = pd.read_parquet(dated_release / "images.parquet").set_index("sha256")
    public = read(edition, "sort")
    shown = [images.loc[[sha256(picture["bytes"]) for picture in pictures]] for pictures in public.images]
    released = set(pd.concat(map(pd.read_parquet, dated_release.glob("data/sort/test-*"))).image_ids.map(tuple))
    assert sum(tuple(pictures.image_id) in released for pictures in shown) < len(shown) / 2

    answers = [",".join(str(place + 1) for place in pictures.year_from.to_numpy().argsort()) for pictures in shown]
    submission = public[["item_id"]].assign(answer=answers)
    assert visual_explica.score(dated_release, submission, task="sort").accuracy == 1
    assert visual_explica.score(dated_release, submission, task="sort", out=tmp_path / "out").accuracy == 1
    with pytest.raises(visual_explica.InputError, match="answers to the task sort, and not to event"):
        visual_explica.score(dated_release, submission, task="event")


def test_an_event_shares_no_picture_with_a_question_about_a_year_or_an_era(dated_release, tmp_path):
    edition = published(dated_release, tmp_path)
    event, year, era = (
        {picture["bytes"] for pictures in read(edition, task).images for picture in pictures}
        for task in ("event", "year", "era")
    )
    assert all((event, year, era))
    assert not event & (year | era)


@pytest.mark.parametrize(
    ("release_name", "edition_name"),
    [("generated-format-1", "generated-format-1/hidden"), ("chronology-format-1", "hidden-chronology-format-1")],
)
def test_submissions_to_a_stored_edition_are_still_scored(release_name, edition_name):
    submissions = sorted((FIXTURES / edition_name).glob("right-*.csv"))
    assert len(submissions) == 4
    for path in submissions:
        scores = visual_explica.score(FIXTURES / release_name / "releases/1.0.0", path, task=path.stem[len("right-") :])
        assert (scores.accuracy, scores.complete, scores.unknown_ids) == (1, True, [])


def test_a_model_takes_the_edition_and_the_lead_scores_its_submission(made_up, edition, tmp_path, chat):
    """The mock knows each picture's answer, as a model that saw perfectly would."""
    truth = {}
    for split in ("test", "validation"):
        public = read(edition, "direction", split)
        for pictures, earlier in zip(public.images, own_rows(made_up, "direction", public).earlier, strict=True):
            truth[base64.b64encode(pictures[0]["bytes"]).decode()] = {"a": "left", "b": "right"}[earlier]

    def answer(request):
        url = request["messages"][0]["content"][0]["image_url"]["url"]
        return completion(f"- Answer: {truth[url.partition(',')[2]]}")

    chat.answer, out = answer, tmp_path / "out"
    command = ["evaluate", edition, "--task", "direction", "--out", out]
    assert "120 requests" in cli(*command, "--model", MODEL, "--dry-run").out
    assert "no reply yet: 103" in cli(*command, "--model", MODEL, "--limit", 5).out
    submission = visual_explica.evaluate(edition, model=MODEL, task="direction", out=out)
    [labelled] = submission.scores
    assert (labelled.accuracy, labelled.items, labelled.complete, len(chat.requests)) == (1, 12, True, 120)
    assert labelled.baselines == {"chance": 0.5, "majority": 0.5}
    assert (submission.files, submission.unanswered) == ({"direction": out / "submission-direction.csv"}, 0)

    scores = visual_explica.score(made_up, submission.files["direction"], task="direction", out=tmp_path / "lead")
    assert (scores.accuracy, scores.items, scores.complete) == (1, 108, True)
    visual_explica.results(made_up, out=tmp_path / "lead", by="topic", zero_shot=False)
    assert "[incomplete" not in "".join(path.read_text() for path in tmp_path.glob("lead/*/tables/*.csv"))

    assert "108 hidden items" in next(tmp_path.glob("lead/*/report.html")).read_text()
    assert "hidden edition" in next(tmp_path.glob("lead/*/tables/overview.tex")).read_text()

    before = submission.files["direction"].read_bytes()
    other = visual_explica.evaluate(edition, model=f"{MODEL}2", task="direction", out=out, limit=1)
    assert (other.files["direction"].parent.parent, submission.files["direction"].read_bytes()) == (out, before)
    assert "neither --prompt nor" in cli(*command, "--model", MODEL, "--control", "all", expect=2).err
    assert "cannot be 'captioned'" in cli("evaluate", edition, "--model", MODEL, "--task", "captioned", expect=2).err


def test_every_task_of_a_stored_edition_can_be_taken_and_a_failure_is_no_answer(tmp_path, chat, caplog):
    [edition] = (FIXTURES / "hidden-chronology-format-1").glob("**/questions.json")
    chat.answer = lambda _: completion("2", "length" if len(chat.requests) % 2 else "stop")
    submission = visual_explica.evaluate(edition.parent, model=MODEL, out=tmp_path)
    assert len(submission.files) == 4
    release = FIXTURES / "chronology-format-1/releases/1.0.0"
    caplog.clear()
    scores = visual_explica.score(release, submission.files["era"], task="era")
    assert ("token limit" in caplog.text, "--max-tokens" in caplog.text) == (True, False)
    assert (scores.missing_ids, scores.unknown_ids, scores.truncated > 0) == ([], [], True)


def test_an_edition_loads_and_a_damaged_one_does_not(edition, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    labelled = visual_explica.load(edition, "direction", "validation")
    assert (len(labelled), set(labelled["answer"]), labelled[0]["images"][0].mode) == (12, {"left", "right"}, "RGB")
    assert set(visual_explica.load(edition)["task"]) == {"connective", "direction", "relation", "shortcut"}
    damaged = shutil.copytree(edition, tmp_path / "copy")
    next(damaged.glob("data/relation/test-*")).write_bytes(b"PAR1")
    with pytest.raises(visual_explica.InputError, match="missing or damaged"):
        visual_explica.load(damaged, "relation")


@pytest.mark.parametrize("is_draft", [True, False])
def test_an_edition_is_known_for_a_draft_without_its_card(made_up, tmp_path, is_draft):
    release = shutil.copytree(made_up, tmp_path / "1.0.0")
    manifest = json.loads((release / "manifest.json").read_text())
    (release / "manifest.json").write_text(json.dumps(manifest | {"draft": is_draft}))
    write_questions_edition(release, tmp_path / "edition", LAYOUT, [ALL_TASKS["direction"]])
    (tmp_path / "edition/README.md").unlink()
    assert HiddenEdition(tmp_path / "edition").is_draft == is_draft


def test_only_the_pictures_of_the_questions_asked_are_unpacked(edition, monkeypatch):
    unpacked = []
    monkeypatch.setattr("visual_explica.evaluation.submissions.cached_picture", unpacked.append)
    part = HiddenEdition(edition).part(ALL_TASKS["direction"], limit=2)
    assert (len(part.asked), len(part.hidden)) == (4, 108)
    assert len(unpacked) == sum(len(request.pictures) for request in part.asked)


def test_the_folder_that_was_published_to_leads_to_its_edition(edition, tmp_path):
    assert str(edition) in cli("evaluate", edition.parent, "--model", MODEL, "--out", tmp_path, expect=2).err
