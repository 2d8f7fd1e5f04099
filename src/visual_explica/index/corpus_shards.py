"""Chooses how each corpus's rows become shards.

There are three ways, in `listed_shards`, `streamed_shards` and `embedded_shards`. The rest of the index sees only
`CorpusShards`, and does not tell corpora apart.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from visual_explica.core.cache import Cache
from visual_explica.core.settings import IndexConfig
from visual_explica.corpus.catalog import Catalog
from visual_explica.corpus.corpus import Corpus, EmbeddedCorpus, StreamedCorpus
from visual_explica.index.embedded_shards import EmbeddedShards
from visual_explica.index.given_up import GivenUpPictures
from visual_explica.index.indexed_corpus import IndexedCorpus
from visual_explica.index.listed_shards import ListedShards, failure_key, is_listed
from visual_explica.index.shard_jobs import ShardJob, ShardResult
from visual_explica.index.streamed_shards import StreamedShards
from visual_explica.search.shards import ShardFolder


class CorpusShards(Protocol):
    """A corpus's part of the index: the shards that it has, and the jobs for those that it lacks."""

    def jobs(self, template: ShardJob, scratch: Path, *, retry: bool, most_rows: int | None) -> Iterator[ShardJob]:
        """Yields a job for each shard that is missing.

        Args:
            template: A job without a name or rows, of which the others are copies.
            scratch: A folder for temporary files.
            retry: Whether rows that failed for a passing reason get another try.
            most_rows: The most rows that a streamed corpus puts in its jobs.
        """

    def indexed(self) -> IndexedCorpus:
        """Returns what the corpus has in the index now."""


def corpus_shards(
    corpora: Sequence[Corpus],
    *,
    catalog: Catalog,
    given_up: GivenUpPictures,
    folder: ShardFolder,
    config: IndexConfig,
    cache: Cache,
) -> list[CorpusShards]:
    """Returns each corpus's part of the index. All listed corpora share one part, which comes from `catalog`.

    The order matters: of identical pictures, only the first is searched.
    """
    parts: list[CorpusShards] = [ListedShards(catalog, given_up, folder, cache)]
    # Tables with the same content have the same key, and are indexed once.
    streamed_by_key = {corpus.key: corpus for corpus in corpora if isinstance(corpus, StreamedCorpus)}
    for streamed in streamed_by_key.values():
        parts.append(StreamedShards(streamed, folder, config, cache))
    for corpus in corpora:
        if isinstance(corpus, EmbeddedCorpus):
            parts.append(EmbeddedShards(corpus, config.corpus, cache))
    return parts


def clear_unfinished(folder: ShardFolder) -> None:
    """Deletes the shards that lack one of their files, so that they are made again.

    Every shard has vectors and metadata. That of a streamed corpus also has an outcome file.
    """
    with_metadata = {shard.name for shard in folder.shards()}
    with_outcomes = {path.stem for path in folder.root.glob("outcomes/*/[!.]*.parquet")}
    for shard in folder.shards(unfinished_too=True):
        lacks_outcomes = not is_listed(shard) and shard.name not in with_outcomes
        if shard.name not in with_metadata or lacks_outcomes:
            shard.delete()


def record_unusable(result: ShardResult, cache: Cache) -> None:
    """Remembers why some of a listed corpus's pictures could not be embedded."""
    for image_id, reason in result.unusable.items():
        cache.put(failure_key(image_id), reason.encode())
