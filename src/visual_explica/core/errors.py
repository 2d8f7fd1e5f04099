"""Failures that a person can act on. Their messages name the cause and the fix, and are shown without a traceback."""

from collections.abc import Sequence


class ExplainedError(Exception):
    """A failure whose message says all that the user needs."""


class InputError(ExplainedError):
    """A file, option or setting is wrong. Trying again unchanged cannot help."""


class ServiceError(ExplainedError):
    """A server or a download failed. Trying again may help."""


class DamagedReleaseError(ExplainedError):
    """A release fails its checks. `problems` has a line for each fault, which names its file."""

    def __init__(self, message: str, problems: Sequence[str] = ()) -> None:
        super().__init__("\n    ".join([message, *problems]))
        self.problems = list(problems)
