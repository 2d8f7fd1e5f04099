"""One suite of faults, which every client of a service goes through. The servers are mocks on loopback."""

import asyncio
import base64
import re
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from aiohttp import web
from pydantic import TypeAdapter

import visual_explica as ve
from benchmarks.mock_web import mock_web
from tests.support.chat import MODEL, completion, refusal
from tests.support.pictures import encoded, photo
from tests.support.workspaces import FIXTURES
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.core.settings import GenerationConfig
from visual_explica.corpus.sources import open_sources
from visual_explica.evaluation import served_inquiries
from visual_explica.evaluation.asked_model import AskedModel
from visual_explica.evaluation.inquiries import Inquiry
from visual_explica.generation import images_api
from visual_explica.generation.generator import Generator
from visual_explica.pictures.records import SearchText
from visual_explica.pictures.store import ImageStore
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.services import policy
from visual_explica.services.failures import PostponedError, RefusedError
from visual_explica.workspace.store import Notes, Store

KEY = "sk-a-secret-key"
PICTURE = encoded(photo("chelsea").resize((64, 64)), "PNG")
WORDS = ("cat", "dog", "owl", "fox")
TIMEOUT = 30


class Server:
    """Gives `faults` in turn, and then sound replies for any of the APIs. `times` has each request's."""

    def __init__(self):
        self.faults, self.times = [], []

    async def serve(self, request):
        self.times.append(time.monotonic())
        await request.read()
        if self.faults:
            reply = self.faults.pop(0)(request)
            return await reply if asyncio.iscoroutine(reply) else reply
        return self.reply(request)

    def reply(self, request):
        replies = {
            "/v1/chat/completions": completion("Yes. Answer: left"),
            "/v1/images/generations": {"data": [{"b64_json": base64.b64encode(PICTURE).decode()}]},
            "/v1/images/": {"results": []},
            "/w/api.php": {"batchcomplete": True},
        }
        return web.json_response(replies[request.path])


@dataclass
class Run:
    """What became of four requests, each with other content. `said` is all that the user is told."""

    results: int = 0
    refused: int = 0
    said: str = ""


def evaluate(origin, folder):
    try:
        results = ve.evaluate(
            FIXTURES / "format-1/releases/1.0.0", model=MODEL, task="direction", out=folder, timeout=TIMEOUT
        )
    except ServiceError as error:
        return Run(said=str(error))
    [scores] = results.scores
    return Run(scores.answered, scores.blocked, " ".join(results.answers.error.dropna()))


def ask(setting, inquiries, folder):
    model = AskedModel(MODEL, setting, Store(folder / "store.sqlite"), lambda _: PICTURE)
    answers = model.ask(inquiries, "Asking").values()
    refusals = [answer.refusal for answer in answers if answer.refusal]
    return Run(len(answers) - len(refusals), len(refusals), model.problem or "")


def scenes(origin, folder):
    return ask("scenes.model", [Inquiry(word) for word in WORDS], folder)


def judge(origin, folder):
    return ask("judge.model", [Inquiry(word, "picture", is_yes_or_no=True) for word in WORDS], folder)


def generator(origin, folder):
    config = GenerationConfig(url=f"{origin}/v1", model="m", candidates=1, size=64)
    store = Store(folder / "store.sqlite")
    maker = Generator(config, ImageStore(folder, store), Notes(store), Cache(None))
    run = Run()
    for word in WORDS:
        try:
            run.results += bool(maker.generate(word, word))
        except RefusedError:
            run.refused += 1
        run.said += maker.problem or ""
    return run


def search(address, folder):
    settings = {"corpus": {"paths": [address]}, "download": {"contact": "https://lab.example", "deadline_s": TIMEOUT}}
    store = Store(folder / "store.sqlite")
    [source] = open_sources(ExplicaConfig.model_validate(settings).index, folder, store, Cache(None))
    run = Run()
    for word in WORDS:
        try:
            list(source.find(SearchText(word)))
        except PostponedError as error:
            run.said += str(error)
    replies = store.table("source_replies", TypeAdapter(dict)).all().values()
    run.refused = sum("refusal" in reply for reply in replies)
    run.results = len(replies) - run.refused
    return run


def commons(origin, folder):
    return search(f"commons:{origin}", folder)


def openverse(origin, folder):
    return search(f"openverse:{origin}", folder)


# For each client: what it names if its address or its model is wrong, and what if its key is.
CLIENTS = {
    evaluate: ("--model", "MOCK_API_KEY"),
    scenes: ("scenes.model", "MOCK_API_KEY"),
    judge: ("judge.model", "MOCK_API_KEY"),
    generator: ("generation.model", "GENERATION_API_KEY"),
    commons: ("corpus.paths", "download.contact"),
    openverse: ("corpus.paths", "OPENVERSE_CLIENT_ID"),
}


def test_the_suite_has_every_client():
    source = Path(ve.__file__).parent
    clients = {path.stem for path in source.rglob("*.py") if re.search(r"\bService(\.kept)?\(", path.read_text())}
    assert clients == {"asking", "served_inquiries", "images_api", "mediawiki", "openverse"}


@pytest.fixture
def server(monkeypatch):
    with mock_web((server := Server()).serve) as sites:
        server.origin = sites.origins[0]
        monkeypatch.setenv("MOCK_BASE_URL", f"{server.origin}/v1")
        monkeypatch.setenv("MOCK_API_KEY", KEY)
        monkeypatch.setenv("GENERATION_API_KEY", KEY)
        monkeypatch.setattr("visual_explica.corpus.web.mediawiki.PAUSE_SECONDS", 0)
        monkeypatch.setattr("visual_explica.corpus.web.mediawiki.SLOW_PAUSE_SECONDS", 0)
        yield server


@pytest.fixture(params=CLIENTS, ids=lambda client: client.__name__)
def client(request):
    return request.param


@pytest.fixture
def run(client, server, tmp_path):
    """Each call is a new run on what the earlier ones have stored."""
    return lambda: client(server.origin, tmp_path)


def error(status, message="", code=None):
    return lambda _: refusal(message, status, code)


def body(text, status=200, content_type="application/json", **headers):
    return lambda _: web.Response(text=text, status=status, content_type=content_type, headers=headers)


async def hang(_):
    await asyncio.sleep(60)


def hang_up(request):
    request.transport.close()
    return web.Response()


def test_passing_failures_are_waited_out_and_lose_nothing(run, server, monkeypatch):
    monkeypatch.setattr(policy, "PATIENCE_SECONDS", 30)
    monkeypatch.setattr(policy, "_LONGEST_BACKOFF_SECONDS", 0.05)
    server.faults = [
        error(429, "You exceeded your current quota, please check your plan and billing details."),
        error(500, "The safety system rejected the connection."),
        body("<html>Gateway time-out</html>", 504, "text/html"),
        error(529, "Overloaded"),
        hang_up,
    ]
    assert (run(), len(server.times)) == (Run(results=4), 5 + 4)


@pytest.mark.parametrize("answered", [True, False])
def test_a_404_is_waited_out_only_at_an_address_that_has_answered(run, server, answered):
    not_found = body("404 page not found", 404, "text/plain")
    server.faults = [server.reply, not_found] if answered else [not_found]
    if answered:
        assert (run(), len(server.times)) == (Run(results=4), 1 + 4)
    else:
        with pytest.raises(InputError, match="is not found"):
            run()


def test_a_request_that_hangs_is_sent_again(run, server, monkeypatch):
    monkeypatch.setattr(f"{__name__}.TIMEOUT", 3)
    for module in (served_inquiries, images_api):
        monkeypatch.setattr(module, "_TIMEOUT_SECONDS", 3)
    server.faults = [hang]
    assert (run(), len(server.times)) == (Run(results=4), 1 + 4)


def test_retry_after_is_obeyed(run, server):
    server.faults = [body("{}", 429, **{"Retry-After": "0.7"})]
    assert run() == Run(results=4)
    assert server.times[1] - server.times[0] >= 0.7


def test_a_long_wait_leaves_the_work_pending_and_sends_nothing_more(run, server):
    server.faults = [body("{}", 429, **{"Retry-After": "7200"})]
    waiting = run()
    assert (waiting.results, len(server.times), "quota is spent until" in waiting.said) == (0, 1, True)


def test_an_outage_leaves_the_work_pending_with_the_servers_words(run, server, monkeypatch):
    monkeypatch.setattr(policy, "PATIENCE_SECONDS", 0.1)
    server.faults = [error(503, "Back at noon.")] * 1000
    failed = run()
    assert (failed.results, failed.refused, "Back at noon" in failed.said) == (0, 0, True)
    server.faults = []
    assert run() == Run(results=4)


@pytest.mark.parametrize(
    ("status", "message", "code", "is_about_the_key"),
    [
        (401, f"Wrong: {KEY}", None, True),
        (429, "You are over your limit", "insufficient_quota", True),
        (403, "Your account was suspended for violating our usage policies", None, True),
        (404, "That one is retired", "model_not_found", False),
        (400, "The model `m` has been decommissioned", None, False),
    ],
    ids=["key", "credit", "account", "retired", "retired with 400"],
)
def test_what_the_user_has_to_mend_stops_at_once(client, run, server, status, message, code, is_about_the_key):
    server.faults = [error(status, message, code)] * 1000
    with pytest.raises(InputError) as stop:
        run()
    said = str(stop.value)
    assert len(server.times) == 1
    assert CLIENTS[client][is_about_the_key] in said
    assert message.removesuffix(KEY) in said
    assert "again" not in said
    assert KEY not in said or client in (commons, openverse)  # Those were never sent it.


def test_a_refusal_is_stored_and_not_asked_again(run, server):
    server.faults = [error(400, "Your request was rejected by the safety system.", "moderation_blocked")]
    for _ in range(2):
        outcome = run()
        assert (outcome.results, outcome.refused, len(server.times)) == (3, 1, 4)


def test_an_unusable_reply_is_not_stored_and_holds_up_no_other(run, server):
    unusable = [
        body(""),
        body("{}"),
        body('{"id": "1", "choices": [{"message": {"cont'),
        body("<html>Sign in to the network</html>", content_type="text/html"),
        error(400, "Something went wrong."),
    ]
    server.faults = [body('{"error": {"message": "The upstream is overloaded.", "code": 502}}')]
    first = run()
    assert (first.results, first.refused, "The upstream is overloaded" in first.said) == (3, 0, True)
    for fault in unusable:
        server.faults = [fault]
        again = run()
        assert (again.results, again.refused, "Error" in again.said.replace("Error code", "")) == (3, 0, False)
    assert (run(), len(server.times)) == (Run(results=4), 4 + len(unusable) + 1)
