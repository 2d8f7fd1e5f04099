"""What servers really send, from a mock on loopback. A failure is never an answer, and no reply is paid for twice."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pandas as pd
import pytest

import visual_explica as ve
from tests.support.chat import MODEL, completion, refusal
from tests.support.commands import PROGRAMS, cli
from tests.support.workspaces import FIXTURES

RELEASE = FIXTURES / "format-1/releases/1.0.0"


@pytest.fixture
def server(chat):
    return chat


@pytest.fixture
def evaluate(tmp_path):
    def run(task="direction", model=MODEL, **options):
        return ve.evaluate(RELEASE, model=model, task=task, out=tmp_path, **options)

    return run


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (completion("The left", "error"), "failed"),
        (completion("Answer: right", "abort"), "failed"),
        (completion("The left", "insufficient_system_resource"), "failed"),
        (completion(""), "failed"),
        (completion(None, reasoning_content="Answer: left"), "failed"),
        ({"error": {"message": "upstream went away", "code": 502}}, "failed"),
        (completion("The left") | {"error": {"message": "upstream went away"}}, "failed"),
        (completion("", "sensitive"), "blocked"),
        (completion(None, refusal="I can't help with that."), "blocked"),
        (completion("The left", "model_context_window_exceeded"), "truncated"),
        (completion(finish_reason="eos_token"), "read"),
        (completion("Answer: left \ud83d"), "read"),
    ],
)
def test_only_a_failure_is_asked_again_and_none_is_scored(server, evaluate, reply, outcome):
    server.replies = [reply]
    first = evaluate().answers
    assert sorted(first.outcome) == sorted([outcome, "read", "read", "read"])
    assert first.correct.count() == 3 + (outcome == "read")
    assert evaluate().scores[0].failed == 0
    assert len(server.requests) == 4 + (outcome == "failed")


def test_failures_that_were_stored_as_answers_are_asked_again(server, evaluate, tmp_path):
    server.replies = [completion("The left", "error"), completion("")]
    server.answer = lambda _: completion("The left")
    results = evaluate()
    # Every reply is put into the store as the released version did: with its text, and with no finish reason.
    [run] = results.folder.glob("replies/*.json")
    replies = json.loads(run.read_text())["replies"]
    with closing(sqlite3.connect(tmp_path / "replies.sqlite")) as store, store:
        for reply in replies:
            stored = {"key": reply["key"], "text": "" if "empty" in (reply["error"] or "") else "The left"}
            store.execute(
                "INSERT OR REPLACE INTO results VALUES (?, ?)", (reply["request"], json.dumps(stored).encode())
            )
    run.unlink()
    server.answer = lambda _: completion()
    [scores] = evaluate().scores
    assert len(server.requests) > 4 + 1
    assert (scores.answered, scores.failed, scores.out_of_format) == (4, 0, 8 - len(server.requests))


def test_a_table_tells_failures_from_answers_as_a_server_does(tmp_path):
    ids = pd.read_parquet(RELEASE / "data/shortcut").key
    said = [("first", "STOP"), ("first", "FinishReason.STOP"), ("first", "151645"), ("first", ""), ("The", "error")]
    said += [("first", "abort"), ("", "stop"), ('{"error": {"code": 502}}', ""), ("", "sensitive"), ("", "SAFETY")]
    said += [("The", "model_context_window_exceeded"), ("The", "MAX_TOKENS")]
    table = pd.DataFrame(said, columns=["answer", "finish_reason"]).assign(item_id=ids)
    scores = ve.score(RELEASE, table, task="shortcut")
    assert (scores.answered, scores.failed, scores.blocked, scores.truncated) == (4, 4, 2, 2)


@pytest.mark.parametrize(
    "empty",
    [
        (429, "insufficient_quota", "You exceeded your quota"),
        (402, None, "No money"),
        (400, None, "Your credit balance is too low"),
    ],
)
def test_an_account_without_credit_is_asked_one_question(server, evaluate, empty):
    status, code, message = empty
    server.answer = lambda _: refusal(message, status, code)
    with pytest.raises(ve.InputError, match="has no credit"):
        evaluate("acceptability")
    assert len(server.requests) == 1


def test_a_server_that_refuses_temperature_and_max_tokens_is_evaluated_and_asked_each_question_once(server, tmp_path):
    def answer(body):
        if "max_tokens" in body:
            return refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return refusal("Unsupported value: 'temperature'. Only the default (1) value is supported.")
        return completion("Answer: 7")

    server.answer = answer
    options = ["--model", MODEL, "--task", "acceptability", "--max-tokens", 9, "--out", tmp_path]
    for _ in range(2):
        assert "takes no temperature" in cli("evaluate", RELEASE, *options).err
    assert [each.get("max_completion_tokens") for each in server.requests] == [None, *[9] * 5]
    assert "takes no temperature" in next(tmp_path.glob("*/report.html")).read_text()


def test_the_temperature_that_was_really_sent_is_recorded_and_ciphertext_is_not(server, evaluate):
    thought = {"type": "reasoning", "id": "r", "encrypted_content": "gAAAAcipher"}
    thought["summary"] = [{"type": "summary_text", "text": "It rains."}]
    text = {"type": "output_text", "text": "Answer: 7", "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
    server.answer = lambda body: (
        {"id": "1", "model": "o3", "status": "completed", "output": [thought, message]}
        if "input" in body
        else completion("Answer: 7")
    )
    evaluate("acceptability", model="openai/o3")
    answers = evaluate("acceptability").answers.groupby("model")
    reasoning, plain = answers.get_group("openai/o3"), answers.get_group(MODEL)
    assert (len(reasoning), reasoning.sent_temperature.count()) == (4, 0)
    assert set(reasoning.reply) == {"<think>It rains.</think>\nAnswer: 7"}
    assert plain.sent_temperature.value_counts().to_dict() == dict.fromkeys([0, 0.25, 0.5, 0.75, 1], 4)


def test_deleting_the_store_costs_no_request(server, evaluate, tmp_path):
    server.answer = lambda body: completion(f"Answer: {1 + int(4 * body['temperature'])}")
    before = evaluate("acceptability").answers
    (tmp_path / "replies.sqlite").unlink()
    assert evaluate("acceptability", dry_run=True).requests == 0
    assert evaluate("acceptability").answers.equals(before)
    assert len(server.requests) == 20


def test_nor_does_deleting_one_that_the_released_version_wrote(tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_BASE_URL", "http://127.0.0.1:47615/v1")  # The replies came from a server at this address.
    monkeypatch.setenv("MOCK_API_KEY", "none")
    out = shutil.copytree(FIXTURES / "replies-format-1", tmp_path / "out", ignore=shutil.ignore_patterns("*.sqlite"))
    estimate = ve.evaluate(RELEASE, model="openai-api/mock/scripted", task="direction", out=out, dry_run=True)
    assert (estimate.requests, estimate.stored) == (0, 4)


def test_two_commands_at_once_ask_each_question_once(server, tmp_path):
    server.delay = 2
    command = [PROGRAMS / "visual-explica", "evaluate", RELEASE, "--model", MODEL, "--task", "direction"]
    both = [subprocess.Popen([*command, "--out", tmp_path], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert ["4 answered" in each.communicate()[0] for each in both] == [True, True]
    assert len(server.requests) == 4
