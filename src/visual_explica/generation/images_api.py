"""Generates and edits pictures through a server with the images API, such as OpenAI's, vLLM-Omni's or LocalAI's."""

import base64
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx

from visual_explica.core.errors import InputError
from visual_explica.core.reasons import PASSING_FAILURES, Reason, explain
from visual_explica.core.settings import GenerationConfig
from visual_explica.generation.errors import CannotEditError
from visual_explica.generation.request_fields import OPTIONAL_FIELDS, request_fields
from visual_explica.pictures.decoder import UnusableImageError, decode
from visual_explica.services.failures import (
    FailureError,
    Fault,
    PassingError,
    PostponedError,
    RejectedError,
    SetupError,
    UnusableError,
)
from visual_explica.services.json_api import field_in, require_success, send
from visual_explica.services.policy import TRIED_AGAIN, Provider, Service

KEY_VARIABLE = "GENERATION_API_KEY"

_ALL_BLACK = "Its picture is all black, as after a safety checker, or an overflow in float16."
_TIMEOUT_SECONDS = 600
_DATA_ADDRESS = re.compile(r"\s*data:[^,]*,")
# How a server's error names a value that comes from a setting.
_SETTINGS_NAMED = {
    "generation.size": r"\b(size|width|height|resolution)\b",
    "generation.steps": r"steps?\b",
    "generation.guidance": "guidance|cfg",
    "generation.negative_prompt": "negative.prompt",
}
_GONE = (Reason.NOT_FOUND, Reason.REFUSED, Reason.NOT_AN_IMAGE)


@dataclass(frozen=True)
class Delivery:
    """A picture's bytes, or the address at which `fetch` gets them. `seed` is the one that was sent, if any was."""

    picture: bytes | str
    seed: int | None


class _NoPictureYetError(PassingError):
    """An address gives something else than a picture. Asking again costs nothing."""


class ImagesApi:
    """Asks for one picture in each request, so that each can be stored as it arrives.

    `download` fetches an address on another host than the server's, with the guard that any corpus's address passes.
    """

    def __init__(self, config: GenerationConfig, download: Callable[[str], bytes | Reason]) -> None:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        self.service = Service.kept(
            Provider("The generator", KEY_VARIABLE, "generation.url and generation.model", (key,))
        )
        self._config = config
        self._base = f"{(config.url or '').rstrip('/')}/"
        self._download = download
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._refused_fields: set[str] = set()

    def request(self, prompt: str, seed: int, parent: bytes | None) -> Delivery:
        """Buys a picture. With a `parent`, it is an edit of that. Raises `CannotEditError`, or what a service does."""
        return self.service.call(partial(self._request, prompt, seed, parent))

    def fetch(self, address: str) -> bytes | None:
        """Returns the picture at an address, or None if it is gone from there. Only the server itself gets the key."""
        if urlsplit(address)[:2] != urlsplit(self._base)[:2]:
            return self._fetch_elsewhere(address)
        try:
            return self.service.call(partial(self._fetch_from_server, address))
        except PostponedError as error:
            if isinstance(error.__cause__, _NoPictureYetError):
                return None
            raise

    def fail_as_black(self) -> None:
        """Raises what the service does for a black picture, for one that came by an address."""

        def fail() -> None:
            raise UnusableError(_ALL_BLACK)

        self.service.call(fail)

    def _request(self, prompt: str, seed: int, parent: bytes | None) -> Delivery:
        while True:
            fields, sent_seed = request_fields(
                self._config, prompt, seed, is_edit=parent is not None, refused=self._refused_fields
            )
            if parent is None:
                response = self._send("POST", f"{self._base}images/generations", json=fields)
            else:
                files = {"image": ("parent.png", parent, "image/png")}
                response = self._send("POST", f"{self._base}images/edits", data=fields, files=files)
            try:
                return Delivery(self._picture_in(field_in(response, "data")), sent_seed)
            except FailureError as failure:
                if not self._drop_refused_fields(failure, fields):
                    raise _explained(failure, is_edit=parent is not None) from None

    def _drop_refused_fields(self, failure: FailureError, fields: dict[str, Any]) -> bool:
        """Stops sending the fields that the server says it does not know. Returns whether there were any."""
        if not failure.refuses_a_parameter:
            return False
        optional = fields.keys() & OPTIONAL_FIELDS.keys()
        refused = {name for name in optional if re.search(rf"\b{name}\b", str(failure))}
        if not refused and re.search(r"unknown (param|field|arg)\w*\.?\"", str(failure), re.IGNORECASE):
            refused = set(optional)  # It does not say which.
        settings = sorted(filter(None, map(OPTIONAL_FIELDS.get, refused)))
        if settings:  # Going on would give other pictures than the card describes.
            raise SetupError(
                str(failure), failure.status, Fault.REQUEST, " and ".join([*settings, "generation.server"])
            )
        self._refused_fields |= refused
        return bool(refused)

    def _picture_in(self, data: Any) -> bytes | str:
        entry = data[0] if isinstance(data, list) and data and isinstance(data[0], dict) else {}
        encoded = entry.get("b64_json")
        address = entry.get("url")
        if isinstance(address, str) and address and not encoded:
            if not _DATA_ADDRESS.match(address):
                return urljoin(self._base, address)
            encoded = address
        try:
            picture = base64.b64decode(_DATA_ADDRESS.sub("", encoded, count=1)) if isinstance(encoded, str) else b""
        except ValueError:
            picture = b""
        try:
            image = decode(picture)
        except UnusableImageError:
            raise UnusableError(f"Its reply holds no whole picture: {picture[:20]!r}") from None
        if not image.getbbox():
            raise UnusableError(_ALL_BLACK)
        return picture

    def _fetch_from_server(self, address: str) -> bytes | None:
        response = self._send("GET", address)
        if response.status_code in (403, 404, 410):
            return None
        require_success(response)
        if not is_picture(response.content):
            raise _NoPictureYetError("The address of a generated picture gives no picture.")
        return response.content

    def _fetch_elsewhere(self, address: str) -> bytes | None:
        outcome = self._download(address)
        if isinstance(outcome, bytes):
            return outcome if is_picture(outcome) else None
        if outcome in _GONE:
            return None
        cause = f"A generated picture cannot be fetched, because {explain(outcome)}."
        if outcome in PASSING_FAILURES:
            raise PostponedError(cause, TRIED_AGAIN)
        if outcome is Reason.PRIVATE_ADDRESS:
            raise InputError(f"{cause} If that is your own, set download.allow_private=true.")
        raise InputError(f"{cause} Have the server send its pictures as b64_json.")

    def _send(self, method: str, url: str, **options: Any) -> httpx.Response:
        return send(method, url, headers=self._headers, timeout=_TIMEOUT_SECONDS, **options)


def is_picture(data: bytes) -> bool:
    try:
        decode(data)
    except UnusableImageError:
        return False
    return True


def _explained(failure: FailureError, *, is_edit: bool) -> Exception:
    """Returns what a failure means for this API, where that differs from what it means for any service."""
    said = str(failure)
    if is_edit and failure.status in (404, 405, 501) and "model" not in said.casefold():
        return CannotEditError()
    if not isinstance(failure, RejectedError):
        return failure
    for setting, pattern in _SETTINGS_NAMED.items():
        if re.search(pattern, said, re.IGNORECASE):
            return SetupError(said, failure.status, Fault.REQUEST, setting)
    return CannotEditError() if is_edit and failure.refuses_a_parameter else failure
