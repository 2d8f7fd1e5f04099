"""Reads a picture's listing from a row's cells, by the names that corpora commonly give their columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import pyarrow as pa
from bs4 import BeautifulSoup

from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig
from visual_explica.core.tables import match_header, unless_missing
from visual_explica.corpus.licenses import parse_license
from visual_explica.pictures.records import Listing

# Alt texts run to pages, and every indexed picture keeps its own.
_MAX_TITLE = 200
_LICENSES = ("license", "other_license", "license_url", "rights")
# What a museum's "Is Public Domain" says.
_RIGHTS = {"true": "CC0", "false": "copyrighted"}
_MARKUP = re.compile(r"</\w+>|<br\s*/?>|&(#\w+|[a-z]+);", re.IGNORECASE)


def column_settings(config: CorpusConfig) -> list[str | None]:
    return [config.url_column, config.license_column, config.page_column, config.author_column]


class Columns:
    """`names` are the table's own. Of several that could serve, the first in the usual order does."""

    def __init__(self, names: Sequence[str], config: CorpusConfig) -> None:
        usual = {
            "url": (config.url_column, "image_url", "url", "source_url"),
            "license": (config.license_column, "license_type", "license", "licence", "license_url"),
            "other_license": ("license", "licence"),
            "license_url": ("license_url", "licence_url"),
            "license_version": ("license_version",),
            "webpage_url": (config.page_column, "webpage_url", "page_url", "foreign_landing_url"),
            "author": (config.author_column, "author", "creator", "photographer"),
            "title": ("title", "alt_text", "caption"),
            "copyright": ("copyright",),
            "rights": (),
        }
        self._names = names
        self._configured = column_settings(config)
        self._found: dict[str, str] = {}
        for role, candidates in usual.items():
            tried = (*candidates[:1], *config.OTHER_NAMES.get(role, ()), *candidates[1:])
            if found := _present(names, tried):
                self._found[role] = found[0]
        if self.url in _present(names, config.OTHER_NAMES.get("url", ())) and (page := _present(names, ["url"])):
            self._found.setdefault("webpage_url", page[0])
        if config.license_column:  # The user has said which to believe.
            self._found.pop("other_license", None)
            self._found.pop("rights", None)
        self._details = {role: _present(names, tried) for role, tried in config.DETAILS.items()}
        self._needed = config.NEEDED
        self._needs_license = not config.allow_unknown_licenses

    @property
    def used(self) -> list[str]:
        return sorted({*self._found.values(), *(name for names in self._details.values() for name in names)})

    @property
    def url(self) -> str | None:
        return self._found.get("url")

    def require(self, origin: str, *, url: bool) -> None:
        present = f"Its columns are: {', '.join(self._names)}."
        for name in self._configured:
            if url and name and not match_header(self._names, {name: ()}):
                raise InputError(f"{origin} has no column {name!r}, which the settings name. {present}")
        if url and "url" not in self._found:
            if any("://" in name for name in self._names):
                raise InputError(
                    f"{origin} seems to have no header row. Add one that names its url and license columns."
                )
            raise InputError(f"{origin} has no column of URLs. Name it with corpus.url_column. {present}")
        if self._needed and not any(self._details[role] for role in self._needed):
            raise InputError(f"{origin} has none of the columns {', '.join(self._needed)}. {present}")
        if self._needs_license and not {"license", "rights"} & self._found.keys():
            raise InputError(
                f"{origin} has no column of licenses. Name it with corpus.license_column, or set "
                f"corpus.allow_unknown_licenses=true. {present}"
            )

    def licenses(self, table: pa.Table) -> list[str]:
        """Each row's, far quicker than through its listing."""
        cells = (
            table[self._found[role]].to_pylist() if role in self._found else [""] * len(table) for role in _LICENSES
        )
        return [
            parse_license(*_statements(dict(zip(_LICENSES, map(_text, row), strict=True)))).code
            for row in zip(*cells, strict=True)
        ]

    def listing(self, record: Mapping[str, object], path: str | None = None) -> Listing:
        cells = {role: _text(record.get(name)) for role, name in self._found.items()}
        details = first_filled(self._details, lambda name: _text(record.get(name)))
        return read_listing(cells | {"title": cells.get("title", "")[:_MAX_TITLE]}, path, details)


def first_filled(names: Mapping[str, Sequence[str]], cell: Callable[[str], str]) -> dict[str, str]:
    """For each role, the first of its columns' cells that is not empty."""
    return {role: text for role, tried in names.items() if (text := next(filter(None, map(cell, tried)), ""))}


def read_listing(cells: Mapping[str, str], path: str | None, details: Mapping[str, str]) -> Listing:
    """`cells` are by their roles, as `Columns` names them."""
    licensed = parse_license(*_statements(cells), version=cells.get("license_version", ""))
    return Listing(
        license=licensed.code,
        license_url=licensed.url,
        license_note=licensed.note,
        path=path,
        source_url=cells.get("url") or None,
        webpage_url=cells.get("webpage_url") or None,
        author=without_markup(cells.get("author", "")) or None,
        title=cells.get("title") or None,
        copyright=without_markup(cells.get("copyright", "")) or None,
        details=(tuple(details.items()),) if details else (),
    )


def _statements(cells: Mapping[str, str]) -> list[str]:
    *others, rights = (cells.get(role, "") for role in _LICENSES)
    return [*others, _RIGHTS.get(rights.casefold(), rights)]


def _present(names: Sequence[str], tried: Iterable[str | None]) -> list[str]:
    return [names[at] for name in tried if name for at in match_header(names, {name: ()})]


def without_markup(credit: str) -> str:
    """Wikimedia Commons gives authors as HTML. An address in angle brackets is no markup."""
    if not _MARKUP.search(credit):
        return credit
    page = BeautifulSoup(re.sub(r"<(?=br|/?(p|div|li|td)\b)", " <", credit), "html.parser")
    for hidden in page.select('[style*="display: none"], [style*="display:none"]'):
        hidden.decompose()
    return " ".join(page.get_text().split()) or credit


def _text(cell: object) -> str:
    return "" if cell is None else unless_missing(str(cell).strip())
