"""Reads the text files that users save."""

import re
from pathlib import Path

from bs4 import UnicodeDammit

from visual_explica.core.errors import InputError

_WESTERN = "windows-1252"
# Windows-1252 has a character for nearly every byte, so it also takes GBK, Big5, Shift JIS and the like. What it makes
# of those has runs of accented letters, or symbols inside words, as no Western language does.
_NONSENSE = re.compile(
    r"[\xc0-\xff]{4}"
    r"|[\xa2-\xa9\xac-\xb3\xb5-\xba\xbc-\xbe\xd7\xf7][\xc0-\xd6\xd8-\xf6\xf8-\xff]"
    r"|[\xc0-\xff][\xa1-\xa8\xac\xaf-\xb3\xb5\xb6\xb8\xb9\xbc-\xbf]"
    r"|\xc3[\xa9\xaa\xab\xad\xba]"
    r"|[\xa4\xa6\xa8\xac\xaf\xb3\xb8\xb9\u0192\u201a][A-Za-z]"
    r"|[a-z]{3}[\xb1\xb3\xb9]"
)


def decode_text(data: bytes) -> str:
    """Returns a short text, such as a picture's EXIF credit, in whatever way it can be read."""
    if not data:  # For no bytes at all, the library logs that some could not be decoded.
        return ""
    return _decoded(data).unicode_markup or ""


def read_text(path: Path) -> str:
    """Returns a file in UTF-8, UTF-16 or Windows-1252. Raises InputError if it would be read as nonsense."""
    data = path.read_bytes()
    if not data:
        return ""
    decoded = _decoded(data)
    text = decoded.unicode_markup or ""
    encoding = decoded.original_encoding or ""
    is_unicode = encoding.startswith("utf-") and not decoded.contains_replacement_characters
    if is_unicode or (encoding == _WESTERN and not _NONSENSE.search(text)):
        return text
    raise InputError(
        f"{path} is not in UTF-8, and would be read as nonsense. Its encoding may be GBK, Big5 or another country's. "
        "Save it as UTF-8, which Excel calls 'CSV UTF-8'. A table may also be saved as xlsx."
    )


def _decoded(data: bytes) -> UnicodeDammit:
    return UnicodeDammit(data, user_encodings=["utf-8", _WESTERN])
