"""The answers here are scripted."""

import re
from datetime import UTC, datetime
from types import SimpleNamespace
from uuid import uuid4

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.drawings import write_on
from tests.support.cards import card_says
from tests.support.chronology import edit_metadata, images_of
from tests.support.commands import cli, status
from tests.support.label_studio import open_queue
from tests.support.pages import assert_readable
from tests.support.workspaces import logged, readable_text, versions
from visual_explica.annotation.label_studio.forms import Annotation
from visual_explica.core.errors import InputError
from visual_explica.core.files import file_sha256
from visual_explica.core.settings import ReviewSettings
from visual_explica.recipes.chronology.checking.checks import check_pictures
from visual_explica.recipes.chronology.checking.decisions import CheckAnswer, CheckLog
from visual_explica.recipes.chronology.checking.form import CHECK_FORM
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.dating import date_picture
from visual_explica.recipes.chronology.lead import CheckLead
from visual_explica.recipes.chronology.settings import ChronologyConfig
from visual_explica.workspace.folder import Workspace
from visual_explica.workspace.store import Store

ID = "a" * 64


class Checks:
    def __init__(self, path):
        self.log, self.date, self.config = CheckLog(path / "log.jsonl"), "1930s", ReviewSettings()

    @property
    def standing(self):
        return check_pictures(
            [CollectionPicture(ID, date_picture([{"date": self.date}], None))], self.log, (), self.config
        )[0]

    def answer(self, *said, offer=None):
        """Each is a choice and what is typed, by another annotator."""
        offer = offer or self.standing.offer
        for number, (choice, _, typed) in enumerate(each.partition(" ") for each in said):
            result = [
                {"from_name": "verdict", "value": {"choices": [choice]}},
                {"from_name": "corrected", "value": {"text": [typed]}},
            ]
            now = datetime.now(UTC)
            annotation = Annotation(id=1, result=result, was_cancelled=choice == "skip", created_at=now, updated_at=now)
            origin = {"annotator": f"{number}@example.org", "at": now, "answer_id": uuid4().hex, "task_id": "1"}
            self.log.append([CheckAnswer(**offer.model_dump() | CHECK_FORM.read(offer, annotation) | origin)])
        self.log = CheckLog(self.log._path)
        return self.standing


@pytest.fixture
def checks(tmp_path):
    return Checks(tmp_path)


@pytest.mark.parametrize(
    ("annotators", "said", "state", "outcome"),
    [
        (1, ["keep"], "kept", "1930 to 1939"),
        (1, ["keep 1936"], "waiting", "1930 to 1939"),
        (1, ["keep 1930-39"], "kept", "1930 to 1939"),
        (1, ["wrong_date 1952"], "kept", "1952"),
        (1, ["unfit 1952"], "excluded", "unfit"),
        (1, ["correct whenever"], "waiting", "1930 to 1939"),
        (1, ["correct"], "waiting", "1930 to 1939"),
        (1, ["skip"] * 3, "needs_lead", "1930 to 1939"),
        (2, ["keep"], "waiting", "1930 to 1939"),
        (2, ["keep", "correct 1930-39"], "kept", "1930 to 1939"),
        (2, ["correct 1936", "correct 1937"], "needs_lead", "1930 to 1939"),
        (3, ["correct May 1936", "keep", "correct 1936"], "kept", "1936"),
        (3, ["keep", "unfit", "keep"], "needs_lead", "1930 to 1939"),
        (3, ["wrong_date", "shows_its_date"], "excluded", "shows_its_date"),
    ],
)
def test_a_majority_decides(checks, annotators, said, state, outcome):
    checks.config = ReviewSettings(annotators=annotators)
    standing = checks.answer(*said)
    assert (standing.state, str(standing.reason or standing.picture.dating.span)) == (state, outcome)


@pytest.mark.parametrize(("said", "state"), [("keep", "waiting"), ("wrong_date", "waiting"), ("unfit", "excluded")])
def test_an_answer_counts_for_the_date_that_was_shown(checks, said, state):
    before = checks.answer(said)
    checks.date = "1950s"
    assert checks.standing.state == state
    checks.date = "1930s"
    assert checks.standing == before


def test_a_doubtful_picture_cannot_be_kept_without_a_date_nor_enter_a_draft(checks):
    checks.date = "after 1900"
    assert "no date was typed" in checks.answer("keep").note
    checks.config = ReviewSettings(mode="auto")
    assert checks.standing.reason == "doubtful_date"


def test_an_annotator_keeps_rejects_and_corrects_by_keyboard(studio, lead, dated, browser, tmp_path):
    markup = 'A <b>town</b> for $note & "more"'
    edit_metadata(dated, lambda rows: rows.iloc[[0, 1, 4]].assign(title=markup, source_url="https://x.example/?a=<b>"))
    assert "3 pictures wait for annotators" in cli("build", dated, "--review", "label-studio").out
    page, seen = open_queue(browser, studio, dated), []
    for number, key in enumerate("kdv"):
        heading = page.locator(".check .date .lsf-htx-richtext")
        expect(heading).to_have_text(
            re.compile("|".join(each for each in ("1710", "1725", "1770") if each not in seen))
        )
        page.wait_for_function("document.querySelector('.check .picture img')?.naturalWidth")
        seen.append(heading.inner_text())
        expect(page.locator(".check .about")).to_have_text(f"{markup}https://x.example/?a=%3Cb%3E")
        if number == 0:
            for pressed, widths in (("z", "> 1300"), ("Escape", "< 1000")):
                page.keyboard.press(pressed)
                page.wait_for_function(f"document.querySelector('.check .picture img').width {widths}")
            assert_readable(page, tmp_path / "check", ".screen")
        page.keyboard.press(key)
        expect(page.locator(".verdict .ant-radio-wrapper-checked")).to_have_count(1)
        page.screenshot(path=tmp_path / f"task-{number}.png")
        if key == "d":
            page.keyboard.type("1234")  # Before Tab, as people do.
            expect(page.locator("input[name=correct]")).to_be_checked()
            page.keyboard.press("Tab")
            expect(page.locator(".typing input")).to_be_focused()
            page.keyboard.type("1740s")
            page.keyboard.press("Enter")
            page.screenshot(path=tmp_path / "typed.png")
        with page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST"):
            page.keyboard.press("Control+Enter")

    cli("build", dated)
    assert [(each["date"], each["kind"], each["corrected"], each["reason"]) for each in logged(dated)] == [
        (seen[0], "keep", None, None), (seen[1], "correct", [1740, 1749], None),
        (seen[2], "reject", None, "shows_its_date"),
    ]  # fmt: skip
    assert (status(dated)["pictures"]["kept"], status(dated)["exclusions"]) == (2, {"shows_its_date": 1})
    release = dated / "releases" / versions(dated)[-1]
    assert set(zip(*(images_of(release)[name] for name in ("date", "checked_by")), strict=True)) == {
        (seen[0], "human"),
        ("1740s", "human"),
    }
    assert "Draft" not in (release / "README.md").read_text()
    assert studio.login["username"] not in readable_text(release)


@pytest.mark.parametrize(
    ("shown", "typed", "state"),
    [
        ("1845", "190", "needs_lead"), ("1845", "1485", "needs_lead"), ("1845", "845-1860", "needs_lead"),
        ("after 1840", "190", "needs_lead"), ("1845", "1860s", "kept"), ("1500 BCE", "1400 BCE", "kept"),
    ],
)  # fmt: skip
def test_one_annotators_large_move_of_a_date_goes_to_the_lead(tmp_path, shown, typed, state):
    checks = Checks(tmp_path)
    checks.date = shown
    assert checks.answer(f"correct {typed}").state == state


def test_a_typed_circa_gets_the_width_that_is_set(tmp_path):
    checks = Checks(tmp_path)
    checks.answer("correct ca. 1920")
    picture = CollectionPicture(ID, date_picture([{"date": checks.date}], None))
    [check] = check_pictures([picture], checks.log, (), checks.config, circa=5)
    assert str(check.picture.dating.span) == "1915 to 1925"


@pytest.mark.parametrize("is_pulled_first", [True, False])
@pytest.mark.parametrize("was_settled", [True, False])
def test_undoing_a_reopen_never_drops_a_vote(checks, is_pulled_first, was_settled, tmp_path):
    def rule(command, *arguments):
        workspace = Workspace.create(tmp_path / "ws", ChronologyConfig, {})
        lead = CheckLead(workspace, Store(None), SimpleNamespace(ids=lambda: [ID]), None, None)
        lead.log = checks.log
        lead.apply(getattr(lead, command)(ID, *arguments))

    checks.answer("keep")
    if was_settled:
        rule("settle", "1931")
    rule("reopen")
    offer = checks.standing.offer
    if is_pulled_first:
        checks.answer("unfit", offer=offer)
        with pytest.raises(InputError, match="their answers count"):
            rule("undo")
    else:
        rule("undo")
        assert checks.standing.state == "kept"
        checks.answer("unfit", offer=offer)
    assert (checks.standing.state, checks.standing.is_reported) == ("excluded", True)


def test_the_lead_can_keep_a_picture_that_ocr_dropped(dated):
    picture = next((dated / "sample/pictures").rglob("*.jpg"))
    write_on(Image.open(picture), "12 May 1901", 30).save(picture)
    cli("build", dated)
    before = status(dated)
    assert before["exclusions"]["visible_date"] == 1
    image = file_sha256(picture)
    cli("settle", dated, image, "--date", "1901")
    cli("build", dated)
    after = status(dated)
    assert (after["pictures"]["kept"], after["overruled"]) == (before["pictures"]["kept"] + 1, 1)
    assert card_says(dated / "releases" / versions(dated)[-1], "lead", "kept", 1, "picture")


def test_a_date_that_lacks_a_digit_is_refused_and_a_long_move_is_named(dated):
    image = file_sha256(next((dated / "sample/pictures").rglob("*.jpg")))
    assert "seems to lack a digit" in cli("settle", dated, image, "--date", "172", expect=2).err
    assert not (dated / "annotations/decisions.jsonl").exists()
    printed = cli("settle", dated, image, "--date", "172 CE")
    assert "a long way" in printed.err
    assert f"Picture {image[:12]} gets another date" in printed.out


def test_undoing_an_exclusion_brings_the_original_back_and_not_its_smaller_copy(dated):
    folder = dated / "sample/pictures"
    table = pd.read_csv(folder / "metadata.csv", dtype=str)
    released = set(pd.read_parquet(dated / "releases/1.0.0/images.parquet").image_id)
    original = max(
        (folder / name for name in table.file_name if file_sha256(folder / name) in released), key=file_sha256
    )
    image = Image.open(original)
    image.resize((image.width * 9 // 10, image.height * 9 // 10)).save(folder / "copy.jpg")
    assert file_sha256(folder / "copy.jpg") < file_sha256(original)
    row = table[table.file_name == original.relative_to(folder).as_posix()].assign(file_name="copy.jpg")
    pd.concat([table, row]).to_csv(folder / "metadata.csv", index=False)

    assert "stops being kept: the lead excluded it" in cli("drop", dated, file_sha256(original)).out
    cli("build", dated)
    assert f"Picture {file_sha256(original)[:12]} becomes kept" in cli("undo", dated, file_sha256(original)).out
    cli("build", dated)
    images = set(pd.read_parquet(dated / "releases" / status(dated)["release"] / "images.parquet").image_id)
    assert images & {file_sha256(original), file_sha256(folder / "copy.jpg")} == {file_sha256(original)}


def test_a_picture_that_the_lead_keeps_counts_as_checked_until_its_date_changes(dated):
    def checked():
        cli("build", dated)
        images = pd.read_parquet(dated / "releases" / status(dated)["release"] / "images.parquet")
        return list(images[images.checked_by == "human"].image_id)

    image_id = pd.read_parquet(dated / "releases/1.0.0/images.parquet").image_id[0]
    cli("keep", dated, image_id)
    assert checked() == [image_id]
    folder = dated / "sample/pictures"
    table = pd.read_csv(folder / "metadata.csv", dtype=str)
    is_it = [file_sha256(folder / name) == image_id for name in table.file_name]
    table.loc[is_it, "date"] = "1955"
    table.to_csv(folder / "metadata.csv", index=False)
    assert checked() == []
