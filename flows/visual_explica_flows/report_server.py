"""Serves a workspace's report on loopback, and runs the lead's commands that its buttons send."""

import json
import mimetypes
import re
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from pydantic import TypeAdapter, ValidationError

from visual_explica.core.servers import LOOPBACK, require_free_port
from visual_explica.core.workspace import Workspace

# Nothing else is served: the workspace also holds Label Studio's password and annotators' addresses.
_SERVED = re.compile(
    r"report\.html|images/previews/[0-9a-f]{64}\.jpg|releases/[0-9]+(\.[0-9]+){2}/(index\.html|[A-Z]+\.md)"
)
_COMMANDS = ("settle", "reopen", "reword", "approve", "allow", "ban", "rater", "payments", "repick")
_WORDS = TypeAdapter(list[str])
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
_NOT_YET = b'<!doctype html><meta http-equiv="refresh" content="3"><p>The first build has not finished yet.'


@contextmanager
def report_server(workspace: Workspace, port: int) -> Iterator[str]:
    """Yields the report's address, which holds a secret that every request must have. Port 0 is any that is free."""
    require_free_port(port, "--report-port")
    token = secrets.token_urlsafe(18)
    with ThreadingHTTPServer((LOOPBACK, port), partial(_Handler, workspace, token)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/{token}/report.html"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, workspace: Workspace, token: str, *arguments: Any) -> None:
        self._workspace = workspace
        self._token = token
        super().__init__(*arguments)

    def do_GET(self) -> None:
        name = self._path_below_token()
        if name is None:
            return self._refuse(HTTPStatus.FORBIDDEN)
        path = self._workspace.root / name
        if path == self._workspace.report and not path.exists():
            return self._reply(HTTPStatus.OK, _NOT_YET, "text/html")
        if not _SERVED.fullmatch(name) or not path.is_file():
            return self._refuse(HTTPStatus.NOT_FOUND)
        kind = "text/plain" if path.suffix == ".md" else mimetypes.types_map[path.suffix]
        tag = f'"{path.stat().st_mtime_ns}"'
        body = path.read_bytes() if self.command == "GET" else b""
        return self._reply(HTTPStatus.OK, body, kind, ETag=tag)

    do_HEAD = do_GET  # noqa: N815

    def do_POST(self) -> None:
        # No form can send JSON, and a browser names any other site whose script does.
        own = f"http://{self.headers['Host']}"
        is_own = self.headers.get("Origin", own) == own and self.headers.get_content_type() == "application/json"
        if self._path_below_token() != "actions" or not is_own:
            return self._refuse(HTTPStatus.FORBIDDEN)
        try:
            command, *arguments = _WORDS.validate_json(
                self.rfile.read(min(int(self.headers["Content-Length"]), _MAX_BYTES))
            )
            if command not in _COMMANDS:
                raise ValueError(command)
            line = [sys.executable, "-m", "visual_explica_flows.cli", command, str(self._workspace.root), *arguments]
            done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        except (ValidationError, ValueError, TypeError):
            return self._refuse(HTTPStatus.BAD_REQUEST)
        outcome = json.dumps({"message": (done.stderr + done.stdout).strip()}).encode()
        return self._reply(HTTPStatus.CONFLICT if done.returncode else HTTPStatus.OK, outcome, "application/json")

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
