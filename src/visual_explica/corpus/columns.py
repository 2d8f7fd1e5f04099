"""Reads a picture's listing from the columns of a URL table, of img2dataset or of clip-retrieval."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from visual_explica.core.errors import InputError
from visual_explica.core.settings import CorpusConfig
from visual_explica.core.tables import match_header
from visual_explica.corpus.licenses import parse_license
from visual_explica.pictures.records import Listing

# Alt texts run to pages, and every indexed picture keeps its own.
_MAX_TITLE = 200


def column_settings(config: CorpusConfig) -> list[str | None]:
    return [config.url_column, config.license_column, config.page_column, config.author_column]


class Columns:
    """`names` are the table's own. Of several that could serve, the first in the usual order does."""

    def __init__(self, names: Sequence[str], config: CorpusConfig) -> None:
        usual = {
            "url": (config.url_column, "image_url", "url", "source_url"),
            "license": (config.license_column, "license_type", "license", "licence", "license_url"),
            "license_url": ("license_url",),
            "webpage_url": (config.page_column, "webpage_url", "page_url"),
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
        self._needs_license = not config.allow_unknown_licenses

    @property
    def used(self) -> list[str]:
        return sorted(set(self._found.values()))

    def require(self, origin: str, *, url: bool) -> None:
        present = f"Its columns are: {', '.join(self._names)}."
        for name in self._configured:
            if url and name and not match_header(self._names, {name: ()}):
                raise InputError(f"{origin} has no column {name!r}, which the settings name. {present}")
        if url and "url" not in self._found:
            raise InputError(f"{origin} has no column of URLs. Name it with corpus.url_column. {present}")
        if self._needs_license and "license" not in self._found:
            raise InputError(
                f"{origin} has no column of licenses. Name it with corpus.license_column, or set "
                f"corpus.allow_unknown_licenses=true. {present}"
            )

    def licenses(self, table: pa.Table) -> list[str]:
        cells = table[self._found["license"]].to_pylist() if "license" in self._found else [None] * len(table)
        return [parse_license(str(cell or "")).code for cell in cells]

    def listing(self, record: Mapping[str, object], path: str | None = None) -> Listing:
        cells = {role: str(value).strip() for role, name in self._found.items() if (value := record.get(name))}
        named, linked = parse_license(cells.get("license", "")), parse_license(cells.get("license_url", ""))
        return Listing(
            license=named.code,
            license_url=linked.url if linked.code == named.code else named.url,
            path=path,
            source_url=cells.get("url"),
            webpage_url=cells.get("webpage_url"),
            author=cells.get("author"),
            title=cells.get("title", "")[:_MAX_TITLE] or None,
            copyright=cells.get("copyright"),
        )
