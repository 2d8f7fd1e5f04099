"""Openverse and Wikimedia Commons on loopback, with photos whose titles are searched as the real services do."""

import pytest
from aiohttp import web

from benchmarks.mock_web import mock_web
from tests.support.web import site_photos

CAPTIONS = {
    "astronaut": "an astronaut poses in an orange space suit",
    "rocket": "a rocket stands on its launch pad",
    "chelsea": "a tabby cat with green eyes",
    "coffee": "a cup of espresso on a saucer",
    "china": "a pagoda above a lake",
    "flower": "an orange dahlia in bloom",
}


class Services:
    """`quota` is how many more searches Openverse answers today. `searches` has the words of each."""

    def __init__(self):
        self.files = {path: data + b"only online" for path, data in site_photos().items()}
        self.searches, self.quota, self.refused = [], 1000, 0
        self.extra_results = []

    def caption(self, path):
        return CAPTIONS[path[1:].partition("-")[0]]

    def _matching(self, words):
        self.searches.append(words)
        return [path for path in self.files if all(word[:4] in self.caption(path) for word in words.split())]

    async def serve(self, request):
        if request.path == "/v1/images/":
            return self._openverse(request.query)
        if request.path == "/w/api.php":
            return self._commons(request.query["gsrsearch"].removeprefix("filetype:bitmap "))
        return web.Response(body=self.files[request.path]) if request.path in self.files else web.Response(status=404)

    def _openverse(self, query):
        if not self.quota or int(query["page_size"]) > 20:
            self.refused += 1
            return web.Response(status=429 if not self.quota else 401, headers={"Retry-After": "7200"})
        self.quota -= 1
        results = [
            {"url": self.origin + path, "title": self.caption(path), "creator": "A maker", "license": "by"}
            | {"license_version": "2.0", "foreign_landing_url": f"https://photos.example{path}", "width": None}
            for path in self._matching(query["q"])
        ]
        headers = {
            "x-ratelimit-limit-anon_sustained": "200/day",
            "x-ratelimit-available-anon_sustained": str(self.quota),
        }
        return web.json_response({"page": 1, "page_count": 1, "results": results + self.extra_results}, headers=headers)

    def _commons(self, words):
        metadata = {"LicenseShortName": {"value": "CC BY 2.0"}, "Artist": {"value": "<b>A maker</b>"}}
        info = {"url": "https://original.example", "mime": "image/jpeg", "extmetadata": metadata}
        pages = [
            {"title": f"File:{path[1:]}", "imageinfo": [info | {"thumburl": self.origin + path}]}
            for path in self._matching(words)
        ]
        return web.json_response({"batchcomplete": True, "query": {"pages": pages}})


@pytest.fixture
def services():
    with mock_web((services := Services()).serve) as sites:
        services.origin, services.requests = sites.origins[0], sites.requests
        yield services
