"""Which rows of which shards a search may find."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from visual_explica.core.reasons import Reason
from visual_explica.corpus.columns import Columns
from visual_explica.corpus.ledger import Ledger
from visual_explica.corpus.licenses import license_objection
from visual_explica.pictures.records import Listing
from visual_explica.recipes.explica.build import Build
from visual_explica.search.known_vectors import id_prefixes
from visual_explica.search.nearest import Part
from visual_explica.search.shards import Shard, ShardFolder, own_listing

FOLDER_SHARDS = "files-"


class Holdings:
    """Shards only grow, so rows are masked instead: copies, licenses now refused, and pictures that left a folder.

    `masked` counts the tables' and clip-retrieval's rows among them. The catalog counts the folders' own.
    """

    def __init__(self, build: Build) -> None:
        self._build = build
        self._metadata = lru_cache(maxsize=512)(Shard.metadata)
        self.masked: Counter[Reason] = Counter()
        self.foreign = [
            each for path in build.sources.embedded for each in ShardFolder(path).shards(unfinished_too=True)
        ]
        self.parts = [*self._own_parts(), *map(self._foreign_part, self.foreign)]
        self.size = sum(int(part.admitted.sum()) for part in self.parts)

    def listing(self, shard: Shard, row: int) -> Listing:
        [record] = self._metadata(shard).slice(row, 1).to_pylist()
        if shard.identity is None:
            return foreign_listing(record, Columns(list(record), self._build.config.corpus))
        is_file = shard.name.startswith(FOLDER_SHARDS)
        return self._build.catalog.listing(record["image_id"]) if is_file else own_listing(record)

    def _own_parts(self) -> list[Part]:
        """Of identical pictures the first stays: a folder's, then a table's in the order of its shards."""
        build, folder = self._build, self._build.embedder.folder
        present = {shard.name: shard for shard in folder.shards()}
        names = [name for name in present if name.startswith(FOLDER_SHARDS)]
        names += [
            name
            for table in build.sources.tables
            for name in Ledger(folder.root, table, build.config.index).shard_names()
        ]
        parts, prefixes = [], [np.empty(0, np.uint64)]
        for shard in (present[name] for name in dict.fromkeys(names) if name in present):
            table = shard.metadata(["image_id", "license"])
            parts.append(Part(shard, self._admit_own(shard, table)))
            prefixes.append(id_prefixes(table["image_id"])[parts[-1].admitted])
        every = np.concatenate(prefixes)
        is_first = np.zeros(len(every), bool)
        is_first[np.unique(every, return_index=True)[1]] = True
        for part, first in zip(
            parts, np.split(is_first, np.cumsum([len(each) for each in prefixes[1:]])), strict=False
        ):
            part.admitted[part.admitted.copy()] = first
            if not part.shard.name.startswith(FOLDER_SHARDS):
                self.masked[Reason.DUPLICATE] += int((~first).sum())
        return parts

    def _admit_own(self, shard: Shard, table: pa.Table) -> npt.NDArray[np.bool_]:
        if shard.name.startswith(FOLDER_SHARDS):
            return np.array(
                [image_id in self._build.catalog.usable for image_id in table["image_id"].to_pylist()], bool
            )
        return self._admit_licenses(table["license"].to_pylist())

    def _foreign_part(self, shard: Shard) -> Part:
        table = shard.metadata()
        columns = Columns(table.schema.names, self._build.config.corpus)
        columns.require(str(shard.metadata_file), url=False)
        return Part(shard, self._admit_licenses(columns.licenses(table)))

    def _admit_licenses(self, codes: Iterable[str]) -> npt.NDArray[np.bool_]:
        objections = [license_objection(code, self._build.config.corpus) for code in codes]
        self.masked.update(filter(None, objections))
        return np.array([objection is None for objection in objections], bool)


def foreign_listing(record: dict[str, Any], columns: Columns) -> Listing:
    """From clip-retrieval's columns. Its `image_path` is a file for a folder's pictures, and only a key for a tar's."""
    path = str(record.get("image_path") or "")
    is_file = not record.get("url") or (path.startswith("/") and Path(path.partition("::")[0]).is_file())
    return replace(columns.listing(record, path if is_file else None), image_id=record.get("image_id"))
