"""The study on our own page, through its real server. Every rater is a script."""

import csv
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pandas as pd
import pytest

from tests.support.commands import cli, settings, status
from tests.support.link import Visitor, served_page, share_of, study_log
from tests.support.workspaces import CAT, copy_workspace, logged, readable_text, versions
from visual_explica.recipes.explica.picking.decisions import PickLog
from visual_explica.study.link.opening import Opening
from visual_explica.study.link.screens import show_question
from visual_explica.study.pictures import ShownPictures
from visual_explica.study.records import Finish, RaterRuling, Share
from visual_explica.workspace.folder import Workspace


@pytest.fixture(scope="module")
def linked_workspace(released_workspace, tmp_path_factory):
    """Has a study of `direction` that needs four people, who each answer three questions."""
    root = copy_workspace(released_workspace, tmp_path_factory.mktemp("linked") / "ws")
    chosen = settings(study__min_seconds=0, study__completion_code="DONE 42", study__leave_out=["Barred"])
    cli("study", root, "--link", "--task", "direction", "--raters", 2, *chosen)
    return root


@pytest.fixture
def linked(linked_workspace, tmp_path):
    return copy_workspace(linked_workspace, tmp_path / "ws")


@pytest.fixture
def links(linked):
    with served_page(linked) as both:
        yield both


@pytest.fixture
def visit(linked, links):
    return lambda rater, **options: Visitor(linked, links[0], rater, **options)


def reconfigure(root, **changes):
    """Changes what a build would hand to the server, in less time."""
    path = Workspace(root).opening
    opening = Opening.read(path)
    places = changes.pop("places", opening.places)
    opening.model_copy(update={"config": opening.config.model_copy(update=changes), "places": places}).write(path)


def questions(entries):
    return {asked.question_id for asked in entries if asked.role == "question"}


def test_a_dry_run_gives_places_minutes_cost_and_the_link_that_the_study_then_has(released):
    # With more tasks, a share's length depends on the pictures' ids, and the best hits differ between processors.
    tasks = ("--task", "direction", "--task", "relation")
    options = ("--link", "--minutes", 5, *tasks, *settings(study__hourly_rate=16, study__url="https://lab.example/s/"))
    printed = cli("study", released, *options, "--dry-run").out
    # Consent takes 30 s, and each of a share's 14 screens takes 10 s.
    assert "Places to buy: 6, of 3 min each. At 16 an hour, each pays 0.80. With a fee of 33%, all cost 6.38" in printed
    [link] = re.findall(r"https://lab\.example/s/\w+/\?PROLIFIC_PID=\{\{%PROLIFIC_PID%}}\S*", printed)
    assert not (released / "study/answers.jsonl").exists()
    assert link in cli("study", released, *options).out


def test_a_study_goes_from_consent_to_a_release_that_holds_no_id_and_no_secret(linked, links, visit):
    declined = visit("p-declines").do("answer", "decline")
    careless = visit("=p-careless<b>").agree().finish(attentive=False)
    ends = [visit(f"p-careful-{number}").agree().finish() for number in range(4)]
    assert {(end["code"], end["return_url"]) for end in ends} == {
        ("DONE 42", "https://app.prolific.com/submissions/complete?cc=DONE%2042")
    }
    assert visit("p-late").screen["name"] == "closed"

    cli("study", linked)
    study = status(linked)["study"]
    assert [declined["code"], careless["code"]] == [
        study["link"]["codes"][how] for how in ("no_consent", "failed_checks")
    ]
    assert len({declined["code"], careless["code"], "DONE 42"}) == 3
    assert [rater["state"] for rater in study["raters"]] == ["declined"] + ["finished"] * 5
    release = linked / "releases/1.0.1"
    cli("verify", release)
    assert pd.read_parquet(release / "data/default").right_votes_direction.tolist() == [2] * 6
    private = ["p-care", "p-declines", "DONE 42", "Barred", *(link.split("/")[-2] for link in links)]
    assert [text for text in private if text in readable_text(release)] == []
    assert "127.0.0.1" not in (linked / "study/answers.jsonl").read_text()
    assert "=p-careless&lt;b&gt;" in (linked / "report.html").read_text()

    assert "rater-3 is p-careful-0" in cli("rater", linked, "p-careful-0", "--drop").out
    assert "have not agreed" in cli("rater", linked, "p-declines", "--keep", expect=2).err
    assert cli("payments", linked).out.split() == ["=p-careless<b>", *(f"p-careful-{number}" for number in range(4))]
    cli("payments", linked, "--refuse", "rater-2")
    table = list(csv.DictReader(io.StringIO(cli("payments", linked, "--csv").out.removeprefix("\ufeff"))))
    assert [table[1][column] for column in ("id", "approve", "outcome")] == ["'=p-careless<b>", "no", "failed_checks"]
    assert [table[2][column] for column in ("approve", "counted")] == ["yes", "0"]


def test_declining_ends_it(visit, linked):
    rater = visit("p")
    consent = rater.step("answer", "agree")
    assert rater.do("answer", "decline")["outcome"] == "no_consent"
    assert rater.http.post("step", json=consent | {"turn": 1}).json()["outcome"] == "no_consent"
    assert not [record for record in study_log(linked).decisions if isinstance(record, Share)]


def test_the_browser_gets_no_answer_no_id_no_mark_of_a_check_and_no_early_code(visit, linked):
    rater = visit("p").agree()
    assert rater.do("answer", "right")["feedback"].startswith("A good answer here is: left. The glass falls")
    assert rater.do("answer", "right")["feedback"].startswith("Yes.")
    del rater.received[:-1]
    rater.answer()
    share = share_of(linked, "p")
    items = pd.read_parquet(linked / "releases/1.0.0/data/default")
    telling = [*items.key, *items.image_a_id, *items.sentence_a, "check", "expected", "DONE"]
    telling += [name for asked in share for name in (asked.question_id, *asked.pictures)]
    assert [text for text in telling if text in "".join(rater.received)] == []
    shown = [json.loads(text)["question"] for text in rater.received[:-1]]
    assert (
        len({(each["text"], each["is_practice"], len(each["pictures"]), len(each["choices"])) for each in shown}) == 1
    )
    assert {tuple(choice["value"] for choice in each["choices"]) for each in shown} == {("left", "right")}
    assert {json.loads(text)["feedback"] for text in rater.received[1:]} == {""}


def test_no_code_is_given_before_the_last_answer(visit):
    assert visit("p").agree().answer(5).do("finish")["code"] == ""


def test_a_repeated_step_and_a_stale_tab_add_nothing_and_another_browser_goes_on(visit, linked):
    first = visit("p").agree().answer(2)
    second = visit("p")
    assert second.screen["question"] == first.screen["question"]
    step = first.step("answer", "left")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: first.http.post("step", json=step), range(4)))
    assert second.do("answer", "right")["left"] == first.screen["left"] - 1
    assert (second.screen["is_behind"], first.screen["is_behind"]) == (True, False)
    second.do("back")
    first.http.post("step", json=step)  # It arrives late, once its question is open again.
    assert [(each.kind, each.given) for each in study_log(linked).versions()[3:]] == [
        ("answer", "left"), ("taken_back", None),
    ]  # fmt: skip


def test_only_the_last_answer_can_be_taken_back_and_then_the_new_one_counts(visit, linked):
    rater = visit("p").agree()
    assert rater.do("back")["turn"] == 1
    while rater.screen["left"]:
        rater.do("answer", "cannot tell" if rater.asked.expected != "cannot tell" else "left")
        left = rater.do("back")["left"]
        assert rater.do("back")["left"] == left
        rater.answer(1)
    assert rater.do("finish")["outcome"] == "complete"
    assert rater.do("back")["name"] == "end"
    [row] = csv.DictReader(io.StringIO(cli("payments", linked, "--csv").out))
    assert (row["answers"], row["counted"], row["failed_checks"]) == ("3", "3", "0")


def test_a_rater_gets_only_their_own_pictures_and_answers_only_their_own_questions(visit, linked, links):
    one, other = visit("one").agree().answer(2), visit("other").agree().answer(2)
    [own], [others] = one.screen["question"]["pictures"], other.screen["question"]["pictures"]
    assert one.http.get(own).content == (linked / f"images/shown/{one.asked.pictures[0]}.jpg").read_bytes()
    assert all(one.http.get(url).is_success for url in one.screen["upcoming"])
    mixed = "/".join([*own.split("/")[:2], *others.split("/")[2:]])
    for path in (mixed, own[:-1] + "1", "../report.html", "%2e%2e/status.json", "index.html", "../wrong-secret/"):
        assert one.http.get(path).status_code == 404
    assert one.http.post("step", json=other.step("answer", "left")).json()["turn"] == one.screen["turn"]
    assert httpx.post(links[0][:-2] + "x/step", json={}).status_code == 404


@pytest.mark.parametrize(
    ("query", "body", "code"),
    [
        ({"PROLIFIC_PID": "{{%PROLIFIC_PID%}}"}, b"{}", 400),
        ({"id": "a\nb"}, b"{}", 400), ({"id": "x" * 200}, b"{}", 400),
        ({}, b"[", 400), ({}, b'{"seconds": -1}', 400),
        ({}, b'{"own_id": "one@example.org"}', 400), ({}, b" " * 9999, 413),
    ],
    ids=["placeholder", "line break", "long id", "no JSON", "negative time", "another's id", "large"],
)  # fmt: skip
def test_a_bad_request_is_refused(links, query, body, code):
    assert httpx.post(f"{links[0]}step", params=query, content=body).status_code == code


def test_an_empty_or_unoffered_answer_is_refused(visit):
    rater = visit("p").agree()
    assert [rater.http.post("step", json=rater.step("answer", given)).status_code for given in ("", "up")] == [400, 400]


def test_one_raters_flood_is_slowed_and_holds_up_nobody_else(visit, monkeypatch):
    monkeypatch.setattr("visual_explica.web.raters_server._RATER_LIMIT", (5, 0))
    rater = visit("p").agree()
    assert [rater.http.post("step", json={}).status_code for _ in range(6)] == [200] * 5 + [429]
    assert visit("other").agree().screen["name"] == "question"


def test_people_who_arrive_at_once_get_no_share_twice_and_an_abandoned_one_goes_on(visit, linked):
    crowd = [visit(f"p{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        admitted = [rater for rater in pool.map(Visitor.agree, crowd) if rater.screen["name"] == "question"]
    dealt = [question for rater in admitted for question in questions(share_of(linked, rater.rater))]
    assert (len(admitted), len(dealt), len(set(dealt))) == (4, 12, 6)
    for rater in admitted[1:]:
        rater.finish()

    reconfigure(linked, idle_minutes=1e-9)
    visit("next").agree()
    assert questions(share_of(linked, "next")) == questions(share_of(linked, admitted[0].rater))
    assert admitted[0].finish()["outcome"] == "complete"  # Someone who comes back is still paid.


def test_places_are_capped_and_pickers_and_named_ids_get_none(visit, linked):
    assert visit("One@example.org", parameter="id").screen["name"] == "closed"
    assert visit("barred").screen["name"] == "left_out"
    reconfigure(linked, places=1)
    waiting = visit("second")
    visit("first").agree()
    assert waiting.agree().screen["name"] == "closed"


def test_the_preview_counts_nothing(linked, links):
    before = (linked / "study/answers.jsonl").read_bytes()
    lead = Visitor(linked, links[1], "lead").agree()
    assert lead.http.get(lead.screen["question"]["pictures"][0]).is_success
    while lead.screen["left"]:
        lead.do("answer", "left")
    assert (lead.do("finish")["code"], lead.screen["return_url"]) == ("PREVIEW", None)
    assert (linked / "study/answers.jsonl").read_bytes() == before


def test_a_new_release_disturbs_nobody_and_only_a_ban_takes_a_question_away(visit, linked):
    rater = visit("p").agree().answer(2)
    on_screen = rater.screen["question"]
    cli("build", linked, "--set", "release.jpeg_quality=70")
    assert len(versions(linked)) == 2
    assert rater.do("look")["question"] == on_screen
    assert rater.http.get(on_screen["pictures"][0]).is_success

    left = rater.screen["left"]
    cli("ban", linked, next(decision["pick"] for decision in logged(linked) if decision["sentence"] == CAT))
    assert rater.do("look")["left"] == left - 1


@pytest.mark.parametrize("how", ["ban", "report"])
def test_a_ban_or_a_report_takes_a_picture_off_the_page_and_the_disk_with_no_build(visit, linked, how):
    rater = visit("p").agree()
    while rater.asked.role != "question":
        rater.answer(1)
    [url], image_id, [file] = rater.screen["question"]["pictures"], rater.asked.image_ids[0], rater.asked.pictures
    if how == "ban":
        cli("ban", linked, image_id)
    else:
        log = PickLog(linked / "annotations/decisions.jsonl")
        log.append([log.decisions[0].model_copy(update={"reported": (image_id,)})])
    assert rater.http.get(url).status_code == 404
    assert not (linked / f"images/shown/{file}.jpg").exists()
    visit("newcomer").agree()
    assert [asked for asked in share_of(linked, "newcomer") if image_id in asked.image_ids] == []
    if how == "report":
        cli("allow", linked, image_id)
        assert rater.http.get(url).status_code == 404
        cli("build", linked)
        assert rater.http.get(url).is_success


def test_a_cut_off_line_and_a_full_disk_lose_no_acknowledged_answer(visit, linked, monkeypatch):
    rater = visit("p").agree().answer(1)
    with (linked / "study/answers.jsonl").open("ab") as log:
        log.write(b'{"kind": "ans')
    rater.answer(1)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left on device")))
        assert rater.http.post("step", json=rater.step("answer", "left")).status_code == 503
    study_log(linked).append([RaterRuling(kind="keep", rater="p", at=datetime.now(UTC))])
    rater.finish()
    log = study_log(linked)
    assert [each.question_id for each in log.versions()[1:]] == [each.question_id for each in share_of(linked, "p")]
    assert isinstance(log.decisions[-1], Finish)


def test_a_closed_link_lets_those_who_have_begun_finish_and_opens_again(visit, linked):
    begun = visit("p-begun").agree().answer(3)
    at_the_door = visit("p-at-the-door")
    assert "closed to newcomers" in cli("study", linked, "--no-link").out
    assert at_the_door.agree().screen["name"] == visit("p-late").screen["name"] == "closed"
    assert begun.finish()["code"] == "DONE 42"
    assert "closed to newcomers" in cli("study", linked).out
    cli("study", linked, "--link")
    assert visit("p-late").screen["name"] == "consent"


def test_a_study_is_not_complete_while_a_rater_lacks_their_code(visit, linked):
    for number in range(3):
        visit(f"p-{number}").agree().finish()
    last = visit("p-last").agree().answer()
    assert visit("p-late").screen["name"] == "full"
    assert "not every rater has their code" in cli("study", linked).out
    assert not status(linked)["study"]["complete"]
    last.do("finish")
    assert "is complete" in cli("study", linked).out


def test_skipping_fails_no_check_and_is_remarked_on_before_payment(visit, linked):
    assert visit("p-no-checks").agree().finish(skips=["check"])["outcome"] == "complete"
    assert visit("p-no-questions").agree().finish(skips=["question"])["outcome"] == "complete"
    visit("p-diligent").agree().finish()
    listed = cli("payments", linked)
    assert listed.out.split() == ["p-no-checks", "p-no-questions", "p-diligent"]
    assert listed.err.splitlines() == [
        "rater-1 (p-no-checks) is listed, but passed none of 4 attention checks, and skipped most.",
        "rater-2 (p-no-questions) is listed, but skipped 3 of 3 questions.",
    ]
    assert "skipped 3 of 3 questions" in cli("payments", linked, "--csv").out
    cli("study", linked)
    assert "skipped 3 of 3 questions" in (linked / "report.html").read_text()


def test_a_checks_card_names_its_answer_as_the_button_does(released, monkeypatch):
    drawn = {}
    add_cards = ShownPictures.add_cards

    def note_cards(pictures, texts, view):
        names = add_cards(pictures, texts, view)
        drawn[names] = texts[0]
        return names

    monkeypatch.setattr(ShownPictures, "add_cards", note_cards)
    cli("study", released, "--task", "shortcut")
    for check in study_log(released).asked().values():
        if check.role == "check" and check.expected != "cannot tell":
            choices = show_question(check, "", [], is_joined=False).choices
            assert [(choice.label, choice.key) for choice in choices] == [("Picture 1", "1"), ("Picture 2", "2")]
            [label] = [choice.label for choice in choices if choice.value == check.expected]
            assert drawn[check.pictures].endswith(label)
    assert drawn
