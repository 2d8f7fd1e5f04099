"""Reads a picture's listing from a row's cells, by the names that corpora commonly give their columns."""

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
from bs4 import BeautifulSoup

from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig
from visual_explica.core.tables import match_header, unless_missing
from visual_explica.corpus.licenses import parse_license
from visual_explica.pictures.records import Listing

# Alt texts run to pages, and every indexed picture keeps its own.
_MAX_TITLE = 200
_LICENSES = ("license", "other_license", "license_url")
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
        }
        self._names = names
        self._configured = column_settings(config)
        self._found: dict[str, str] = {}
        for role, candidates in usual.items():
            matches = (at for name in candidates if name for at in match_header(names, {name: ()}))
            if (at := next(matches, None)) is not None:
                self._found[role] = names[at]
        if config.license_column:  # The user has said which to believe.
            self._found.pop("other_license", None)
        self._needs_license = not config.allow_unknown_licenses

    @property
    def used(self) -> list[str]:
        return sorted(set(self._found.values()))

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
        if self._needs_license and "license" not in self._found:
            raise InputError(
                f"{origin} has no column of licenses. Name it with corpus.license_column, or set "
                f"corpus.allow_unknown_licenses=true. {present}"
            )

    def licenses(self, table: pa.Table) -> list[str]:
        """Each row's, far quicker than through its listing."""
        cells = (
            table[self._found[role]].to_pylist() if role in self._found else [""] * len(table) for role in _LICENSES
        )
        return [parse_license(*map(_text, row)).code for row in zip(*cells, strict=True)]

    def listing(self, record: Mapping[str, object], path: str | None = None) -> Listing:
        cells = {role: _text(record.get(name)) for role, name in self._found.items()}
        return read_listing(cells | {"title": cells.get("title", "")[:_MAX_TITLE]}, path)


def read_listing(cells: Mapping[str, str], path: str | None) -> Listing:
    """`cells` are by their roles, as `Columns` names them."""
    licensed = parse_license(*(cells.get(role, "") for role in _LICENSES), version=cells.get("license_version", ""))
    return Listing(
        license=licensed.code,
        license_url=licensed.url,
        license_note=licensed.note,
        path=path,
        source_url=cells.get("url") or None,
        webpage_url=cells.get("webpage_url") or None,
        author=_without_markup(cells.get("author", "")) or None,
        title=cells.get("title") or None,
        copyright=_without_markup(cells.get("copyright", "")) or None,
    )


def _without_markup(credit: str) -> str:
    """Wikimedia Commons gives authors as HTML. An address in angle brackets is no markup."""
    if not _MARKUP.search(credit):
        return credit
    page = BeautifulSoup(re.sub(r"<(?=br|/?(p|div|li|td)\b)", " <", credit), "html.parser")
    for hidden in page.select('[style*="display: none"], [style*="display:none"]'):
        hidden.decompose()
    return " ".join(page.get_text().split()) or credit


def _text(cell: object) -> str:
    return "" if cell is None else unless_missing(str(cell).strip())
