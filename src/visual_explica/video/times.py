"""Reads a time in a video."""

import re

_CLOCK = re.compile(r"(?:(?:([0-9]{1,3}):)?([0-9]{1,4}):)?([0-9]{1,6}(?:\.[0-9]*)?)")


def seconds_in(text: str) -> float | None:
    """Returns the seconds in a time such as 70.5, 1:10 or 00:01:10, or None if it is no time."""
    found = _CLOCK.fullmatch(text.strip())
    return 3600 * int(found[1] or 0) + 60 * int(found[2] or 0) + float(found[3]) if found else None
