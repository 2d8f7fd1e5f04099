"""The unit of indexing: fetch some rows' pictures, embed the usable ones, and write a shard.

A job may run in another process or on another machine. It shares the workspace, and writes only its own files.
"""

import pickle
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.files import sha256
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import IndexConfig
from visual_explica.core.threads import CORES, in_parallel
from visual_explica.corpus.fetch_outcomes import write_outcomes
from visual_explica.corpus.fetcher import Fetcher, with_credits
from visual_explica.corpus.licenses import license_objection
from visual_explica.pictures.decoder import UnusableImageError, decode, peek_size
from visual_explica.pictures.records import Listing, Vectors
from visual_explica.screening.ocr import TextReader
from visual_explica.screening.placeholders import is_placeholder
from visual_explica.search.embedder import Embedder
from visual_explica.search.known_vectors import KnownVectors
from visual_explica.search.preprocessing import Pixels
from visual_explica.search.shards import Shard
from visual_explica.search.towers import DECODED_SIDE, Tower


@dataclass(frozen=True)
class ShardJob:
    """`outcome_file` is for a streamed corpus. A listed one has none, and skips the size and placeholder checks."""

    run_id: str
    index_root: Path
    config: IndexConfig
    name: str
    rows: Mapping[int, Listing] = field(repr=False)
    outcome_file: Path | None = None
    is_retry: bool = False

    def save(self, path: Path) -> None:
        path.write_bytes(pickle.dumps(self))


@dataclass(frozen=True)
class ShardResult:
    """`unusable` has the image ids of a listed corpus's pictures that could not be embedded."""

    rows: int
    unusable: Mapping[str, Reason]
    shard: Shard | None
    is_streamed: bool


class _Tools:
    """What a process keeps from one job to the next, the model above all."""

    def __init__(self, job: ShardJob) -> None:
        self.run_id = job.run_id
        self.embedder = Embedder(job.config.encoder, job.index_root, Cache(None))
        self.fetcher = Fetcher(job.config.download, job.index_root)
        self.known = {merged: KnownVectors(self.embedder.folder, merged=merged) for merged in (False, True)}
        self.reader = TextReader()


_lock = threading.Lock()
_current: list[_Tools] = []


def release_tools() -> None:
    while _current:
        _current.pop().fetcher.close()


def run_shard_job(saved: Path) -> ShardResult:
    """Makes the shard of a saved job. It is merged if the settings ask for that and this device and model allow it."""
    job: ShardJob = pickle.loads(saved.read_bytes())
    with _lock:
        if not _current or _current[0].run_id != job.run_id:
            release_tools()
            _current.append(_Tools(job))
        tools = _current[0]
    return _Run(job, tools).finish()


class _Run:
    def __init__(self, job: ShardJob, tools: _Tools) -> None:
        self._job = job
        self._tools = tools
        wants_merged = job.config.encoder.first_pass == "merged"
        self._is_merged = wants_merged and tools.embedder.first_pass_tower().is_merged
        self._known = tools.known[self._is_merged]
        self._min_side = job.config.min_side if job.outcome_file else 1
        self._dropped: dict[int, Reason] = {}
        self._wanted: dict[int, Listing] = {}
        self._fetched: dict[int, Listing] = {}
        self._embedded: dict[str, Vectors | Reason] = {}
        self._precision = "copied"
        for rank, row in job.rows.items():
            if objection := row.fault or license_objection(row.license, job.config.corpus):
                self._dropped[rank] = objection
            else:
                self._wanted[rank] = row

    def finish(self) -> ShardResult:
        """Rows are written by rank, and copies are kept for the index to mask, so no race changes the result."""
        job, embedder = self._job, self._tools.embedder
        self._known.refresh()
        with closing(self._tools.fetcher.fetch(self._wanted, self._min_side, expect_dead=job.is_retry)) as fetched:
            arrivals = self._new_pictures(fetched)
            # On a CPU a larger batch is no faster, and would only hold more files in memory.
            while batch := dict(islice(arrivals, min(job.config.encoder.batch_size, 16 * CORES))):
                self._embed(batch)

        listings, vectors = [], []
        for rank, listing in sorted(self._fetched.items()):
            if isinstance(outcome := self._embedded[listing.image_id or ""], Reason):
                self._dropped[rank] = outcome
            else:
                listings.append(listing)
                vectors.append(outcome)
        shard = embedder.folder.shard(job.name, embedder.identity, merged=self._is_merged) if listings else None
        if shard:
            shard.write(np.stack(vectors), listings, self._precision)
        if job.outcome_file:
            write_outcomes(job.outcome_file, {rank: self._dropped.get(rank) for rank in job.rows}, job.config)
        named = (
            (self._wanted[rank].image_id, reason) for rank, reason in self._dropped.items() if rank in self._wanted
        )
        unusable = {image_id: reason for image_id, reason in named if image_id}
        return ShardResult(len(job.rows), unusable, shard, bool(job.outcome_file))

    def _new_pictures(self, fetched: Iterator[tuple[int, bytes | Reason]]) -> Iterator[tuple[str, bytes]]:
        """Yields the bytes that nothing has embedded yet."""
        seen = set()
        for rank, data in fetched:
            if isinstance(data, Reason):
                self._dropped[rank] = data
                continue
            listing, image_id = self._wanted[rank], sha256(data)
            if listing.image_id not in (None, image_id):
                self._dropped[rank] = Reason.CHANGED
            elif min(peek_size(data) or [self._min_side]) < self._min_side:
                self._dropped[rank] = Reason.TOO_SMALL
            else:
                self._fetched[rank] = replace(with_credits(listing, data), image_id=image_id)
                if (vector := self._known.get(image_id)) is not None:
                    self._embedded[image_id] = vector
                elif image_id not in seen:
                    seen.add(image_id)
                    yield image_id, data

    def _embed(self, batch: Mapping[str, bytes]) -> None:
        tower = self._tools.embedder.first_pass_tower() if self._is_merged else self._tools.embedder.tower
        prepared = dict(zip(batch, in_parallel(partial(self._prepare, tower), batch.values()), strict=True))
        self._embedded |= {image_id: each for image_id, each in prepared.items() if isinstance(each, Reason)}
        if usable := {image_id: each for image_id, each in prepared.items() if not isinstance(each, Reason)}:
            self._embedded |= zip(usable, tower.embed(list(usable.values())), strict=True)
            self._precision = tower.precision

    def _prepare(self, tower: Tower, data: bytes) -> Pixels | Reason:
        try:
            image = decode(data, DECODED_SIDE)
        except UnusableImageError as error:
            return error.reason
        if self._job.outcome_file and is_placeholder(image, self._tools.reader):
            return Reason.PLACEHOLDER
        return tower.prepare(image)
