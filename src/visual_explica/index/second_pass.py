"""Gives exact vectors to the pictures that a rougher search has proposed.

That search may be of captions, of a live service, or of shards whose vectors come from a faster first pass.
The pictures are fetched and embedded by the exact model, and those vectors are cached.
"""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice

from PIL import Image

from visual_explica.core.files import sha256
from visual_explica.core.progress import bar
from visual_explica.core.reasons import Reason
from visual_explica.core.threads import CORES
from visual_explica.index.picture_access import PictureAccess
from visual_explica.pictures.records import Listing, Vectors
from visual_explica.search.embedder import Embedder
from visual_explica.search.shards import Pass

# For each first pass, the depth among 1,000 pictures, and the power of their number with which it grows.
# CLIP's keeps 98% of the exact R@1. It is at the upper end of what `make bench WHAT=first_pass` fits.
_DEPTHS = {Pass.CLIP: (5.9, 0.54), Pass.MERGED: (66, 0.33)}
_LEAST_DEPTH = 20
# This many rows are fetched at once, so that many hosts can be asked side by side.
_FETCHED_TOGETHER = 2000

# A picture's image id if it was fetched, and its vector or the reason that it has none.
_Outcome = tuple[str | None, Vectors | Reason]


def second_pass_depth(first_pass: Pass, pictures: float) -> int:
    """Returns how many of a query's best matches to score again, when the first pass has that many pictures."""
    depth_at_1000, exponent = _DEPTHS[first_pass]
    thousands = max(1, pictures / 1000)
    return max(_LEAST_DEPTH, math.ceil(depth_at_1000 * math.pow(thousands, exponent)))


class ExactVectors:
    """Fetches and embeds pictures that no exact shard holds."""

    def __init__(self, pictures: PictureAccess, embedder: Embedder) -> None:
        self._pictures = pictures
        self._embedder = embedder
        self._seen_here: dict[str, _Outcome] = {}

    def cached(self, listing: Listing) -> Vectors | None:
        """Returns the picture's exact vector, or None if none has been made."""
        return self._embedder.cached_vector(listing.image_id or "")

    def of(self, listings: Iterable[Listing]) -> Iterator[tuple[Listing, Vectors | Reason]]:
        """Yields each listing, which has an image id, with its vector or the reason that it has none."""
        missing = []
        for listing in listings:
            vector = self.cached(listing)
            if vector is None:
                missing.append(listing)
            else:
                yield listing, vector
        if missing:
            with bar("Fetching the best hits", len(missing)) as advance:
                for listing, (_, outcome) in self._fetch_and_embed(missing, None, min_side=1):
                    yield listing, outcome
                    advance(1)

    def of_new(self, listings: Sequence[Listing], files: dict[str, bytes], *, min_side: int) -> dict[Listing, _Outcome]:
        """Returns what became of listings whose pictures are not known yet. Their bytes are added to `files`, by id."""
        new = {listing.location: listing for listing in listings if listing.location not in self._seen_here}
        for listing, outcome in self._fetch_and_embed(list(new.values()), files, min_side=min_side):
            self._seen_here[listing.location] = outcome
        return {listing: self._seen_here[listing.location] for listing in listings}

    def _fetch_and_embed(
        self, listings: Sequence[Listing], files: dict[str, bytes] | None, *, min_side: int
    ) -> Iterator[tuple[Listing, _Outcome]]:
        for start in range(0, len(listings), _FETCHED_TOGETHER):
            with closing(self._pictures.stream(listings[start : start + _FETCHED_TOGETHER])) as fetched:
                while batch := dict(islice(fetched, 16 * CORES)):
                    ids = {listing: sha256(data) for listing, data in batch.items() if isinstance(data, bytes)}
                    by_id = {ids[listing]: data for listing, data in batch.items() if isinstance(data, bytes)}
                    vectors = self._embed(by_id, min_side)
                    if files is not None:
                        files.update(by_id)
                    for listing, data in batch.items():
                        yield (
                            listing,
                            (None, data) if isinstance(data, Reason) else (ids[listing], vectors[ids[listing]]),
                        )

    def _embed(self, files: Mapping[str, bytes], min_side: int) -> dict[str, Vectors | Reason]:
        outcomes: dict[str, Vectors | Reason] = {}
        for image_id, data in files.items():
            cached = self._embedder.cached_vector(image_id)
            if _is_smaller(data, min_side):
                outcomes[image_id] = Reason.TOO_SMALL
            elif cached is not None:
                outcomes[image_id] = cached
        return outcomes | self._embedder.embed_files({key: data for key, data in files.items() if key not in outcomes})


def _is_smaller(data: bytes, min_side: int) -> bool:
    """Reads only the file's header. A file that cannot be read gets its reason when it is decoded."""
    with suppress(Exception), Image.open(io.BytesIO(data)) as image:
        return min(image.size) < min_side
    return False
