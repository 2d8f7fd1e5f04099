"""One HTTP request to a service, with every way in which it can fail as a `FailureError`."""

from typing import Any

import httpx

from visual_explica.services.failures import PassingError, UnusableError, failure_inside, failure_of, retry_after

_MAX_CHARACTERS = 2000


def send(method: str, url: str, **options: Any) -> httpx.Response:
    """Returns the response, whatever its status. `options` are those of `httpx.request`."""
    try:
        return httpx.request(method, url, **options)
    except (httpx.HTTPError, UnicodeError) as error:  # Its message could hold a key.
        raise PassingError(f"It does not answer ({type(error).__name__}).") from None


def require_success(response: httpx.Response) -> None:
    if not response.is_success:
        said = f"Status {response.status_code} {response.reason_phrase}. {response.text[:_MAX_CHARACTERS]}"
        raise failure_of(response.status_code, said, retry_after(response.headers.get("Retry-After")))


def object_in(response: httpx.Response) -> dict[str, Any]:
    """Returns the JSON object of a successful response."""
    require_success(response)
    try:
        reply = response.json()
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        raise UnusableError(f"Its reply is no JSON object: {response.text[:80]!r}")
    return reply


def field_in(response: httpx.Response, name: str) -> Any:
    """Returns a field that every sound reply has."""
    reply = object_in(response)
    if reply.get("error"):
        raise failure_inside(reply["error"])
    if reply.get(name) is None:
        raise failure_of(None, f"Its reply has no {name}: {response.text[:_MAX_CHARACTERS]}")
    return reply[name]
