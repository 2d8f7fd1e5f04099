"""Finds the Label Studio server to use, and explains its failures."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import httpx

from visual_explica.annotation.label_studio.local_server import login_file, read_login
from visual_explica.core.errors import InputError, ServiceError
from visual_explica.workspace.folder import Workspace

if TYPE_CHECKING:
    from label_studio_sdk import LabelStudio

_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Server:
    """The workspace's own server reads pictures from its disk. Any other has them uploaded."""

    url: str
    token: str = field(repr=False)
    is_local: bool
    token_origin: str


@dataclass(frozen=True)
class Connection:
    """Reading goes around the SDK, which takes seconds to load. So a build that changes nothing never loads it."""

    server: Server
    http: httpx.Client

    @cached_property
    def api(self) -> "LabelStudio":
        from label_studio_sdk import LabelStudio

        # The SDK would repeat an import whose reply was lost, and so duplicate its tasks.
        options = {"base_url": self.server.url, "api_key": self.server.token, "httpx_client": self.http}
        return LabelStudio(**options, max_retries=0)  # type: ignore[no-untyped-call]

    @cached_property
    def emails(self) -> dict[int, str]:
        """Every user's, by their number."""
        return {user["id"]: user["email"] for user in self.get("/api/users/") if user["email"]}

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        # A personal token has dots in it, and the SDK exchanges it for one that lasts five minutes.
        token = self.server.token
        headers = self.api.get_auth_headers() if "." in token else {"Authorization": f"Token {token}"}
        return self.http.request(method, self.server.url + path, headers=headers, **options)

    def get(self, path: str, **query: str | int) -> Any:
        return self.request("GET", path, params=query).raise_for_status().json()

    def pages(self, path: str, rows: str, total: str, **query: str | int) -> Iterator[Any]:
        """`rows` and `total` are the keys of the reply that hold them. A server may give smaller pages than asked."""
        received = 0
        for page in count(1):
            reply = self.get(path, page=page, **query)
            yield from reply[rows]
            received += len(reply[rows])
            if received >= reply[total] or not reply[rows]:
                return


def find_server(workspace: Workspace) -> Server | None:
    login = read_login(workspace)
    if url := os.environ.get("LABEL_STUDIO_URL", "").strip().rstrip("/"):
        if not url.startswith(("http://", "https://")):
            raise InputError(f"LABEL_STUDIO_URL is {url!r}. It must start with http:// or https://.")
        if not (token := os.environ.get("LABEL_STUDIO_API_KEY", "").strip()):
            raise InputError("LABEL_STUDIO_URL is set, so set LABEL_STUDIO_API_KEY to your access token there.")
        return Server(url, token, login is not None and login.url == url, "LABEL_STUDIO_API_KEY")
    return Server(login.url, login.token, True, str(login_file(workspace))) if login else None


@contextmanager
def connect(server: Server) -> Iterator[Connection]:
    # The workspace's own server is plain HTTP on loopback. It needs no proxy, and no certificates, which load slowly.
    is_remote = not server.is_local
    # On a connection that is kept open, its replies each wait 40 ms for an acknowledgement.
    headers = {} if is_remote else {"Connection": "close"}
    try:
        with httpx.Client(
            headers=headers, timeout=_TIMEOUT_SECONDS, follow_redirects=True, trust_env=is_remote, verify=is_remote
        ) as http:
            yield Connection(server, http)
    except httpx.HTTPStatusError as error:
        raise _explain(server, error.response.status_code, error.response.text) from error
    except httpx.TransportError as error:
        fix = "Start it with `visual-explica serve --label-studio`" if server.is_local else "Check that it is running"
        raise ServiceError(f"Label Studio at {server.url} does not answer. {fix}, and build again.") from error
    except json.JSONDecodeError as error:
        raise ServiceError(f"What answers at {server.url} is not Label Studio's API.") from error
    except Exception as error:
        from label_studio_sdk.core.api_error import ApiError

        if isinstance(error, ApiError):
            raise _explain(server, error.status_code, str(error.body)) from error
        raise


def _explain(server: Server, status: int | None, body: str) -> InputError | ServiceError:
    if status in (401, 403):
        return InputError(f"Label Studio at {server.url} refuses the token in {server.token_origin}. Give a valid one.")
    detail = " ".join(body.split())[:200]
    return ServiceError(f"Label Studio at {server.url} failed with status {status}: {detail}")
