"""A corpus that is a category or a search of Wikimedia Commons, given by its address as a browser shows it."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.columns import first_filled, read_listing, without_markup
from visual_explica.corpus.corpus import NumberedRows, StreamedCorpus, every_row
from visual_explica.pictures.records import Listing

_CATEGORY = re.compile("Category:(.+)")
_CREDITS = {
    "license": ("LicenseShortName",),
    "other_license": ("License",),
    "license_url": ("LicenseUrl",),
    "author": ("Artist", "Credit"),
    "copyright": ("Attribution",),
}


class Commons(StreamedCorpus):
    """It is listed once, so that its rows keep their numbers while people edit the wiki."""

    _folder: Path | None = None

    @staticmethod
    def recognises(address: str) -> bool:
        return _subject(address) is not None

    @property
    def key(self) -> str:
        return digest(self.address)[:12]

    def prepare(self, folder: Path, download: DownloadConfig) -> None:
        from visual_explica.corpus.web.mediawiki import list_files

        self._folder, parts = folder / "listing", urlsplit(self.address)
        generator, _ = _subject(self.address) or ({}, "")
        list_files(f"{parts.scheme}://{parts.netloc}/w/api.php", generator, self._folder, download)
        if not self.count_rows():
            shutil.rmtree(self._folder)
            raise InputError(f"{self.address} has no files. Check its spelling. Subcategories are not entered.")

    def count_rows(self) -> int:
        return sum(1 for _ in self._pages())

    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        _, topic = _subject(self.address) or ({}, "")
        return ((number, self._listing(page, topic)) for number, page in enumerate(self._pages()) if wanted(number))

    def _pages(self) -> Iterator[dict[str, Any]]:
        from visual_explica.corpus.web.mediawiki import saved_pages

        return saved_pages(self._folder) if self._folder else iter(())

    def _listing(self, page: Mapping[str, Any], topic: str) -> Listing:
        info: dict[str, Any] = next(iter(page.get("imageinfo") or ()), {})
        fields = info.get("extmetadata") or {}
        said = {name: str(field.get("value") or "") for name, field in fields.items()}
        cells = {
            "url": info.get("thumburl") or info.get("url") or "",
            "webpage_url": info.get("descriptionurl") or "",
            "title": without_markup(said.get("ObjectName") or page.get("title", "")),
            **first_filled(_CREDITS, lambda name: said.get(name, "")),
        }
        # Where the page gives no date, that field holds the file's own, which for an old picture is that of its scan.
        is_written = fields.get("DateTimeOriginal", {}).get("source") == "commons-desc-page"
        details = {"category": topic, "date": said["DateTimeOriginal"] if is_written else ""}
        listing = read_listing(cells, None, {role: details[role] for role in self._config.DETAILS if details.get(role)})
        # Films and documents have thumbnails too.
        is_picture = info.get("mime", "image/").startswith("image/")
        return listing if is_picture else replace(listing, fault=Reason.UNSUPPORTED_FORMAT)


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
