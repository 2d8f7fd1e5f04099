"""Serves a workspace's report on loopback, and runs the lead's commands that its buttons send."""

import html
import json
import mimetypes
import os
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from visual_explica.core.servers import LOOPBACK, require_free_port
from visual_explica.core.warm_process import ProcessEndedError, WarmProcess
from visual_explica.recipes.workspaces import saved_status
from visual_explica.workspace.folder import Workspace

# Nothing else is served: the workspace also holds Label Studio's password and annotators' addresses.
_SERVED = re.compile(
    r"report\.html|images/previews/[0-9a-f]{64}\.jpg|releases/[0-9]+(\.[0-9]+){2}/(index\.html|[A-Z]+\.md)"
)
_COMMANDS = ("settle", "reopen", "undo", "reword", "approve", "allow", "ban", "rater", "payments", "repick")
_BUTTONS = "visual_explica.cli.buttons"
_WORDS = TypeAdapter(list[Annotated[str, Field(pattern=r"^[^\x00]*$")]])
_MAX_BYTES = 100_000
# Another name in Host would be another site's, made to resolve to this machine. A tunnel may change the port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # The address holds the token.
    "X-Content-Type-Options": "nosniff",
}
_NOT_YET = '<!doctype html><meta http-equiv="refresh" content="3"><p>'


@dataclass
class Builds:
    """What the page is told of the builds: whether a ruling starts one, and why the last one failed, if it did."""

    are_automatic: bool = False
    failure: str | None = None


class _Commands:
    """Runs the lead's commands one after another."""

    def __init__(self, workspace: Workspace) -> None:
        self._process = WarmProcess(f"{_BUTTONS}:run_command", f"{_BUTTONS}:warm_up", workspace.root)
        self._lock = threading.Lock()
        self.close = self._process.close

    def run(self, words: list[str]) -> tuple[bool, str]:
        """Returns whether the command succeeded, and what it printed."""
        with self._lock:
            try:
                outcome: tuple[bool, str] = self._process.call(words)
            except ProcessEndedError as error:
                return False, f"Error: the command failed. {error}"
            return outcome


@contextmanager
def report_server(workspace: Workspace, port: int, builds: Builds | None = None) -> Iterator[str]:
    """Yields the report's address, which holds a secret that every request must have. Port 0 is any that is free."""
    require_free_port(port, "--report-port")
    token = secrets.token_urlsafe(18)
    with (
        closing(_Commands(workspace)) as commands,
        ThreadingHTTPServer(
            (LOOPBACK, port), partial(_Handler, workspace, token, commands, builds or Builds())
        ) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/{token}/report.html"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, workspace: Workspace, token: str, commands: _Commands, builds: Builds, *arguments: Any) -> None:
        self._commands = commands
        self._builds = builds
        self._workspace = workspace
        self._token = token
        super().__init__(*arguments)

    def do_GET(self) -> None:
        name = self._path_below_token()
        if name is None:
            return self._refuse(HTTPStatus.FORBIDDEN)
        if name == "state":
            return self._reply(HTTPStatus.OK, json.dumps(self._state()).encode(), "application/json")
        path = self._workspace.root / name
        if path == self._workspace.report and not path.exists():
            failure = self._builds.failure
            text = f"The first build failed: {failure}" if failure else "The first build has not finished yet."
            return self._reply(HTTPStatus.OK, (_NOT_YET + html.escape(text)).encode(), "text/html")
        if not _SERVED.fullmatch(name) or not path.is_file():
            return self._refuse(HTTPStatus.NOT_FOUND)
        kind = "text/plain" if path.suffix == ".md" else mimetypes.types_map[path.suffix]
        with path.open("rb") as file:
            version = os.fstat(file.fileno()).st_mtime_ns
            body = file.read() if self.command == "GET" else b""
        if path == self._workspace.report:
            facts = {"version": str(version), "workspace": str(self._workspace.root)}
            tags = "".join(f'<meta name="{key}" content="{html.escape(fact)}">' for key, fact in facts.items())
            body = body.replace(b"<title>", tags.encode(errors="backslashreplace") + b"<title>", 1)
        return self._reply(HTTPStatus.OK, body, kind, ETag=f'"{version}"')

    do_HEAD = do_GET  # noqa: N815

    def _state(self) -> dict[str, object]:
        """Returns what an open page needs to know to tell whether it is up to date."""
        workspace = self._workspace
        # A build writes the report before the status, so they are read in the other order.
        status = saved_status(workspace)
        return {
            "isBehind": status.lacks_decisions(workspace),
            "version": str(workspace.report.stat().st_mtime_ns) if workspace.report.exists() else None,
            "buildsByItself": self._builds.are_automatic,
            "failure": self._builds.failure,
        }

    def do_POST(self) -> None:
        # No form can send JSON, and a browser names any other site whose script does.
        own = f"http://{self.headers['Host']}"
        is_own = self.headers.get("Origin", own) == own and self.headers.get_content_type() == "application/json"
        if self._path_below_token() != "actions" or not is_own:
            return self._refuse(HTTPStatus.FORBIDDEN)
        try:
            words = _WORDS.validate_json(self.rfile.read(min(int(self.headers["Content-Length"]), _MAX_BYTES)))
        except (ValidationError, ValueError, TypeError):
            return self._refuse(HTTPStatus.BAD_REQUEST)
        if not words or words[0] not in _COMMANDS:
            return self._refuse(HTTPStatus.BAD_REQUEST)
        has_succeeded, message = self._commands.run(words)
        outcome = json.dumps({"message": message}).encode()
        return self._reply(HTTPStatus.OK if has_succeeded else HTTPStatus.CONFLICT, outcome, "application/json")

    def _path_below_token(self) -> str | None:
        """Returns what the request asks for, or None if it lacks the token or names another host."""
        token, _, name = self.path.partition("?")[0].removeprefix("/").partition("/")
        is_own = _OWN_HOST.fullmatch(self.headers.get("Host", ""))
        return name if is_own and secrets.compare_digest(token.encode(), self._token.encode()) else None

    def _refuse(self, status: HTTPStatus) -> None:
        self._reply(status, f"{status.phrase}. Use the link that `serve` printed at its start.".encode(), "text/plain")

    def _reply(self, status: HTTPStatus, body: bytes, kind: str, **more: str) -> None:
        self.send_response(status)
        charset = "; charset=utf-8" if kind.startswith("text/") else ""
        for name, value in (_HEADERS | more | {"Content-Type": kind + charset}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Logs nothing, since the lines would show the token and bury the links."""
