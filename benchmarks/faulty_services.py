"""Mocks of a model, a generator, two searches and a host of pictures, which can be made to fail.

A sound reply depends on the request alone, so two builds that ask the same get the same.
"""

import base64
import io
import json
import math
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from random import Random

import numpy as np
from aiohttp import web
from PIL import Image, ImageDraw

from visual_explica.core.files import digest, sha256

SIDE = 256
FAILING_SHARE = 0.1
OUTAGE_SECONDS = 60
# Each mock goes down when it has had this many requests, which is in the middle of its work.
_OUTAGE_AFTER = 150
_RESULTS = 3
_YES_SHARE = 0.6

Fault = Callable[[web.BaseRequest], web.Response]
# A reply, with what it was made for if it costs money or quota.
_Sound = Callable[[web.BaseRequest], Awaitable[tuple[web.Response, object]]]


class Mock:
    """Answers as `sound` does. With `faults`, it gives those to a tenth of its requests, and is down once."""

    def __init__(self, name: str, sound: _Sound, faults: list[Fault]) -> None:
        self.delivered: Counter[str] = Counter()
        self.requests = 0
        self.failed = 0
        self._sound = sound
        self._faults = faults
        self._random = Random(name)
        self._down_until = 0.0

    async def serve(self, request: web.BaseRequest) -> web.Response:
        self.requests += 1
        if self._faults and self.requests == _OUTAGE_AFTER:
            self._down_until = time.monotonic() + OUTAGE_SECONDS
        is_down = time.monotonic() < self._down_until
        if is_down or (self._faults and self._random.random() < FAILING_SHARE):
            self.failed += 1
            await request.read()
            return _hang_up(request) if is_down else self._random.choice(self._faults)(request)
        response, purchase = await self._sound(request)
        if purchase:
            self.delivered[digest(purchase)] += 1
        return response


def mocks(picture_host: Callable[[], str], *, are_faulty: bool) -> dict[str, Mock]:
    """Returns each mock by its name. `picture_host` gives the address of the one named "pictures"."""

    def addresses(source: str, words: str) -> list[str]:
        return [f"{picture_host()}/{digest(source, words, number)[:12]}.jpg" for number in range(_RESULTS)]

    async def openverse(request: web.BaseRequest) -> tuple[web.Response, object]:
        credit = {"license": "by", "license_version": "2.0", "creator": "A maker"}
        results = [{"url": url, **credit} for url in addresses("openverse", request.query["q"])]
        return web.json_response({"page": 1, "page_count": 1, "results": results}), request.query["q"]

    async def commons(request: web.BaseRequest) -> tuple[web.Response, object]:
        words = request.query["gsrsearch"]
        metadata = {"LicenseShortName": {"value": "CC BY 2.0"}, "Artist": {"value": "A maker"}}
        pages = [
            {"title": f"File:{url[-16:]}", "imageinfo": [{"thumburl": url, "url": "", "extmetadata": metadata}]}
            for url in addresses("commons", words)
        ]
        return web.json_response({"batchcomplete": True, "query": {"pages": pages}}), words

    passing: list[Fault] = [
        lambda _: web.Response(status=429, headers={"Retry-After": "1"}),
        lambda _: web.Response(status=500),
        lambda _: web.Response(status=504, text="<html>Gateway time-out</html>"),
        _hang_up,
    ]
    unusable: list[Fault] = [
        _json({"error": {"message": "The upstream is overloaded.", "code": 502}}),
        _json({"error": {"message": "Something went wrong."}}, status=400),
        lambda _: web.Response(text="", content_type="application/json"),
    ]
    cut_off = _json(_completion({"content": "", "reasoning_content": "The picture shows"}, "length"))
    no_picture = _json({"data": [{"b64_json": base64.b64encode(b"<html>Sign in</html>").decode()}]})
    busy_wiki = _json({"error": {"code": "cirrussearch-backend-error", "info": "Try again."}})
    kinds = {
        "model": (_chat, [*passing, *unusable, cut_off, _json(_completion({"content": ""}))]),
        "generator": (_generate, [*passing, *unusable, no_picture]),
        "openverse": (openverse, [*passing, *unusable]),
        "commons": (commons, [*passing, *unusable, busy_wiki]),
        "pictures": (_picture, passing),
    }
    return {name: Mock(name, sound, faults if are_faulty else []) for name, (sound, faults) in kinds.items()}


def _json(body: object, status: int = 200) -> Fault:
    return lambda _: web.json_response(body, status=status)


def _hang_up(request: web.BaseRequest) -> web.Response:
    request.transport.close()
    return web.Response()


def _completion(message: dict[str, str], finish_reason: str = "stop", **more: object) -> dict[str, object]:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason, **more}
    return {"id": "1", "model": "m", "choices": [choice]}


async def _chat(request: web.BaseRequest) -> tuple[web.Response, object]:
    content = (await request.json())["messages"][0]["content"]
    events = re.findall(r"^Event \d: (.*)", content[-1]["text"], re.MULTILINE)
    if events:
        scenes = [{"moment": event, "keywords": event.strip(".").split()[-3:], "visible": True} for event in events]
        reply = _completion({"content": json.dumps({"cast": "a cook", "setting": "a yard", "scenes": scenes})})
    else:
        random = Random(digest(content))
        verdict, other = ("Yes", "No") if random.random() < _YES_SHARE else ("No", "Yes")
        share = random.uniform(0.6, 0.99)
        alternatives = [{"token": other, "logprob": math.log(1 - share)}]
        first = {"token": verdict, "logprob": math.log(share), "top_logprobs": alternatives}
        reply = _completion({"content": verdict}, logprobs={"content": [first]})
    return web.json_response(reply), content


async def _generate(request: web.BaseRequest) -> tuple[web.Response, object]:
    is_edit = request.path.endswith("edits")
    fields = dict(await request.post()) if is_edit else await request.json()
    parent = fields["image"].file.read() if is_edit else b""
    purchase = [fields["prompt"], str(fields["seed"]), sha256(parent)]
    image = _blotches(digest(purchase))
    if is_edit:
        image = Image.open(io.BytesIO(parent))
        left = int(fields["seed"]) % (SIDE // 2)
        ImageDraw.Draw(image).rectangle((left, SIDE // 4, left + SIDE // 3, SIDE // 2), "lime")
    return web.json_response({"data": [{"b64_json": base64.b64encode(_encoded(image, "PNG")).decode()}]}), purchase


async def _picture(request: web.BaseRequest) -> tuple[web.Response, object]:
    if not request.path.endswith(".jpg"):
        return web.Response(status=404), None
    return web.Response(body=_encoded(_blotches(digest(request.path)), "JPEG")), None


def _blotches(seed: str) -> Image.Image:
    colors = np.random.default_rng(int(seed[:12], 16)).integers(256, size=(8, 8, 3), dtype=np.uint8)
    return Image.fromarray(colors).resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def _encoded(image: Image.Image, kind: str) -> bytes:
    data = io.BytesIO()
    image.save(data, kind)
    return data.getvalue()
