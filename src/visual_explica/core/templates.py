"""Jinja environments in which users' text stays text."""

import re
from urllib.parse import quote, urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape


def templates(package: str) -> Environment:
    """HTML templates escape everything. Markdown templates pass users' text through the `md` filter."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"md": escape_markdown, "link": web_link, "license": license_name, "number": "{:,}".format}
    return environment


def escape_markdown(text: object) -> str:
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
    return re.sub(r"[\\`*_\[\]<>&|#!~$]", lambda m: entities.get(m[0], f"\\{m[0]}"), " ".join(str(text).split()))


def license_name(code: str) -> str:
    return f"CC {code.upper()}" if code.startswith("by") else {"cc0": "CC0"}.get(code, code.replace("-", " "))


def web_link(url: str | None) -> str | None:
    """The URL made safe as a link's target, without any password. None for anything but a web address."""
    try:
        parts = urlsplit(url or "")
    except ValueError:
        return None
    if parts.scheme not in ("http", "https"):
        return None
    return quote(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), safe=":/?#@&=+,;%~!$*")
