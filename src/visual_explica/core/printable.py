"""Makes text that others wrote safe to show in a terminal, and to store."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Returns the text with each control character written as an escape, such as \\x1b."""
    return _CONTROL_CHARACTER.sub(lambda found: repr(found[0])[1:-1], text)


def whole_characters(text: str) -> str:
    """Replaces each half of a surrogate pair, as of an emoji that was cut in two. UTF-8 cannot hold those."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clipped(text: str, length: int = 80) -> str:
    """Returns the text for a message, without its middle if it is longer than `length`."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}...{text[-length // 2 :]}"
