"""Serves the raters' page. It faces the internet, so it has a port of its own, and serves nothing of the lead's."""

import asyncio
import json
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from typing import TypeVar

from aiohttp import web
from pydantic import ValidationError

from visual_explica.annotation.label_studio.forms import SCREENS
from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.evaluation.tasks import Task
from visual_explica.study.link.access import PROLIFIC, Access
from visual_explica.study.link.interview import FindWithheld, Interviewer, PreviewInterviewer
from visual_explica.study.link.screens import RefusedError, Step
from visual_explica.web.hosting import hosted
from visual_explica.workspace.folder import Workspace

log = logging.getLogger(__name__)

T = TypeVar("T")

# Where Prolific and CloudResearch put a person's id. Any other platform can be told to use `id`.
_ID_PARAMETERS = (PROLIFIC, "workerId", "participantId", "id")
_MAX_ID_LENGTH = 128
# All who got a link with its placeholder still in it would be taken for one person. An id with a separator would be
# several in the list to approve, and one like a pseudonym would be taken for another rater.
_MISLEADING_ID = re.compile(r"[{,;\s]|^rater-\d+$", re.IGNORECASE)
_OUTDATED = (
    "This link is incomplete or outdated. Any answers that you have given are saved. "
    "Ask whoever invited you for the present link, and give them your id."
)
_MAX_BODY_BYTES = 2048
_BODY_SECONDS = 20
# Requests at once, and further requests a second. A rater's limit is far above anyone's pace. All who have yet to
# consent share one limit, since nothing else tells them apart without a network address.
_RATER_LIMIT = (300, 20)
_NEWCOMERS_LIMIT = (1000, 30)
_PAGE_FILES = {"": ("index.html", "text/html"), "page.js": ("page.js", "text/javascript")}
_PAGE_FILES |= {"page.css": ("page.css", "text/css")}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",  # The address holds the secret and the rater's id.
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Server": "visual-explica",
}


class _RateLimit:
    """A token bucket."""

    def __init__(self, burst: int, per_second: int) -> None:
        self._burst = burst
        self._per_second = per_second
        self._left = float(burst)
        self._at = time.monotonic()

    def spend(self) -> None:
        now = time.monotonic()
        self._left = min(self._burst, self._left + (now - self._at) * self._per_second)
        self._at = now
        if self._left < 1:
            raise web.HTTPTooManyRequests(headers={"Retry-After": "2"})
        self._left -= 1


class _Page:
    """Handles the requests. All work on the log is done in one thread, so that raters are served in turn."""

    def __init__(self, workspace: Workspace, tasks: Sequence[Task], access: Access, withheld: FindWithheld) -> None:
        self.worker = ThreadPoolExecutor(1)
        self._interviewers = {
            access.secret: Interviewer(workspace, tasks, access, withheld),
            access.preview_secret: PreviewInterviewer(workspace, tasks, access, withheld),
        }
        self._access = access
        self._newcomers = _RateLimit(*_NEWCOMERS_LIMIT)
        self._limits: dict[str, _RateLimit] = {}
        self._last_failure = ""

    def application(self) -> web.Application:
        application = web.Application(client_max_size=_MAX_BODY_BYTES, middlewares=[self._guard])
        application.add_routes(
            [
                web.get("/{secret}", self._add_slash),
                web.get("/{secret}/{name:(page\\.js|page\\.css)?}", self._file),
                web.post("/{secret}/step", self._step),
                web.get("/{secret}/pictures/{rater}/{question}/{number:[0-9]}", self._picture),
            ]
        )
        application.on_response_prepare.append(_add_headers)
        return application

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """Tells the lead of a failure, and the rater only to try again. The page does so by itself."""
        try:
            return await handler(request)
        except RefusedError as error:
            return web.json_response({"message": str(error)}, status=400)
        except web.HTTPException:
            raise
        except Exception as error:  # noqa: BLE001 - aiohttp would log it with the rater's network address.
            failure = str(error) if isinstance(error, ExplainedError | OSError) else repr(error)
            if failure != self._last_failure:
                log.warning("The raters' page cannot go on for now: %s", failure)
            self._last_failure = failure
            raise web.HTTPServiceUnavailable from None

    def _interviewer(self, request: web.Request) -> Interviewer:
        given = request.match_info["secret"].encode(errors="replace")
        for secret, interviewer in self._interviewers.items():
            if secrets.compare_digest(given, secret.encode()):
                return interviewer
        if request.method == "POST":  # An open page shows the message, where it would retry a proxy's own 404.
            raise web.HTTPNotFound(text=json.dumps({"message": _OUTDATED}), content_type="application/json")
        raise web.HTTPNotFound(text=_OUTDATED)

    async def _add_slash(self, request: web.Request) -> web.Response:
        """The new address is relative, so that it also holds behind a proxy's path prefix."""
        self._interviewer(request)
        location = f"{request.match_info['secret']}/?{request.rel_url.raw_query_string}"
        return web.Response(status=302, headers={"Location": location.removesuffix("?")})

    async def _file(self, request: web.Request) -> web.Response:
        self._interviewer(request)
        name, kind = _PAGE_FILES[request.match_info["name"]]
        return web.Response(body=(files(SCREENS) / "page" / name).read_bytes(), content_type=kind, charset="utf-8")

    async def _step(self, request: web.Request) -> web.Response:
        interviewer = self._interviewer(request)
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                step = Step.model_validate_json(await request.read())
        except ValidationError:
            raise RefusedError("The request cannot be read. Reload the page.") from None
        except (TimeoutError, ConnectionError, web.RequestPayloadError):
            raise web.HTTPRequestTimeout from None
        id_parameter, address = _identify(request.query, step)
        rater_name = self._access.sign("rater", address)
        self._limits.get(rater_name, self._newcomers).spend()
        screen = await self._in_turn(lambda: interviewer.take(step, address, id_parameter))
        if interviewer.knows(address):
            self._limits.setdefault(rater_name, _RateLimit(*_RATER_LIMIT))
        return web.json_response(text=screen.model_dump_json())

    async def _picture(self, request: web.Request) -> web.Response:
        interviewer = self._interviewer(request)
        rater, question, number = (request.match_info[name] for name in ("rater", "question", "number"))
        self._limits.get(rater, self._newcomers).spend()
        path = await self._in_turn(lambda: interviewer.picture(rater, question, int(number)))
        if path is None:
            raise web.HTTPNotFound
        headers = {"Cache-Control": "private, max-age=3600"}
        return web.Response(body=path.read_bytes(), content_type="image/jpeg", headers=headers)

    async def _in_turn(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.worker, work)


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")


def _identify(query: Mapping[str, str], step: Step) -> tuple[str, str]:
    """Returns the link's parameter that has the rater's id, and that id. Without one, the page gives them an id."""
    for parameter in _ID_PARAMETERS:
        address = query.get(parameter, "").strip()
        if not address:
            continue
        if _MISLEADING_ID.search(address) or len(address) > _MAX_ID_LENGTH or not address.isprintable():
            raise RefusedError("Your link has no usable id. Open the study from the site that invited you.")
        return parameter, address.lower() if "@" in address else address
    return "", step.own_id or f"web-{secrets.token_hex(8)}"


@contextmanager
def page_server(
    workspace: Workspace, tasks: Sequence[Task], host: str, port: int | None, *, withheld: FindWithheld
) -> Iterator[Access]:
    """Serves the page from a thread. Without a `port` it takes the last one, and 0 is any that is free."""
    access = Access.read_or_create(workspace.link)
    page = _Page(workspace, tasks, access, withheld)
    port = access.port if port is None else port

    def explain(error: OSError) -> InputError:
        return InputError(
            f"The raters' page cannot listen on port {port} of {host}: {error.strerror}. "
            "Choose another with --study-port or --study-host."
        )

    with page.worker, hosted(page.application(), host, port, explain) as listening:
        access.port = listening
        access.write(workspace.link)
        yield access
