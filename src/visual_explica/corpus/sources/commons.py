"""Live search of Wikimedia Commons, which needs no key."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from visual_explica.corpus.commons_files import file_listing
from visual_explica.corpus.sources.live import LiveSearch, Reply, duration
from visual_explica.corpus.sources.source import Proposal, shorter_side
from visual_explica.corpus.web.mediawiki import PAUSE_SECONDS, SLOW_PAUSE_SECONDS, Wiki, require_contact
from visual_explica.corpus.web.wikimedia import THUMBNAIL_SECONDS
from visual_explica.pictures.records import SearchText

_ADDRESS = "https://commons.wikimedia.org"
_PAGE_SIZE = 50
_MAX_PAGES = 10


class CommonsSearch(LiveSearch):
    @property
    def name(self) -> str:
        return "Wikimedia Commons"

    def check(self) -> None:
        super().check()
        require_contact(self._config.download)

    def estimate(self, queries: Sequence[SearchText]) -> str:
        fewest, most = self._requests_needed(queries, _PAGE_SIZE)
        thumbnails = len(queries) * self._config.proposing.proposals
        fetching = thumbnails * THUMBNAIL_SECONDS
        # A search that takes over a second is followed by the longer pause.
        longest = most * (1 + SLOW_PAUSE_SECONDS) + fetching
        return (
            f"Wikimedia Commons: about {fewest:,} to {most:,} searches, and up to {thumbnails:,} thumbnails. "
            f"Under its limits that may take {duration(fewest * PAUSE_SECONDS + fetching)} to {duration(longest)}, "
            "besides embedding them. A lower search.proposals shortens that."
        )

    def _search(self, words: str) -> Iterator[Proposal]:
        following: dict[str, Any] = {}
        for _ in range(_MAX_PAGES):
            batch = self._kept([words, following], partial(self._batch, words, following))
            for page in batch.get("pages", ()):
                [info, *_] = page.get("imageinfo") or [{}]
                yield Proposal(file_listing(page), shorter_side(info.get("width"), info.get("height")))
            following = batch.get("following", {})
            if not following:
                return

    def _batch(self, words: str, following: dict[str, Any]) -> Reply:
        search = {"gsrsearch": f"filetype:bitmap {words}", "gsrnamespace": "6", "gsrlimit": str(_PAGE_SIZE)}
        return self._wiki.batch({"generator": "search", **search}, following).model_dump()

    @cached_property
    def _wiki(self) -> Wiki:
        api = (self._location or _ADDRESS).rstrip("/")
        return Wiki(api if api.endswith("api.php") else f"{api}/w/api.php", self._config.download)
