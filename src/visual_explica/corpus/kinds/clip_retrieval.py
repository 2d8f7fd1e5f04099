"""A corpus that `clip-retrieval inference` has embedded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from visual_explica.corpus.columns import Columns
from visual_explica.corpus.corpus import EmbeddedCorpus, NumberedRows, every_row
from visual_explica.pictures.records import Listing


class ClipRetrievalOutput(EmbeddedCorpus):
    @staticmethod
    def recognises(address: str) -> bool:
        return (Path(address) / "img_emb").is_dir()

    def rows(self, wanted: Callable[[int], bool] = every_row) -> NumberedRows:
        files = sorted(Path(self.address).glob("metadata/metadata_*.parquet"))
        records = (record for file in files for record in pq.read_table(file).to_pylist())
        return ((number, self.listing(record)) for number, record in enumerate(records) if wanted(number))

    def columns(self, names: Sequence[str], origin: Path) -> Columns:
        columns = Columns(names, self._config)
        columns.require(str(origin), url=False)
        return columns

    def listing(self, record: Mapping[str, object]) -> Listing:
        return clip_retrieval_listing(record, Columns(list(record), self._config))


def clip_retrieval_listing(record: Mapping[str, Any], columns: Columns) -> Listing:
    """Its `image_path` is a file for a folder's pictures, and only a key for a tar's."""
    path = str(record.get("image_path") or "")
    is_file = not record.get("url") or (path.startswith("/") and Path(path.partition("::")[0]).is_file())
    return replace(columns.listing(record, path if is_file else None), image_id=record.get("image_id"))
