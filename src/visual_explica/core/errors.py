"""Failures that a person can act on. Their messages name the cause and the fix, and are shown without a traceback."""


class ExplainedError(Exception):
    """A failure whose message says all that the user needs."""


class InputError(ExplainedError):
    """A file, option or setting is wrong. Trying again unchanged cannot help."""


class ServiceError(ExplainedError):
    """A server or a download failed. Trying again may help."""
