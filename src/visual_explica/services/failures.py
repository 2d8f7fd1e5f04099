"""The kinds of reply that are no result, and how to tell them apart. Each error's message is the server's words."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum

from visual_explica.core.errors import ExplainedError

# OpenAI gives an empty account the status 429, but waiting does not help.
_NO_CREDIT = re.compile(
    r"insufficient.(quota|credits?|balance|funds)|credit balance is too low|payment required|billing.hard.limit"
    r"|out of credits",
    re.IGNORECASE,
)
# Some providers answer a wrong key with 400 or 403. A bad request gets those too, so the words are read.
_WRONG_KEY = re.compile(
    r"api.?key|credential|unauthori[sz]ed|authenticat|permission.denied|access token|forbidden",
    re.IGNORECASE,
)
# These may cite a usage policy, as a filter does, but they hold for every request.
_BARRED_ACCOUNT = re.compile(
    r"\b(account|organi[sz]ation|project|access)(\b|_).{0,40}(suspended|deactivated|disabled|terminated|be verified)"
    r"|unsupported.country",
    re.IGNORECASE,
)
_WRONG_MODEL = re.compile(
    r"model.not.found|\b(unknown|invalid|no such|not a valid) model|not a multimodal model|image input is not supported"
    r"|\bmodel\b.{0,80}\b(does not exist|not found|decommissioned|retired|shut down|no longer (available|supported))",
    re.IGNORECASE,
)
_FILTER = re.compile(
    r"content.?(filter|policy|management)|prohibited.content|inappropriate content|usage polic|\bnsfw\b"
    r"|\b(blocked|rejected|flagged|filtered|refused|reason)\b.{0,60}\b(safety|moderation)\b"
    r"|\b(safety|moderation)\b.{0,60}(block|reject|flagged|violat)|\b(prompt|input|content|image)\b.{0,20}flagged"
    r"|moderation.blocked|image.safety",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(
    r"unsupported|not (\w+ )?(support|allow|permit|accept)|unrecogni[sz]ed|unknown (param|field|arg|name)|deprecated"
    r"|only .{0,30}\b(default|allowed|supported|set to 1)",
    re.IGNORECASE,
)
# OpenAI gives every 400 the type invalid_request_error, so that word says nothing.
_INVALID = re.compile(r"invalid(?!_request)|must be|should be|too (large|long)|exceeds|is required", re.IGNORECASE)
_BUSY_STATUSES = (408, 409, 425, 429)


class Fault(Enum):
    """What the user has to mend. Each value completes a sentence that begins with the service's name."""

    KEY = "refuses the credentials"
    ACCOUNT = "does not serve this account"
    CREDIT = "has no credit"
    ADDRESS = "is not found, or its model cannot be used"
    REQUEST = "rejects the request"


class FailureError(Exception):
    """A request has brought no result. `status` is the HTTP status, if that was an error's."""

    def __init__(self, said: str, status: int | None = None) -> None:
        super().__init__(said)
        self.status = status

    @property
    def refuses_a_parameter(self) -> bool:
        """Says whether the server does not take some parameter at all, as opposed to one value of it."""
        return self.status in (400, 403, 422) and bool(_UNSUPPORTED.search(str(self)))


class PassingError(FailureError):
    """The same request may succeed soon. `wait` is the seconds that the service asks for."""

    def __init__(self, said: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(said, status)
        self.wait = wait


class SetupError(FailureError):
    """No request will succeed until the user has mended the `fault`. `setting` names its place, if that is known."""

    def __init__(self, said: str, status: int | None, fault: Fault, setting: str | None = None) -> None:
        super().__init__(said, status)
        self.fault = fault
        self.setting = setting

    @property
    def may_be_a_restart(self) -> bool:
        """Says whether this is a 404 that blames no model, as a proxy gives while the server behind it restarts."""
        return self.status == 404 and self.fault is Fault.ADDRESS and not _WRONG_MODEL.search(str(self))


class RefusedError(FailureError):
    """The service's filter refuses this content. The caller stores that, and does not ask again."""


class UnusableError(FailureError):
    """A reply came that holds no result. It may have been paid for, so the request is not repeated at once."""


class RejectedError(UnusableError):
    """The service finds fault with this request. If it does so with all of them, a setting is wrong."""


class PostponedError(ExplainedError):
    """Work has to stay pending. The message says why and what happens next, and `cause` says only why."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".strip())
        self.cause = cause


def failure_of(status: int | None, said: str, wait: float | None = None) -> FailureError:
    """Returns what an error means. `status` is None for an error object inside a reply with status 200."""
    is_busy = status is not None and (status in _BUSY_STATUSES or status >= 500)
    if status == 402 or _NO_CREDIT.search(said):
        return SetupError(said, status, Fault.CREDIT)
    if not is_busy and _BARRED_ACCOUNT.search(said):
        return SetupError(said, status, Fault.ACCOUNT)
    if status not in (401, 404) and not is_busy and reads_like_a_filter(said):
        return RefusedError(said, status)
    if status in (401, 407) or (status in (None, 400, 403) and _WRONG_KEY.search(said)):
        return SetupError(said, status, Fault.KEY)
    # llama.cpp answers 500 if its model takes no pictures.
    is_wrong_model = status in (None, 400, 403, 422, 500) and _WRONG_MODEL.search(said)
    if is_wrong_model or status in (301, 302, 307, 308, 404, 405, 410, 501):
        return SetupError(said, status, Fault.ADDRESS)
    if is_busy:
        return PassingError(said, status, wait)
    if status is not None and (_INVALID.search(said) or _UNSUPPORTED.search(said)):
        return RejectedError(said, status)
    return UnusableError(said, status)


def failure_inside(error: object) -> FailureError:
    """Returns what an error object inside a reply with status 200 means. A gateway puts the true status into it."""
    said = f"The server sent an error: {error}"
    code = error.get("code") if isinstance(error, dict) else None
    return failure_of(code if code in (401, 402) else None, said)


def reads_like_a_filter(said: str) -> bool:
    """Says whether an error is worded as providers word a block by their content filter."""
    return bool(_FILTER.search(said))


def retry_after(header: str | None) -> float | None:
    """Returns the seconds that a Retry-After header asks for, as a number or as a date."""
    if re.fullmatch(r"\s*[0-9]{1,9}(\.[0-9]+)?\s*", header or ""):
        return float(header or "")
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(header or "") - datetime.now(UTC)).total_seconds()
    return None
