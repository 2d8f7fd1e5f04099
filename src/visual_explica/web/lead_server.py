"""Serves the lead's pages on loopback, to whoever has their secret address."""

import asyncio
import html
import re
import secrets
import unicodedata
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from aiohttp import web
from jinja2 import UndefinedError
from pydantic import BaseModel, ValidationError

from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.core.servers import LOOPBACK, require_free_port
from visual_explica.core.warm_process import WarmProcess
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.store import ImageFiles
from visual_explica.serving.builds import Builds
from visual_explica.web.actions import Action, Reply, Text
from visual_explica.web.desk import Desk
from visual_explica.web.hosting import hosted
from visual_explica.workspace.folder import Workspace

T = TypeVar("T")
ModelT = TypeVar("ModelT", bound=BaseModel)

_SEARCHING = "visual_explica.web.searching"
_MAX_BYTES = 100_000
# Another name in Host would be another site's, made to resolve to this machine. A tunnel may change the port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # The address holds the token.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_USE_THE_LINK = "Use the link that `serve` printed at its start."
_TRYING_AGAIN = '<!doctype html><meta http-equiv="refresh" content="3"><p style="white-space: pre-wrap">'


class _Search(BaseModel):
    """Without `words`, it only has the model loaded."""

    subject: Text
    words: Text


class _Pages:
    """Handles the requests. All planning is done in one thread, so that clicks are logged in turn."""

    def __init__(self, workspace: Workspace, builds: Builds, resources: ExitStack) -> None:
        self.token = secrets.token_urlsafe(18)
        self._workspace = workspace
        self._resources = resources
        self._desk = Desk(workspace, builds)
        resources.callback(self._desk.close)
        self._planner = resources.enter_context(ThreadPoolExecutor(1))
        self._searcher = ThreadPoolExecutor(1)
        resources.callback(self._searcher.shutdown, wait=False, cancel_futures=True)
        self._search_process: WarmProcess | None = None
        self._planner.submit(self._desk.page)  # The first plan is the slow one. A request says what is wrong.

    def application(self) -> web.Application:
        """Nothing else is served: the workspace also holds Label Studio's password and annotators' addresses."""
        application = web.Application(client_max_size=_MAX_BYTES, middlewares=[self._guard])
        application.add_routes(
            [
                web.get("/{token}/{name:report|review}.html", self._page),
                web.get("/{token}/state", self._state),
                web.get("/{token}/queue", self._queue),
                web.get("/{token}/parts/{name:details|rulings|review|choices}", self._part),
                web.get("/{token}/images/previews/{image_id:[0-9a-f]{64}}.jpg", self._preview),
                web.get(
                    r"/{token}/releases/{version:[0-9]+\.[0-9]+\.[0-9]+}/{name:index\.html|[A-Z]+\.md}", self._released
                ),
                web.post("/{token}/actions", self._act),
                web.post("/{token}/search", self._search),
            ]
        )
        application.on_response_prepare.append(_add_headers)
        return application

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        token = request.raw_path.removeprefix("/").partition("/")[0].encode(errors="replace")
        host = request.headers.get("Host", "")
        if not (_OWN_HOST.fullmatch(host) and secrets.compare_digest(token, self.token.encode())):
            raise web.HTTPForbidden(text=_USE_THE_LINK)
        # No form can send JSON, and a browser names any other site whose script does.
        is_own = request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        if request.method == "POST" and not (is_own and request.content_type == "application/json"):
            raise web.HTTPForbidden(text=_USE_THE_LINK)
        try:
            return await handler(request)
        except (ExplainedError, OSError) as error:
            if request.method == "POST":
                return _json(Reply(outcome="refused", lines=[str(error)]), status=409)
            raise web.HTTPConflict(text=str(error)) from None

    async def _page(self, request: web.Request) -> web.Response:
        desk = self._desk
        draw = desk.report if request.match_info["name"] == "report" else lambda: desk.page().whole("review.html")
        try:
            return _html(await _run(self._planner, draw))
        except ExplainedError as error:
            return _html(_TRYING_AGAIN + html.escape(str(error)))

    async def _state(self, request: web.Request) -> web.Response:
        given = request.query.get("since", "")
        since = int(given) if re.fullmatch("[0-9]{1,9}", given) else None
        return web.json_response(await _run(self._planner, lambda: self._desk.state(since)))

    async def _queue(self, request: web.Request) -> web.Response:
        everything = bool(request.query.get("everything"))
        return web.json_response(await _run(self._planner, lambda: self._desk.queue(everything=everything)))

    async def _part(self, request: web.Request) -> web.Response:
        arguments = request.match_info["name"], request.query.get("key", ""), _tidied(request.query.get("words", ""))
        try:
            return _html(await _run(self._planner, lambda: self._desk.page().part(*arguments)))
        except (KeyError, UndefinedError):
            raise web.HTTPNotFound(text="The last build does not have that.") from None

    async def _preview(self, request: web.Request) -> web.Response:
        image_id = request.match_info["image_id"]
        files = ImageFiles(self._workspace.images)
        if await _run(self._planner, lambda: self._desk.may_show(image_id)):
            with suppress(UnusableImageError):
                data = await _run(None, lambda: files.make_preview(image_id).read_bytes())
                return web.Response(
                    body=data, content_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"}
                )
        raise web.HTTPNotFound

    async def _released(self, request: web.Request) -> web.Response:
        path = self._workspace.releases / request.match_info["version"] / request.match_info["name"]
        if not path.is_file():
            raise web.HTTPNotFound
        kind = "text/plain" if path.suffix == ".md" else "text/html"
        return web.Response(body=await _run(None, path.read_bytes), content_type=kind, charset="utf-8")

    async def _act(self, request: web.Request) -> web.Response:
        action = await _read(request, Action)
        return _json(await _run(self._planner, lambda: self._desk.act(action)))

    async def _search(self, request: web.Request) -> web.Response:
        search = await _read(request, _Search)
        if self._search_process is None:
            self._search_process = WarmProcess(f"{_SEARCHING}:search", f"{_SEARCHING}:warm_up", self._workspace.root)
            self._resources.callback(self._search_process.close)
        process = self._search_process
        words = _tidied(search.words)
        failure = await _run(self._searcher, lambda: process.call((search.subject, words))) if words else None
        if failure:
            raise InputError(failure)
        return _json(Reply(outcome="done", lines=[]))


async def _run(executor: Executor | None, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(executor, work)


async def _read(request: web.Request, kind: type[ModelT]) -> ModelT:
    try:
        return kind.model_validate_json(await request.read())
    except ValidationError:
        raise web.HTTPBadRequest(text="The request cannot be read. Reload the page.") from None


def _tidied(words: str) -> str:
    return " ".join(unicodedata.normalize("NFC", words).split())


def _html(text: str) -> web.Response:
    return web.Response(body=text.encode(errors="backslashreplace"), content_type="text/html", charset="utf-8")


def _json(reply: Reply, status: int = 200) -> web.Response:
    return web.json_response(reply.model_dump(), status=status)


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


@contextmanager
def lead_server(workspace: Workspace, port: int, builds: Builds | None = None) -> Iterator[str]:
    """Yields the report's address, which holds a secret that every request must have. Port 0 is any that is free."""
    require_free_port(port, "--report-port")

    def explain(error: OSError) -> InputError:
        return InputError(
            f"The report cannot listen on port {port}: {error.strerror}. Choose another with --report-port."
        )

    with ExitStack() as resources:
        pages = _Pages(workspace, builds or Builds(), resources)
        with hosted(pages.application(), LOOPBACK, port, explain) as listening:
            yield f"http://{LOOPBACK}:{listening}/{pages.token}/report.html"
