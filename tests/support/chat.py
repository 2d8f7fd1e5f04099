"""A mock of an OpenAI-compatible chat server, on loopback."""

import asyncio

import pytest
from aiohttp import web

from benchmarks.mock_web import mock_web

MODEL = "openai-api/mock/m"


def completion(content="Answer: left", finish_reason="stop", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}}
    return {"id": "1", "model": "m", "choices": [choice | {"finish_reason": finish_reason}]}


def refusal(message, status=400, code=None):
    return web.json_response({"error": {"message": message, "code": code}}, status=status)


class Server:
    """Gives `replies` in turn, and then whatever `answer` makes of a request."""

    def __init__(self):
        self.replies, self.requests, self.answer, self.delay = [], [], lambda _: completion(), 0

    async def serve(self, request):
        self.requests.append(body := await request.json())
        await asyncio.sleep(self.delay)
        reply = self.replies.pop(0) if self.replies else self.answer(body)
        return web.json_response(reply) if isinstance(reply, dict) else reply


@pytest.fixture
def chat(monkeypatch):
    with mock_web((server := Server()).serve) as sites:
        for provider in ("MOCK", "OPENAI"):
            monkeypatch.setenv(f"{provider}_BASE_URL", f"{sites.origins[0]}/v1")
            monkeypatch.setenv(f"{provider}_API_KEY", "none")
        yield server
