"""A search service's index cannot be seen, so nothing that it gave may be remembered."""

from aiohttp import web

import visual_explica as ve
from benchmarks.mock_web import mock_web
from tests.support.web import photo_site, site_photos
from tests.support.workspaces import COFFEE, open_offers
from visual_explica.core.files import sha256
from visual_explica.core.settings import SIGLIP


def test_a_shortlist_outlives_neither_the_services_index_nor_a_stricter_license_setting(workspace):
    files = {path: data + b"served" for path, data in site_photos().items()}
    served = []

    async def serve(request):
        return web.json_response(["photos"] if request.path == "/indices-list" else served)

    def best_after_serving(path, license):
        served[:] = [{"url": sites.origins[0] + path, "license": license, "similarity": 0.9}]
        return open_offers(workspace)[COFFEE].offered[0]

    with photo_site(files) as sites, mock_web(serve) as service:
        served.append({"url": f"{sites.origins[0]}/coffee-0.jpg", "license": "by", "similarity": 0.9})
        settings = {"search.service": service.origins[0], "corpus.embeddings_model": SIGLIP}
        ve.build(workspace, settings=settings | {"download.allow_private": True, "corpus.allow_no_derivatives": True})
        assert best_after_serving("/coffee-0.jpg", "by") == sha256(files["/coffee-0.jpg"])
        assert best_after_serving("/coffee-1.jpg", "by-nd") == sha256(files["/coffee-1.jpg"])
        ve.build(workspace, settings={"corpus.allow_no_derivatives": False})
        assert open_offers(workspace)[COFFEE].offered[0] not in set(map(sha256, files.values()))
