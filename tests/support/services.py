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
        # The key's state: whether the service honours it, the tokens that it has issued, and the one that still works.
        self.honours_key, self.tokens, self.token = True, 0, None
        self.page_sizes, self.burst = [], None

    def caption(self, path):
        return CAPTIONS[path[1:].partition("-")[0]]

    def _matching(self, words):
        self.searches.append(words)
        return [path for path in self.files if all(word[:4] in self.caption(path) for word in words.split())]

    async def serve(self, request):
        if request.path == "/v1/images/":
            return self._openverse(request.query, request.headers.get("Authorization"))
        if request.path == "/v1/auth_tokens/token/":
            return self._new_token(await request.post())
        if request.path == "/w/api.php":
            return self._commons(request.query["gsrsearch"].removeprefix("filetype:bitmap "))
        return web.Response(body=self.files[request.path]) if request.path in self.files else web.Response(status=404)

    def _new_token(self, form):
        if dict(form) != {"client_id": "id", "client_secret": "secret", "grant_type": "client_credentials"}:
            return web.json_response({"error": "invalid_client"}, status=401)
        self.tokens += 1
        self.token = f"token-{self.tokens}"
        return web.json_response({"access_token": self.token, "token_type": "Bearer", "expires_in": 43200})

    def _openverse(self, query, authorization):
        assert "mature" not in query, "Openverse takes any value as true"
        if authorization not in (None, f"Bearer {self.token}"):
            return web.Response(status=401)
        if not self.quota or int(query["page_size"]) > (50 if authorization and self.honours_key else 20):
            self.refused += 1
            return web.Response(status=429 if not self.quota else 401, headers={"Retry-After": "7200"})
        self.quota -= 1
        self.page_sizes.append(int(query["page_size"]))
        results = [
            {"url": self.origin + path, "title": self.caption(path), "creator": "A maker", "license": "by"}
            | {"license_version": "2.0", "foreign_landing_url": f"https://photos.example{path}", "width": None}
            for path in self._matching(query["q"])
        ]
        headers = {
            "x-ratelimit-limit-anon_sustained": "200/day",
            "x-ratelimit-available-anon_sustained": str(self.quota),
        }
        if self.burst:
            available = -len(self.page_sizes) % self.burst
            headers |= {"x-ratelimit-limit-anon_burst": f"{self.burst}/min"}
            headers |= {"x-ratelimit-available-anon_burst": str(available)}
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
