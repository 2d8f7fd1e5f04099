"""What can keep a generator from making a picture, besides the failures of any service."""


class CannotEditError(Exception):
    """The generator takes no picture to start from."""
