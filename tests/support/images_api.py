"""Mocks of the servers that have the images API, with the habits that their documentation and source describe."""

import base64
import io
import itertools

import pytest
from aiohttp import web
from PIL import Image, ImageDraw

from benchmarks.mock_web import mock_web
from tests.support.pictures import NAMES, encoded, photo

OPENAIS_FIELDS = {"model", "prompt", "n", "size", "image", "input_fidelity"}
ERROR_BODIES = {
    "openai": lambda text: {"error": {"message": text, "code": None}},
    "vllm": lambda text: {"detail": [{"msg": text}]},
    "sglang": lambda text: {"detail": text},
    "sdcpp": lambda text: {"error": text},
    "localai": lambda text: {"error": {"message": text}},
}


class ImagesServer:
    """Generates sample photos in turn, and edits by painting a patch. `made` has each request that was paid for."""

    def __init__(self):
        self.kind, self.made, self.requests, self.files = "vllm", [], 0, {}
        self.fails_after, self.refuses, self.changes, self.serves_files = None, "no prompt has this", True, True
        self.replies = []
        self._photos = itertools.cycle([photo(name).rotate(180) for name in NAMES])

    def _error(self, status, text):
        return web.json_response(ERROR_BODIES[self.kind](text), status=status)

    async def serve(self, request):
        if request.method == "GET":
            return web.Response(body=self.files[request.path]) if self.serves_files else web.Response(status=503)
        self.requests += 1
        is_edit = request.path == "/v1/images/edits"
        fields = dict(await request.post()) if is_edit else await request.json()
        if self.replies:
            return self.replies.pop(0)
        if request.headers.get("Authorization") != "Bearer secret-key":
            return self._error(401, f"Wrong key: {request.headers.get('Authorization')}")
        if is_edit and self.kind == "localai":
            return web.Response(status=404)
        if self.kind == "openai" and fields.keys() - OPENAIS_FIELDS:
            return self._error(400, f"Unknown parameter: '{min(fields.keys() - OPENAIS_FIELDS)}'.")
        if self.refuses in fields["prompt"]:
            return self._error(400, "moderation_blocked")
        if len(self.made) == self.fails_after:
            return self._error(503, "overloaded")
        self.made.append((is_edit, fields))
        data = encoded(self._edited(fields["image"].file.read()) if is_edit else next(self._photos), "PNG")
        if self.kind in ("sglang", "localai"):
            self.files[path := f"/files/{len(self.made)}.png"] = data
            return web.json_response({"data": [{"url": path if self.kind == "sglang" else self.origin + path}]})
        return web.json_response({"data": [{"b64_json": base64.b64encode(data).decode()}]})

    def _edited(self, data):
        image = Image.open(io.BytesIO(data))
        left = 40 + 10 * (len(self.made) % 20)
        ImageDraw.Draw(image).rectangle((left, 100, left + 50, 150) if self.changes else (left, 0, left, 0), "lime")
        return image


@pytest.fixture
def images_server(monkeypatch):
    monkeypatch.setenv("GENERATION_API_KEY", "secret-key")
    with mock_web((server := ImagesServer()).serve) as sites:
        server.origin = sites.origins[0]
        yield server
