"""Live search of Wikimedia Commons, which needs no key."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from visual_explica.core.errors import ExplainedError, InputError
from visual_explica.corpus.commons_files import file_listing
from visual_explica.corpus.sources.live import LiveSearch, Reply
from visual_explica.corpus.sources.source import PostponedError, Proposal, shorter_side
from visual_explica.corpus.web.mediawiki import list_once, require_contact
from visual_explica.pictures.records import SearchText

_ADDRESS = "https://commons.wikimedia.org"
_PAGE_SIZE = 50
_MAX_PAGES = 10
_REQUESTS_A_MINUTE = 200


class CommonsSearch(LiveSearch):
    @property
    def name(self) -> str:
        return "Wikimedia Commons"

    def check(self) -> None:
        super().check()
        require_contact(self._config.download)

    def estimate(self, queries: Sequence[SearchText]) -> str:
        fewest, most = self._requests_needed(queries, _PAGE_SIZE)
        minutes = math.ceil(most / _REQUESTS_A_MINUTE)
        return (
            f"Wikimedia Commons: about {fewest:,} to {most:,} searches, which its limit allows within {minutes:,} min."
        )

    def _search(self, words: str) -> Iterator[Proposal]:
        following: dict[str, Any] = {}
        for _ in range(_MAX_PAGES):
            batch = self._kept([words, following], partial(self._batch, words, following))
            for page in batch["pages"]:
                [info, *_] = page.get("imageinfo") or [{}]
                yield Proposal(file_listing(page), shorter_side(info.get("width"), info.get("height")))
            following = batch["following"]
            if not following:
                return

    def _batch(self, words: str, following: dict[str, Any]) -> Reply:
        api = (self._location or _ADDRESS).rstrip("/")
        if not api.endswith("api.php"):
            api += "/w/api.php"
        search = {"gsrsearch": f"filetype:bitmap {words}", "gsrnamespace": "6", "gsrlimit": str(_PAGE_SIZE)}
        try:
            return list_once(api, {"generator": "search", **search}, following, self._config.download)
        except InputError:
            raise
        except ExplainedError as error:
            raise PostponedError(str(error)) from error
