"""The secrets of a workspace's link, and the addresses and completion codes that are made from them."""

import hmac
import secrets
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from pydantic import BaseModel, Field, TypeAdapter

from visual_explica.core.files import read_record, write_atomically
from visual_explica.core.servers import LOOPBACK
from visual_explica.core.settings import StudyConfig
from visual_explica.study.records import Outcome

PROLIFIC = "PROLIFIC_PID"

_DEFAULT_PORT = 8090
_PROLIFIC_QUERY = "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
_PROLIFIC_RETURN = "https://app.prolific.com/submissions/complete?cc={code}"


def _new_secret() -> str:
    return secrets.token_hex(12)


class Access(BaseModel):
    """Holds what lets people in.

    Attributes:
        secret: The part of the link that cannot be guessed.
        preview_secret: The same for the lead's preview.
        key: Makes the codes, and the names of raters' questions. It never leaves the workspace.
        port: The port on which the page was last served, so that the link stays the same.
    """

    secret: str = Field(default_factory=_new_secret, min_length=16, pattern=r"^\w+$")
    preview_secret: str = Field(default_factory=_new_secret, min_length=16, pattern=r"^\w+$")
    key: str = Field(default_factory=_new_secret)
    port: int = _DEFAULT_PORT

    @classmethod
    def read_or_create(cls, path: Path) -> Self:
        if not path.exists():
            cls().write(path)
        return read_record(path, TypeAdapter(cls), "Restore it from a backup, or delete it for a new link and codes.")

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=2) + "\n", mode=0o600)

    def url(self, config: StudyConfig, *, is_preview: bool = False) -> str:
        base = (config.url or f"http://{LOOPBACK}:{self.port}").rstrip("/")
        return f"{base}/{self.preview_secret if is_preview else self.secret}/"

    def prolific_url(self, config: StudyConfig) -> str:
        return self.url(config) + _PROLIFIC_QUERY

    def codes(self, config: StudyConfig) -> dict[Outcome, str]:
        """Returns the code for each way in which a rater can end."""
        chosen = {
            Outcome.COMPLETE: config.completion_code,
            Outcome.NO_CONSENT: config.no_consent_code,
            Outcome.FAILED_CHECKS: config.failed_checks_code,
        }
        return {outcome: code or self.sign("code", outcome)[:8].upper() for outcome, code in chosen.items()}

    def addresses(self, config: StudyConfig) -> dict[str, Any]:
        """Returns the links and the codes, as a study's status has them."""
        return {
            "url": self.url(config),
            "prolific_url": self.prolific_url(config),
            "preview_url": self.url(config, is_preview=True),
            "is_public": bool(config.url),
            "codes": {str(outcome): code for outcome, code in self.codes(config).items()},
        }

    def sign(self, *parts: str) -> str:
        """Returns a name for the parts that says nothing of them, and that nobody else can make."""
        return hmac.new(self.key.encode(), "\n".join(parts).encode(), "sha256").hexdigest()[:24]


def return_url(config: StudyConfig, id_parameter: str, code: str) -> str | None:
    """Returns the way back to the platform, for a rater whose id came in that parameter of the link."""
    template = config.return_url or (_PROLIFIC_RETURN if id_parameter == PROLIFIC else None)
    return template.replace("{code}", quote(code, safe="")) if template else None
