"""The shards of the listed corpora, such as folders, whose pictures are known by their image ids."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation, Key
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest
from visual_explica.core.reasons import Reason
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.claims import Claims
from visual_explica.corpus.licenses import CONFLICT
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.indexed_corpus import IndexedCorpus, ShardKeys, model_revision
from visual_explica.index.shard_jobs import ShardJob
from visual_explica.pictures.decoder import DECODER_VERSION
from visual_explica.search.known_vectors import id_prefixes
from visual_explica.search.shards import Shard, ShardFolder

_NAME_PREFIX = "files-"
# At this size, an interruption loses well under a minute's work on two cores.
_ROWS_PER_SHARD = 256
# These failures are the file's and not the picture's, so a later build may succeed.
_WORTH_RETRYING = (Reason.MISSING_FILE, Reason.CHANGED)

_IMAGE_IDS = TypeAdapter(list[str])
_SHARDS_IMAGE_IDS = Computation("image ids", version=1, settings=None)
_UNDECODABLE = Computation("undecodable", version=DECODER_VERSION, settings=None)


def is_listed(shard: Shard) -> bool:
    """Says whether the shard holds pictures of the listed corpora."""
    return shard.name.startswith(_NAME_PREFIX)


def failure_key(image_id: str) -> Key:
    """Returns the cache key of the reason that a picture could not be embedded."""
    return _UNDECODABLE.key(image_id)


@dataclass(frozen=True)
class ListedShards:
    """The `CorpusShards` of all listed corpora together."""

    catalog: Catalog
    given_up: GivenUpPictures
    folder: ShardFolder
    cache: Cache

    def jobs(self, template: ShardJob, scratch: Path, *, retry: bool, most_rows: int | None) -> Iterator[ShardJob]:
        """Yields jobs for the usable pictures that no shard holds.

        Raises `InputError` if the files of some have gone missing, unless the user has given up on them.
        """
        unembedded = self._still_to_embed()
        self._refuse_missing(unembedded)
        present = [image_id for image_id in unembedded if image_id not in self.catalog.away]
        for start in range(0, len(present), _ROWS_PER_SHARD):
            image_ids = present[start : start + _ROWS_PER_SHARD]
            rows = {number: self.catalog.usable[image_id] for number, image_id in enumerate(image_ids)}
            yield replace(template, name=f"{_NAME_PREFIX}{digest(image_ids)[:12]}", rows=rows)

    def _still_to_embed(self) -> list[str]:
        """Returns the ids of the usable pictures that no shard holds, except those that have failed for good."""
        embedded: set[str] = set()
        for image_ids in self._image_ids_by_shard().values():
            embedded.update(image_ids)
        to_embed = []
        for image_id in self.catalog.usable:
            if image_id in embedded:
                continue
            failure = self._failure(image_id)
            if failure is None or failure in _WORTH_RETRYING:
                to_embed.append(image_id)
        return to_embed

    def _refuse_missing(self, image_ids: list[str]) -> None:
        missing = self.catalog.away.intersection(image_ids)
        awaited = sorted(image_id for image_id in missing if image_id not in self.given_up)
        if awaited:
            raise InputError(
                f"{len(awaited)} pictures that were there at an earlier build are missing, such as "
                f"{self.catalog.usable[awaited[0]].location}, and this index lacks them. Bring them back, or say that "
                "they are gone for good with `build --give-up`."
            )

    def indexed(self) -> IndexedCorpus:
        """Returns what the listed corpora have in the index now."""
        catalog = self.catalog
        image_ids = self._image_ids_by_shard()
        given_up = [image_id for image_id in sorted(catalog.away) if image_id in self.given_up]
        keys, unembedded = self._admit_rows(image_ids, given_up)

        reasons: dict[str, Reason | None] = dict.fromkeys(given_up, Reason.MISSING_FILE)
        for image_id in unembedded:
            reasons[image_id] = self._failure(image_id)
        dropped = catalog.dropped.copy()
        left_out = list(catalog.left_out)
        for image_id, reason in reasons.items():
            if reason:
                dropped[reason] += 1
                left_out.append(catalog.usable[image_id].left_out(reason))

        # Terms that are stated but not understood contradict any license.
        licenses = [CONFLICT if listing.license_note else listing.license for listing in catalog.listings.values()]
        return IndexedCorpus(
            shards=list(image_ids),
            fingerprint=self._fingerprint(keys, licenses),
            keys=lambda shard: keys[shard],
            listing=lambda shard, row: catalog.listings.get(image_ids[shard][row]),
            listings=lambda shard: map(catalog.listings.get, image_ids[shard]),
            claims=lambda: [Claims.of(id_prefixes(catalog.listings), licenses)],
            dropped=dropped,
            left_out=left_out,
            unlicensed=lambda: catalog.unlicensed,
        )

    def _admit_rows(
        self, image_ids_by_shard: Mapping[Shard, list[str]], given_up: list[str]
    ) -> tuple[dict[Shard, ShardKeys], list[str]]:
        """Admits the first row of each usable picture that is not `given_up`.

        Returns each shard's keys, and the ids of those pictures that have no row.
        """
        without_row = dict(self.catalog.usable)
        for image_id in given_up:
            del without_row[image_id]

        keys = {}
        for shard, image_ids in image_ids_by_shard.items():
            admitted = []
            for image_id in image_ids:
                listing = without_row.pop(image_id, None)
                admitted.append(listing is not None)
            ids = id_prefixes(image_ids)
            # A folder's `source_url` may be a page with many pictures, so it cannot serve as a key.
            no_urls = np.zeros_like(ids)
            keys[shard] = ShardKeys(np.array(admitted, bool), ids, no_urls)
        return keys, list(without_row)

    def _fingerprint(self, keys: Mapping[Shard, ShardKeys], licenses: list[str]) -> str:
        masks = [(shard.stamp, shard_keys.admitted.tobytes().hex()) for shard, shard_keys in keys.items()]
        places = [
            (image_id, listing.location, listing.place, listing.license_note)
            for image_id, listing in self.catalog.listings.items()
        ]
        return digest(masks, licenses, places)

    def _image_ids_by_shard(self) -> dict[Shard, list[str]]:
        return {shard: self._image_ids(shard) for shard in self.folder.shards() if is_listed(shard)}

    def _image_ids(self, shard: Shard) -> list[str]:
        key = _SHARDS_IMAGE_IDS.key(shard.stamp, model_revision(shard))
        return self.cache.remember(key, _IMAGE_IDS, lambda: shard.metadata(["image_id"])["image_id"].to_pylist())

    def _failure(self, image_id: str) -> Reason | None:
        """Returns why an earlier job could not embed the picture, if one could not."""
        stored = self.cache.get(failure_key(image_id))
        return Reason(stored.decode()) if stored else None
