"""Generates and edits pictures through a server with the images API, such as OpenAI's, vLLM-Omni's or LocalAI's."""

import base64
import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx

from visual_explica.core.errors import InputError
from visual_explica.core.reasons import PASSING_FAILURES, Reason, explain
from visual_explica.core.settings import GenerationConfig
from visual_explica.generation.errors import CannotEditError, ExpiredError, RefusedError, UnavailableError

KEY_VARIABLE = "GENERATION_API_KEY"

_TIMEOUT_SECONDS = 600
_REFUSAL = re.compile(r"moderation|content.?(policy|filter)|safety|nsfw|prohibited|flagged", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance|funds)|billing", re.IGNORECASE)
# These models refuse every field that OpenAI does not document.
_OPENAIS_MODELS = re.compile(r"(^|/)(gpt-image|chatgpt-image|dall-e)")
# This server takes a seed only inside the prompt. It calls its model sd-cpp-local, and accepts any name.
_SD_CPP = re.compile(r"(sd|stable-diffusion)\W?cpp", re.IGNORECASE)


class ImagesApi:
    """Asks for one picture in each request, so that each can be stored as it arrives.

    `download` fetches an address on another host than the server's, with the guard that any corpus's address passes.
    """

    def __init__(self, config: GenerationConfig, download: Callable[[str], bytes | Reason]) -> None:
        self._config = config
        self._base = f"{(config.url or '').rstrip('/')}/"
        self._download = download
        self._takes_extras = not _OPENAIS_MODELS.search(config.model)

    def request(self, prompt: str, seed: int, parent: bytes | None) -> bytes | str:
        """Returns the picture, or the address at which `fetch` gets it. With a `parent`, it is an edit of that."""
        response = self._post(prompt, seed, parent)
        if response.status_code in (400, 422) and self._takes_extras and not _REFUSAL.search(response.text):
            self._takes_extras = False
            response = self._post(prompt, seed, parent)
        if not response.is_success:
            raise self._error(response, is_edit=parent is not None)
        try:
            picture = response.json()["data"][0]
            return (
                base64.b64decode(picture["b64_json"])
                if picture.get("b64_json")
                else urljoin(self._base, picture["url"])
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            if _REFUSAL.search(response.text[:2000]):
                raise RefusedError from None
            raise UnavailableError("The generator's reply holds no picture. Build again later.") from None

    def fetch(self, address: str) -> bytes:
        """Only the server itself is sent the key."""
        outcome: bytes | Reason
        if urlsplit(address)[:2] == urlsplit(self._base)[:2]:
            response = self._send("GET", address)
            failure = Reason.NOT_FOUND if response.status_code in (403, 404, 410) else Reason.SERVER_ERROR
            outcome = response.content if response.is_success else failure
        else:
            outcome = self._download(address)
        if isinstance(outcome, bytes):
            return outcome
        cause = f"A generated picture cannot be fetched, because {explain(outcome)}."
        if outcome is Reason.PRIVATE_ADDRESS:
            raise UnavailableError(f"{cause} If that is your own, set download.allow_private=true.")
        if outcome in PASSING_FAILURES:
            raise UnavailableError(f"{cause} Build again later.")
        raise ExpiredError(f"{cause} The next build generates it again.")

    def _post(self, prompt: str, seed: int, parent: bytes | None) -> httpx.Response:
        config = self._config
        # LocalAI takes what follows a vertical bar for a negative prompt, and stable-diffusion.cpp obeys tags.
        fields: dict[str, Any] = {"model": config.model, "prompt": re.sub("[|<>]", " ", prompt), "n": 1}
        if _SD_CPP.search(config.model):
            fields["prompt"] += f" <sd_cpp_extra_args>{json.dumps({'seed': seed % 2**31})}</sd_cpp_extra_args>"
        fields["size"] = f"{config.size}x{config.size}"
        if self._takes_extras:
            fields |= {"response_format": "b64_json", "seed": seed % 2**31, **self._changed_settings()}
        if parent is None:
            return self._send("POST", f"{self._base}images/generations", json=fields)
        if "gpt-image-1" in config.model and "mini" not in config.model:
            fields["input_fidelity"] = "high"  # It keeps faces.
        return self._send(
            "POST", f"{self._base}images/edits", data=fields, files={"image": ("parent.png", parent, "image/png")}
        )

    def _changed_settings(self) -> dict[str, Any]:
        """Our defaults suit SSD-1B, so the server's own are left alone unless the user has set others."""
        names = {"steps": "num_inference_steps", "guidance": "guidance_scale", "negative_prompt": "negative_prompt"}
        changed = self._config.model_dump(include=set(names), exclude_defaults=True)
        return {names[name]: value for name, value in changed.items()}

    def _send(self, method: str, url: str, **options: Any) -> httpx.Response:
        key = os.environ.get(KEY_VARIABLE, "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            return httpx.request(method, url, headers=headers, timeout=_TIMEOUT_SECONDS, **options)
        except (httpx.HTTPError, UnicodeError) as error:  # Its message could hold the key.
            raise UnavailableError(
                f"The generator does not answer ({type(error).__name__}). Build again later."
            ) from None

    def _error(self, response: httpx.Response, *, is_edit: bool) -> Exception:
        status = response.status_code
        key = os.environ.get(KEY_VARIABLE, "").strip()
        said = " ".join((response.text.replace(key, "[key]") if key else response.text).split())[:300]
        if status in (400, 403, 422, 451) and _REFUSAL.search(said):
            return RefusedError()
        if status in (401, 403):
            return InputError(f"The generator refuses the key in {KEY_VARIABLE} (status {status}).")
        if status == 402 or _NO_CREDIT.search(said):
            return InputError(f"The generator's account has no credit: {said}")
        if is_edit and (status in (404, 405, 501) or (status == 400 and re.search(r"not support|unsupported", said))):
            return CannotEditError()
        if status in (408, 409, 429) or status >= 500:
            return UnavailableError(f"The generator answers with status {status}. Build again later.")
        return InputError(
            f"The generator refuses the request with status {status}. Check generation.url and generation.model. {said}"
        )
