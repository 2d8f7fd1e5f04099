"""Reads a picture's listing from a row's cells, by the names that corpora commonly give their columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from urllib.parse import unquote_plus

import pyarrow as pa
from bs4 import BeautifulSoup

from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig
from visual_explica.core.tables import match_header, unless_missing
from visual_explica.corpus.licenses import parse_license, restricts
from visual_explica.pictures.records import Listing

# Alt texts run to pages, and every indexed picture keeps its own.
_MAX_TITLE = 200
# Every one of these columns that a table has is read, and they must agree.
_FIRST_LICENSE_COLUMNS = ("license_type", "license", "licence", "license_url", "licence_url")
_NEWER_LICENSE_COLUMNS = ("licence_type", "license_name", "licence_name", "other_license", "license_2", "licence_2")
# These often hold a mere credit line, so they count only where they restrict.
_RESTRICTION_COLUMNS = ("rights", "usage_terms", "terms_of_use", "restrictions", "license_note")
# Tables that come from YFCC100M, such as CommonCatalog, have this column, and URL-encode their texts.
_YFCC_AUTHOR = "unickname"
# What a museum's "Is Public Domain" says.
_RIGHTS = {"true": "CC0", "false": "copyrighted"}
_MARKUP = re.compile(r"</\w+>|<br\s*/?>|&(#\w+|[a-z]+);", re.IGNORECASE)


def column_settings(config: CorpusConfig) -> list[object]:
    """Returns the settings that choose a table's columns. They name its index, so their form must stay."""
    common = [config.url_column, config.license_column, config.page_column, config.author_column]
    return [*common, *config.named_details.items()]


class LicenseColumns:
    """The columns of a table that bear on a picture's license. `named` is the one that the user has said to believe."""

    def __init__(self, names: Sequence[str], config: CorpusConfig, named: str | None = None) -> None:
        if named and _present(names, [named]):
            self.stating = _present(names, (named, "license_url", "licence_url"))
            self._museums = []
            self._restricting = []
        else:
            self.stating = _present(names, (*_FIRST_LICENSE_COLUMNS, *_NEWER_LICENSE_COLUMNS))
            self._museums = _present(names, config.OTHER_NAMES.get("rights", ()))
            self._restricting = _present(names, _RESTRICTION_COLUMNS)

    @staticmethod
    def usual_names(config: CorpusConfig) -> tuple[str, ...]:
        museums = config.OTHER_NAMES.get("rights", ())
        return (*_FIRST_LICENSE_COLUMNS, *_NEWER_LICENSE_COLUMNS, *museums, *_RESTRICTION_COLUMNS)

    @property
    def names(self) -> list[str]:
        return [*self.stating, *self._museums, *self._restricting]

    @property
    def can_state_license(self) -> bool:
        return bool(self.stating or self._museums)

    def statements(self, cell: Callable[[str], str]) -> list[str]:
        """Returns what a row says of its license. `cell` returns the row's text in a column."""
        statements = [cell(name) for name in self.stating]
        statements += [_RIGHTS.get(cell(name).casefold(), cell(name)) for name in self._museums]
        statements += [cell(name) for name in self._restricting if cell(name) and restricts(cell(name))]
        return statements


class Columns:
    """`names` are the table's own. Of several that could serve, the first in the usual order does."""

    def __init__(self, names: Sequence[str], config: CorpusConfig) -> None:
        usual = {
            "url": (config.url_column, "image_url", "url", "source_url"),
            "license_version": ("license_version",),
            "webpage_url": (config.page_column, "webpage_url", "page_url", "foreign_landing_url"),
            "author": (config.author_column, "author", "creator", "photographer", _YFCC_AUTHOR),
            "title": ("title", "alt_text", "caption"),
            "copyright": ("copyright",),
        }
        self._names = names
        self._config = config
        self._found: dict[str, str] = {}
        for role, candidates in usual.items():
            tried = (*candidates[:1], *config.OTHER_NAMES.get(role, ()), *candidates[1:])
            found = _present(names, tried)
            if found:
                self._found[role] = found[0]
        # Where a museum's own column has the picture's address, "url" is the object's page.
        pages = _present(names, ["url"])
        if pages and self.url in _present(names, config.OTHER_NAMES.get("url", ())):
            self._found.setdefault("webpage_url", pages[0])
        self._licenses = LicenseColumns(names, config, config.license_column)
        self._details = {role: _present(names, tried) for role, tried in config.detail_columns.items()}

    @property
    def used(self) -> list[str]:
        details = [name for names in self._details.values() for name in names]
        return sorted({*self._found.values(), *self._licenses.names, *details})

    @property
    def newly_used(self) -> list[str]:
        """Returns the used columns that earlier releases passed over."""
        newer = (*_NEWER_LICENSE_COLUMNS, *_RESTRICTION_COLUMNS, *self._config.NEWER_NAMES)
        return _present(self.used, newer)

    @property
    def url(self) -> str | None:
        return self._found.get("url")

    def require(self, origin: str, *, url: bool) -> None:
        present = f"Its columns are: {', '.join(self._names)}."
        config = self._config
        named = [*(column_settings(config) if url else ()), *config.named_details.values()]
        for name in named:
            if isinstance(name, str) and not match_header(self._names, {name: ()}):
                raise InputError(f"{origin} has no column {name!r}, which the settings name. {present}")
        if url and "url" not in self._found:
            if any("://" in name for name in self._names):
                raise InputError(
                    f"{origin} seems to have no header row. Add one that names its url and license columns."
                )
            raise InputError(f"{origin} has no column of URLs. Name it with corpus.url_column. {present}")
        used = self.used
        config.warn_of_unread(origin, {name: () for name in self._names if name not in used})
        if config.NEEDED and not any(self._details[role] for role in config.NEEDED):
            raise InputError(f"{origin} has none of the columns {', '.join(config.NEEDED)}. {present}")
        if not config.allow_unknown_licenses and not self._licenses.can_state_license:
            raise InputError(
                f"{origin} has no column of licenses. Name it with corpus.license_column, or set "
                f"corpus.allow_unknown_licenses=true. {present}"
            )

    def licenses(self, table: pa.Table) -> list[str]:
        """Each row's, far quicker than through its listing."""
        records = table.select(list(dict.fromkeys(self._licenses.names))).to_pylist()
        return [self.license(record) for record in records or [{}] * len(table)]

    def license(self, record: Mapping[str, object]) -> str:
        return parse_license(*self._statements(record)).code

    def listing(self, record: Mapping[str, object], path: str | None = None) -> Listing:
        cells = {role: _text(record.get(name)) for role, name in self._found.items()}
        details = first_filled(self._details, lambda name: _text(record.get(name)))
        if self._found.get("author") == _YFCC_AUTHOR:
            cells |= {role: unquote_plus(cells[role]) for role in ("author", "title") if role in cells}
        cells["title"] = cells.get("title", "")[:_MAX_TITLE]
        return read_listing(cells, self._statements(record), path, details)

    def _statements(self, record: Mapping[str, object]) -> list[str]:
        return self._licenses.statements(lambda name: _text(record.get(name)))


def first_filled(names: Mapping[str, Sequence[str]], cell: Callable[[str], str]) -> dict[str, str]:
    """For each role, the first of its columns' cells that is not empty."""
    return {role: text for role, tried in names.items() if (text := next(filter(None, map(cell, tried)), ""))}


def read_listing(
    cells: Mapping[str, str], statements: Sequence[str], path: str | None, details: Mapping[str, str]
) -> Listing:
    """`cells` are by their roles, as `Columns` names them. `statements` are all that the row says of its license."""
    licensed = parse_license(*statements, version=cells.get("license_version", ""))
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
