"""What can keep a generator from making a picture."""


class RefusedError(Exception):
    """The generator's filter refuses the prompt. Asking again would not help."""


class UnavailableError(Exception):
    """The generator cannot be used for now. The message says why, and what to do."""


class ExpiredError(UnavailableError):
    """A generated picture is no longer at its address, so it has to be made again."""


class CannotEditError(Exception):
    """The generator takes no picture to start from."""
