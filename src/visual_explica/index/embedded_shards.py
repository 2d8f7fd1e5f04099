"""The shards of a corpus that others have embedded. They are searched where they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.corpus import EmbeddedCorpus
from visual_explica.index.indexed_corpus import IndexedCorpus, KeyColumns, StoredRows, url_keys
from visual_explica.index.shard_jobs import ShardJob
from visual_explica.search.shards import Shard, ShardFolder


@dataclass(frozen=True)
class EmbeddedShards:
    """The `CorpusShards` of one embedded corpus."""

    corpus: EmbeddedCorpus
    config: CorpusConfig
    cache: Cache

    def jobs(self, template: ShardJob, scratch: Path, *, retry: bool, most_rows: int | None) -> Iterator[ShardJob]:
        """Yields no jobs, because the corpus comes with all its shards."""
        return iter(())

    def indexed(self) -> IndexedCorpus:
        """Returns the shards in the corpus's own folder."""
        shards = ShardFolder(Path(self.corpus.address)).shards(unfinished_too=True)
        return StoredRows(self._key_columns, self.corpus.listing, self.config, self.cache).indexed(shards)

    def _key_columns(self, shard: Shard) -> KeyColumns:
        table = shard.metadata()
        columns = self.corpus.columns(table.schema.names, shard.metadata_file)
        urls = table[columns.url].to_pylist() if columns.url else [None] * len(table)
        no_image_ids = np.zeros(len(urls), np.uint64)
        return KeyColumns(no_image_ids, url_keys(urls), columns.licenses(table))
