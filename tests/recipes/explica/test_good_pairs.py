"""Scenes, the judge, and pairs that are generated whole. The models are mocks, and people's answers are scripted."""

import json
import math
import time
from types import SimpleNamespace

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.cards import card_says
from tests.support.chat import MODEL, completion, refusal
from tests.support.commands import cli, status
from tests.support.label_studio import values
from tests.support.pictures import write_csv
from tests.support.workspaces import (
    ASTRONAUT,
    CAT,
    COFFEE,
    ROCKET,
    SENTENCES,
    log_answers,
    open_offers,
    readable_text,
    stored,
)
from visual_explica.core.files import file_sha256
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, Query
from visual_explica.recipes.explica.picking.plan import Plan
from visual_explica.recipes.explica.picking.whole_pairs import with_drawing_order
from visual_explica.recipes.explica.scenes.writing import read_scenes, scene_prompt, writing_order
from visual_explica.recipes.explica.selection import read_selection
from visual_explica.recipes.explica.settings import PairsConfig
from visual_explica.recipes.explica.steps.scenes import write_scenes
from visual_explica.serving import watcher
from visual_explica.serving.watcher import Watcher
from visual_explica.workspace.folder import Workspace

SPILL, MOP = "Ann spilled the milk.", "Ann mopped the floor."
QUERIES = {
    SPILL: Query(SPILL, "", "", "A person spilled the milk.", ("spill", "milk")),
    MOP: Query(MOP, "", "", "A person mopped the floor.", ("mop", "floor")),
}
PAIR = Pair(0, (Item(SPILL, MOP, Connective.SO),))


def scenes_reply(first, second, cast="a woman in green", visible=True):
    scenes = [{"moment": moment, "keywords": ["hold", "thing"], "visible": visible} for moment in (first, second)]
    written = json.dumps({"cast": cast, "setting": "a kitchen", "scenes": scenes})
    return f"<think>{{}}</think>Here:\n```json\n{written}\n```"


def text_of(request):
    return " ".join(part.get("text", "") for part in request["messages"][0]["content"])


def test_the_writer_gets_the_same_prompt_whatever_the_label_or_the_tables_order():
    others = [Pair(0, (Item(MOP, SPILL, Connective.SO),)), Pair(7, (Item(SPILL, MOP, Connective.AFTER),))]
    assert {scene_prompt(pair, QUERIES, 0) for pair in others} == {scene_prompt(PAIR, QUERIES, 0)}
    assert {writing_order(PAIR, seed)[0] for seed in range(9)} == {SPILL, MOP}


@pytest.mark.parametrize(
    ("moment", "fault"),
    [
        ("A woman mops up spilled milk one afternoon.", ""), ("A woman mops after an accident.", "order"),
        ("A woman mops while spilling milk.", "other event"), ("A woman mops by a sign that says WET.", "text"),
        ("A beekeeper mops.", "example"), ("", "missing"),
        ("An Asian woman mops.", "race"), ("A woman in a wheelchair mops.", "disability"),
    ],
)  # fmt: skip
def test_a_moment_that_breaks_a_rule_is_not_used(moment, fault):
    moments = {MOP: moment, SPILL: "Milk pours from a glass."}
    reply = scenes_reply(*(moments[sentence] for sentence in writing_order(PAIR, 0)), cast="a Muslim woman")
    scenes = read_scenes(reply, PAIR, QUERIES, 0)
    assert (scenes[MOP].moment, scenes[SPILL].moment) == ("" if fault else moment, moments[SPILL])
    assert fault in scenes[MOP].note
    assert (scenes[MOP].cast, scenes[MOP].setting) == ("", "a kitchen")


def test_scenes_are_searched_for_and_the_leads_edit_wins(workspace, chat):
    settings = {"scenes.model": MODEL, "generation.enabled": False}
    assert f"Scenes, by {MODEL}: 3 requests." in ve.build(workspace, settings=settings, dry_run=True).next_steps
    assert not chat.requests

    chat.answer = lambda _: refusal("Down for now", 503)
    assert ve.build(workspace).details["sentences"]["blocked"] == 6
    chat.requests.clear()
    chat.answer = lambda _: completion(scenes_reply("=A tabby cat.", "=A tabby cat!", visible=False))
    assert "6 sentences are marked as impossible to show" in str(ve.build(workspace))
    assert "Omar" not in str(chat.requests)
    before = open_offers(workspace)
    cats = {file_sha256(path) for path in workspace.glob("corpus/chelsea-*")}
    assert {offer.offered[0] for offer in before.values()} <= cats

    table = pd.read_csv(workspace / "scenes.csv").set_index("sentence")
    assert set(table.moment) == {"'=A tabby cat.", "'=A tabby cat!"}
    table.loc[ROCKET, "moment"] = "A cup of espresso."
    table.to_csv(workspace / "scenes.csv", sep=";", encoding="utf-16")
    for _ in range(2):
        after = open_offers(workspace)
        assert [sentence for sentence in SENTENCES if after[sentence] != before[sentence]] == [ROCKET]
    assert list(pd.read_csv(workspace / "scenes.csv").checksum).count("edited") == 1
    assert len(chat.requests) == 3


def verdict(yes):
    top = [{"token": "Yes", "logprob": math.log(yes)}, {"token": " no", "logprob": math.log(1 - yes)}]
    reply = completion("Yes")
    reply["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
    return reply


def test_the_judge_orders_offers_sees_no_pair_and_is_measured_by_peoples_picks(workspace, chat, tmp_path):
    ve.build(workspace, settings={"search.candidates": 3})
    by_encoder = open_offers(workspace)
    chat.answer = lambda _: verdict(0.9 if len(chat.requests) == 1 else 0.95)  # Only the encoder's first is doubted.
    ve.build(workspace, settings={"judge.model": MODEL})
    by_judge = open_offers(workspace)
    best, *others = by_encoder[ASTRONAUT].offered
    assert by_judge[ASTRONAUT].offered == (*others, best)
    assert {len(request["messages"][0]["content"]) for request in chat.requests} == {2}
    assert not [
        request for request in chat.requests if "astronaut" in text_of(request) and "rocket" in text_of(request)
    ]

    log_answers(workspace, dict.fromkeys(SENTENCES, 0))
    built = ve.build(workspace)
    assert built.details["first_choices"] == {"picks": 6, "judge": 6, "encoder": 5}
    assert len(chat.requests) == 18
    assert "judge 0.95" in built.report_path.read_text()
    assert card_says(built.release_path, "judge", "openai-api/mock/m")
    answers = pd.read_parquet(built.release_path / "data/default")[["item_id"]].assign(answer="so")
    ve.score(built.release_path, answers, task="connective", model="other-host/m", out=tmp_path / "out")
    assert (
        "judged this release's" in cli("results", built.release_path, "--out", tmp_path / "out", "--no-zero-shot").err
    )


def generating(images_server, **more):
    server = {"generation.url": f"{images_server.origin}/v1", "generation.model": "m", "generation.candidates": 2}
    return server | {"search.candidates": 2, "generation.pairs": "edited"} | more


def test_a_draft_generates_the_pair_whole_where_the_judge_sees_no_event(workspace, chat, images_server):
    def judge(request):
        if "logprobs" in request:
            return refusal("logprobs are not supported")
        return completion("No." if "espresso" in text_of(request) and not images_server.made else "Yes, it does.")

    chat.answer = judge
    estimate = ve.build(
        workspace, review="auto", settings=generating(images_server, **{"judge.model": MODEL}), dry_run=True
    )
    assert "12 requests now" in str(estimate)
    assert (chat.requests, images_server.requests) == ([], 0)

    release = ve.build(workspace).release_path
    ve.verify(release)
    assert [is_edit for is_edit, _ in images_server.made] == [False, False, True, True]
    images = pd.read_parquet(release / "images.parquet").set_index("image_id")
    [edit] = images.dropna(subset="parent_id").itertuples()
    assert (images.origin[edit.parent_id], list(images.origin).count("generated")) == ("generated", 2)
    assert "Keep the same people" in edit.prompt
    assert card_says(release, 1, "pair", "edit")
    assert card_says(release, "lowest", "probability", 0.5)
    assert not [secret for secret in ("secret-key", images_server.origin) if secret in readable_text(release)]
    assert "as an edit of" in (workspace / "report.html").read_text()

    cli("ban", workspace, edit.parent_id)
    images_server.changes = False
    assert ve.build(workspace).details["exclusions"] == {"no_match": 1}
    assert status(workspace)["screening"]["rejected"]["no_change"] == 2


def test_people_pick_a_picture_and_then_its_edit_which_goes_back_with_its_parent(workspace, lead, images_server):
    ve.build(workspace, ids="1", settings=generating(images_server))
    lead.answer(lead.task(workspace, CAT), 0)
    lead.answer(lead.task(workspace, COFFEE), "none")
    sentences = ve.build(workspace).details["sentences"]
    assert (sentences["waiting"], sentences["blocked"]) == (1, 1)
    [first] = stored(workspace, "drawn_first")
    [second] = {CAT, COFFEE} - {first}

    def pick(sentence):
        task = lead.task(workspace, sentence)
        assert task["data"]["offer"]["source"] == "generated"
        lead.answer(task, 0)
        return values(task)[0], ve.build(workspace)

    for number in range(2):
        parent, _ = pick(first)
        edit, built = pick(second)
        images = pd.read_parquet(built.release_path / "images.parquet").set_index("image_id")
        assert (set(images.index), images.parent_id[edit]) == ({parent, edit}, parent)
        if number == 0:
            cli("ban", workspace, parent)
            assert ve.build(workspace).details["sentences"]["settled"] == 0
            lead.answer(lead.task(workspace, first), 0, query="a typed search")
            assert ve.build(workspace).details["pairs"]["excluded"] == 0
    assert len(images_server.made) == 6


def test_the_earlier_event_is_drawn_first_in_half_of_each_relations_pairs():
    pairs = [Pair(n, (Item(f"a{n}", f"b{n}", list(Connective)[n % 4]),)) for n in range(40)]
    some = with_drawing_order(pairs[:7], Plan(pairs, {}), 0)
    whole = with_drawing_order(pairs, Plan(pairs, {}, drawn_first=[pair.first for pair in some]), 0)
    assert whole[:7] == some
    items = [pair.items[0] for pair in pairs]
    earlier_first = [
        item.connective.relation for item, each in zip(items, whole, strict=True) if each.first == item.earlier_sentence
    ]
    assert sorted(earlier_first) == ["causal"] * 10 + ["temporal"] * 10


def test_an_edit_survives_a_spreadsheet_that_loses_a_letter_and_a_stray_one_is_named(tmp_path):
    fell, lay = "Paweł fell.", "Paweł lay in Łódź."
    header = ("sentence_a", "sentence_b", "connective", "scene_a", "scene_b")
    table = write_csv(tmp_path / "t.csv", [header, (fell, lay, "so", "A man falls.", "A man lies in Łódź.")])
    selection = read_selection(PairsConfig(file=str(table)))
    queries = {sentence: Query(sentence, "", "", sentence) for sentence in (fell, lay)}
    path = tmp_path / "scenes.csv"
    write_scenes(selection, queries, None, path=path, seed=0)
    edited = path.read_text("utf-8-sig").replace("A man falls.", "A man slips.") + "Nobody's.,A moment.\n"
    path.write_bytes(edited.encode("cp1252", "replace"))
    scenes = write_scenes(selection, queries, None, path=path, seed=0)
    assert [query.scene.moment for query in scenes.queries.values()] == ["A man slips.", "A man lies in Łódź."]
    assert "1 edited row is not used" in "".join(scenes.notices())


def test_a_draft_buys_and_excludes_nothing_while_its_judge_is_cut_off(workspace, chat, images_server):
    def judge(request):
        if "espresso" in text_of(request):
            return completion("", "length", reasoning_content="The picture shows")
        return completion("No.")

    chat.answer = judge
    built = ve.build(workspace, review="auto", settings=generating(images_server, **{"judge.model": MODEL}))
    assert (built.details["pairs"]["pending"], built.details["awaits_service"], images_server.requests) == (3, True, 0)
    assert "The reply was cut off" in str(built)
    assert Watcher(Workspace(workspace), at_once=False).is_due()


def test_serve_takes_pending_work_up_again_ever_less_often_until_it_is_done(workspace, chat, monkeypatch):
    now = [0]
    monkeypatch.setattr(watcher, "time", SimpleNamespace(monotonic=lambda: now[0], strftime=time.strftime))

    def seconds_to_next_build():
        watching.note_build(None)
        start = now[0]
        while not watching.is_due() and now[0] < start + 100:
            now[0] += 1
        return now[0] - start

    watching = Watcher(Workspace(workspace), at_once=False)
    chat.answer = lambda _: completion("")
    ve.build(workspace, settings={"scenes.model": MODEL, "generation.enabled": False})
    assert [seconds_to_next_build() for _ in range(3)] == [10, 20, 40]
    chat.answer = lambda _: completion(scenes_reply("A tabby cat.", "A cup."))
    ve.build(workspace)
    assert seconds_to_next_build() == 100


def test_serve_takes_up_a_build_that_an_outage_has_ended(workspace, monkeypatch):
    def fail(*_):
        raise ve.ServiceError("The network seems to be down.")

    assert not Watcher(Workspace(workspace), at_once=False).is_due()
    monkeypatch.setattr("visual_explica_flows.explica_flow.index_corpora", fail)
    with pytest.raises(ve.ServiceError):
        ve.build(workspace)
    assert Watcher(Workspace(workspace), at_once=False).is_due()
