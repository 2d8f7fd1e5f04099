"""A corpus that is a category or a search of Wikimedia Commons, given by its address as a browser shows it."""

import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, parse_qsl, unquote, urlsplit

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.commons_files import file_listing
from visual_explica.corpus.corpus import NumberedRows, StreamedCorpus, every_row

_CATEGORY = re.compile("Category:(.+)")
# The filters of a search's address, which the API takes as keywords of these names.
_KEYWORD_FILTERS = ("filemime", "haslicense", "fileres")
_PICTURES_ONLY = "filetype:bitmap|drawing"
_SORT_ORDERS = {"relevance": "relevance", "recency": "create_timestamp_desc"}
# These parameters change only how a browser shows the results.
_DISPLAY_PARAMETERS = {
    "title", "search", "go", "fulltext", "profile", "uselang", "limit", "offset", "searchToken", "wprov",
    "advancedSearch-current",
}  # fmt: skip


class Commons(StreamedCorpus):
    """It is listed once, so that its rows keep their numbers while people edit the wiki."""

    _folder: Path | None = None

    @staticmethod
    def recognises(address: str) -> bool:
        return _subject(address) is not None

    @property
    def key(self) -> str:
        # Earlier releases listed a search without its filters. Leaving out films and documents changes no picture.
        filters = sorted(_filters(self.address).keys() - {"type"})
        return digest(self.address, *filters)[:12]

    def check(self) -> None:
        _generator(self.address)

    def prepare(self, folder: Path, download: DownloadConfig) -> None:
        from visual_explica.corpus.web.mediawiki import list_files

        self._folder, parts = folder / "listing", urlsplit(self.address)
        list_files(f"{parts.scheme}://{parts.netloc}/w/api.php", _generator(self.address), self._folder, download)
        if not self.count_rows():
            shutil.rmtree(self._folder)
            raise InputError(f"{self.address} has no files. Check its spelling. Subcategories are not entered.")

    def count_rows(self) -> int:
        return sum(1 for _ in self._pages())

    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        _, topic = _subject(self.address) or ({}, "")
        pages = ((number, page) for number, page in enumerate(self._pages()) if wanted(number))
        return ((number, file_listing(page, topic, self._config.DETAILS)) for number, page in pages)

    def _pages(self) -> Iterator[dict[str, Any]]:
        from visual_explica.corpus.web.mediawiki import saved_pages

        return saved_pages(self._folder) if self._folder else iter(())


def _generator(address: str) -> dict[str, str]:
    """Returns the API's parameters for a category, or for a search with its filters. An unknown filter is an error."""
    generator, _ = _subject(address) or ({}, "")
    for name, value in _filters(address).items():
        if name in _KEYWORD_FILTERS:
            generator["gsrsearch"] += f" {name}:{value}"
        elif (name, value) == ("type", "image"):
            generator["gsrsearch"] += f" {_PICTURES_ONLY}"
        elif name == "sort":
            generator["gsrsort"] = _SORT_ORDERS.get(value, value)
        else:
            raise InputError(
                f"{address} has the filter {name}={value}, which cannot be passed on. Remove it from the address, or "
                f"write it into the search. These are passed on: type=image, {', '.join(_KEYWORD_FILTERS)}, sort."
            )
    return generator


def _filters(address: str) -> dict[str, str]:
    """Returns the parameters that narrow or order a search. A category's address has none."""
    query = dict(parse_qsl(urlsplit(address).query))
    if not query.get("search", "").strip():
        return {}
    # "ns14=1" adds pages that are not files to a search.
    names = [name for name in query if name not in _DISPLAY_PARAMETERS and not re.fullmatch(r"ns\d+", name)]
    return {name: query[name] for name in names}


def _subject(address: str) -> tuple[dict[str, str], str] | None:
    """The API's parameters for it, and its name."""
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.path.startswith(("/wiki/", "/w/index.php")):
        return None
    query = {name: values[0] for name, values in parse_qs(parts.query).items()}
    title = query.get("title") or unquote(parts.path).removeprefix("/wiki/")
    if words := query.get("search", "").strip():
        return {"generator": "search", "gsrsearch": words, "gsrnamespace": "6", "gsrlimit": "50"}, words
    if found := _CATEGORY.fullmatch(title.replace("_", " ")):
        return {"generator": "categorymembers", "gcmtitle": found[0], "gcmtype": "file", "gcmlimit": "50"}, found[1]
    return None
