"""Jinja environments in which users' text stays text."""

import html
import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import quote, unquote, urlsplit

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, select_autoescape

_SECRET = re.compile(r"(sig|signature|token|key|secret|credential|password|auth)=|@[\w-]+\.\w", re.IGNORECASE)


@cache  # Compiling a page takes longer than filling it.
def templates(*packages: str, folder: str = "templates") -> Environment:
    """Returns an environment that finds templates in each package's `folder`.

    HTML templates escape everything. Markdown templates pass users' text through the `md` filter.
    """
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, folder) for package in packages]),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"md": escape_markdown, "link": web_link, "license": license_name, "number": "{:,}".format}
    environment.filters |= {"counted": _counted, "listed": listed}
    return environment


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    """Joins one name or more, as in "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def escape_markdown(text: object) -> str:
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
    return re.sub(r"[\\`*_\[\]<>&|#!~$]", lambda m: entities.get(m[0], f"\\{m[0]}"), " ".join(str(text).split()))


def unescape_markdown(text: str) -> str:
    return html.unescape(re.sub(r"\\(.)", r"\1", text))


def license_name(code: str) -> str:
    return (
        f"CC {code.upper()}"
        if code.startswith("by")
        else {"cc0": "CC0", "public-domain": "public domain"}.get(code, code)
    )


def web_link(url: str | None) -> str | None:
    """The URL made safe as a link's target, without a password or a signed query. None unless it is a web address."""
    try:
        parts = urlsplit(url or "")
    except ValueError:
        return None
    if parts.scheme not in ("http", "https"):
        return None
    query = "" if _SECRET.search(unquote(parts.query)) else parts.query
    return quote(parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl(), safe=":/?#@&=+,;%~!$*")
