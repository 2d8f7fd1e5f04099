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
from visual_explica.core.errors import ExplainedError, ServiceError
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
from visual_explica.search.shards import Pass, Shard
from visual_explica.search.towers import DECODED_SIDE, Tower


@dataclass(frozen=True)
class ShardJob:
    """All that a worker needs to make one shard.

    Attributes:
        run_id: Is the same for all jobs of a backlog. A worker keeps its model loaded until this changes.
        index_root: The workspace's index folder, which has a folder of shards for each model.
        config: The settings of the run.
        name: The name of the shard.
        rows: The rows to index, by rank.
        outcome_file: Where to write what became of each row. Only a streamed corpus has one.
        is_retry: Whether all the rows have been tried before.
        is_url_table: Whether the rows come from a table of URLs.
    """

    run_id: str
    index_root: Path
    config: IndexConfig
    name: str
    rows: Mapping[int, Listing] = field(repr=False)
    outcome_file: Path | None = None
    is_retry: bool = False
    is_url_table: bool = False

    @property
    def is_streamed(self) -> bool:
        """Says whether the rows are a streamed corpus's. A listed corpus's skip the size and placeholder checks."""
        return self.outcome_file is not None

    def save(self, path: Path) -> None:
        """Writes the job to a file for `run_shard_job`."""
        path.write_bytes(pickle.dumps(self))


@dataclass(frozen=True)
class ShardResult:
    """What came of a job.

    Attributes:
        rows: The number of rows in the job.
        unusable: Why some of a listed corpus's pictures could not be embedded, by image id.
        shard: The shard that was written, or None if no picture was usable.
        is_streamed: Whether the rows are a streamed corpus's.
    """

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
        self.known_vectors = {first_pass: KnownVectors(self.embedder.folder, first_pass) for first_pass in Pass}
        self.text_reader = TextReader()


_tools_lock = threading.Lock()
_tools: _Tools | None = None


def release_tools() -> None:
    """Lets go of the model that this process keeps between jobs, and closes its connections."""
    global _tools
    released = _tools
    _tools = None
    if released is not None:
        released.fetcher.close()


def _tools_for(job: ShardJob) -> _Tools:
    """Returns this process's tools, and first replaces them if they are from another run."""
    global _tools
    with _tools_lock:
        if _tools is None or _tools.run_id != job.run_id:
            release_tools()
            _tools = _Tools(job)
        return _tools


def run_shard_job(saved: Path) -> ShardResult:
    """Makes the shard of a saved job."""
    job: ShardJob = pickle.loads(saved.read_bytes())
    return _Run(job, _tools_for(job)).finish()


class _Run:
    """One job while it runs."""

    def __init__(self, job: ShardJob, tools: _Tools) -> None:
        self._job = job
        self._tools = tools
        self._first_pass = tools.embedder.pass_for(is_url_table=job.is_url_table)
        self._known_vectors = tools.known_vectors[self._first_pass]
        self._min_side = job.config.min_side if job.is_streamed else 1
        # This stays so if every vector is copied from an earlier shard.
        self._precision = "copied"

        # The first three are by rank, and the last by image id.
        self._to_fetch: dict[int, Listing] = {}
        self._fetched: dict[int, Listing] = {}
        self._dropped: dict[int, Reason] = {}
        self._embedded: dict[str, Vectors | Reason] = {}
        for rank, row in job.rows.items():
            objection = row.fault or license_objection(row.license, job.config.corpus)
            if objection:
                self._dropped[rank] = objection
            else:
                self._to_fetch[rank] = row

    def finish(self) -> ShardResult:
        """Does all of the job's work, and returns what came of it."""
        job = self._job
        self._fetch_and_embed()
        listings, vectors = self._drop_unembedded()
        shard = self._write_shard(listings, vectors)
        if job.outcome_file:
            outcomes = {rank: self._dropped.get(rank) for rank in job.rows}
            write_outcomes(job.outcome_file, outcomes, job.config)
        return ShardResult(len(job.rows), self._unusable_pictures(), shard, job.is_streamed)

    def _fetch_and_embed(self) -> None:
        job = self._job
        self._known_vectors.refresh()
        # On a CPU a larger batch is no faster, and would only hold more files in memory.
        batch_size = min(job.config.encoder.batch_size, 16 * CORES)
        with closing(self._tools.fetcher.fetch(self._to_fetch, self._min_side, expect_dead=job.is_retry)) as fetched:
            new_pictures = self._new_pictures(fetched)
            while batch := dict(islice(new_pictures, batch_size)):
                self._embed(batch)

    def _new_pictures(self, fetched: Iterator[tuple[int, bytes | Reason]]) -> Iterator[tuple[str, bytes]]:
        """Notes each row as fetched or dropped, and yields the id and bytes of each picture that has no vector yet."""
        yielded = set()
        for rank, data in fetched:
            if isinstance(data, Reason):
                self._dropped[rank] = data
                continue
            listing = self._to_fetch[rank]
            image_id = sha256(data)
            if listing.image_id not in (None, image_id):
                self._dropped[rank] = Reason.CHANGED
                continue
            if self._is_too_small(data):
                self._dropped[rank] = Reason.TOO_SMALL
                continue

            self._fetched[rank] = replace(with_credits(listing, data), image_id=image_id)
            known_vector = self._known_vectors.get(image_id)
            if known_vector is not None:
                self._embedded[image_id] = known_vector
            elif image_id not in yielded:
                yielded.add(image_id)
                yield image_id, data

    def _is_too_small(self, data: bytes) -> bool:
        """Judges by the file's header. A file whose header cannot be read is left for the decoder to refuse."""
        size = peek_size(data)
        return size is not None and min(size) < self._min_side

    def _embed(self, files: Mapping[str, bytes]) -> None:
        """Notes each picture's vector, or the reason that it is unusable."""
        tower = self._tower()
        prepared = in_parallel(partial(self._prepare, tower), files.values())
        usable = {}
        for image_id, outcome in zip(files, prepared, strict=True):
            if isinstance(outcome, Reason):
                self._embedded[image_id] = outcome
            else:
                usable[image_id] = outcome
        if usable:
            vectors = tower.embed(list(usable.values()))
            self._embedded.update(zip(usable, vectors, strict=True))
            self._precision = tower.precision

    def _tower(self) -> Tower:
        try:
            return self._tools.embedder.for_pass(self._first_pass).tower
        except ExplainedError as error:
            if self._first_pass is Pass.EXACT:
                raise
            advice = "It makes the first pass. To do without: --set encoder.first_pass=exact"
            raise ServiceError(f"{error}\n{advice}") from error

    def _prepare(self, tower: Tower, data: bytes) -> Pixels | Reason:
        """Returns the pixels that the tower takes, or the reason that the file is unusable."""
        try:
            image = decode(data, DECODED_SIDE)
        except UnusableImageError as error:
            return error.reason
        if self._job.is_streamed and is_placeholder(image, self._tools.text_reader):
            return Reason.PLACEHOLDER
        return tower.prepare(image)

    def _drop_unembedded(self) -> tuple[list[Listing], list[Vectors]]:
        """Drops the fetched rows that got no vector, and returns the listings and vectors of the others.

        They are sorted by rank, and copies are kept for the index to mask, so no race changes the result.
        """
        listings = []
        vectors = []
        for rank, listing in sorted(self._fetched.items()):
            outcome = self._embedded[listing.image_id or ""]
            if isinstance(outcome, Reason):
                self._dropped[rank] = outcome
            else:
                listings.append(listing)
                vectors.append(outcome)
        return listings, vectors

    def _write_shard(self, listings: list[Listing], vectors: list[Vectors]) -> Shard | None:
        if not listings:
            return None
        embedder = self._tools.embedder
        shard = embedder.folder.shard(self._job.name, embedder.identity, self._first_pass)
        shard.write(np.stack(vectors), listings, self._precision)
        return shard

    def _unusable_pictures(self) -> dict[str, Reason]:
        """Returns why rows were dropped after an attempt to fetch them, for those that came with an image id."""
        unusable = {}
        for rank, reason in self._dropped.items():
            listing = self._to_fetch.get(rank)
            if listing and listing.image_id:
                unusable[listing.image_id] = reason
        return unusable
