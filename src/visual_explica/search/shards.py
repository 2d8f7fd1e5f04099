"""Embeddings on disk, in the layout that `clip-retrieval inference` writes, plus the model's identity."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, TypeAdapter

from visual_explica.core.errors import InputError
from visual_explica.core.files import read_record, stamp, write_atomically
from visual_explica.core.settings import CLIP, CLIP_WEIGHTS
from visual_explica.pictures.records import Details, Listing, Vectors

# The fields of a listing that are stored, and the names that clip-retrieval has for three of them.
_RENAMED = {"path": "image_path", "source_url": "url", "title": "caption"}
_STORED = ("license", "license_url", "path", "source_url", "webpage_url", "author", "title", "copyright", "image_id")
_COLUMNS = {name: _RENAMED.get(name, name) for name in _STORED}
_DETAILS = TypeAdapter(tuple[Details, ...])


class ModelIdentity(BaseModel):
    """`revision` is a Hugging Face commit, an open_clip weights tag, or a hash of local weights."""

    model_config = ConfigDict(frozen=True)

    backend: str
    model: str
    revision: str


class Pass(StrEnum):
    """What made a shard's vectors. All but the exact ones only find the pictures that are then embedded exactly."""

    EXACT = "exact"
    CLIP = "clip"
    # The configured model with merged tokens. Such shards are searched, and no longer made.
    MERGED = "merged"


CLIP_IDENTITY = ModelIdentity(backend="open_clip", model=CLIP, revision=CLIP_WEIGHTS)


@dataclass(frozen=True)
class Shard:
    """Row n of the vectors belongs to row n of the metadata. `identity` is None for a shard that others wrote."""

    root: Path
    name: str
    identity: ModelIdentity | None
    first_pass: Pass = Pass.EXACT

    @property
    def vectors_file(self) -> Path:
        return self.root / "img_emb" / f"img_emb_{self.name}.npy"

    @property
    def metadata_file(self) -> Path:
        return self.root / "metadata" / f"metadata_{self.name}.parquet"

    @property
    def stamp(self) -> str:
        return stamp([self.vectors_file, self.metadata_file])

    def vectors(self) -> npt.NDArray[np.float16]:
        """Mapped from disk, copy-on-write because torch wants no read-only array."""
        try:
            mapped: npt.NDArray[np.float16] = np.load(self.vectors_file, mmap_mode="c")
        except (OSError, ValueError, EOFError) as error:
            raise self.refusal("is missing or damaged") from error
        return mapped

    def metadata(self, columns: Sequence[str] | None = None) -> pa.Table:
        try:
            with pq.ParquetFile(self.metadata_file) as file:
                table, made = file.read(columns, use_threads=False), file.schema_arrow.metadata or {}
        except (OSError, ValueError) as error:
            raise self.refusal("has missing or damaged metadata") from error
        if (count := len(self.vectors())) != len(table):
            raise self.refusal(f"has {count} vectors for {len(table)} rows of metadata")
        if self.identity and made.get(b"model") != self.identity.model_dump_json().encode():
            raise self.refusal(f"does not come from {self.identity.model} at revision {self.identity.revision}")
        return table

    def refusal(self, cause: str) -> InputError:
        fix = f"Delete {self.metadata_file} to have it made again." if self.identity else "Embed its pictures again."
        return InputError(f"The shard {self.vectors_file} {cause}. {fix}")

    def write(self, vectors: Vectors, listings: Sequence[Listing], precision: str) -> None:
        """The metadata comes last, because the shard exists once that does."""
        made = {"model": self.identity.model_dump_json() if self.identity else "", "precision": precision}
        made["first_pass"] = self.first_pass.value
        schema = pa.schema([(column, pa.string()) for column in _COLUMNS.values()], made)
        rows = [{column: getattr(listing, name) for name, column in _COLUMNS.items()} for listing in listings]
        if any(listing.details for listing in listings):
            schema = schema.append(pa.field("details", pa.string()))
            rows = [row | {"details": json.dumps(each.details)} for row, each in zip(rows, listings, strict=True)]
        array, table = io.BytesIO(), io.BytesIO()
        np.save(array, vectors.astype(np.float16))
        pq.write_table(
            pa.Table.from_pylist(rows, schema), table, compression="zstd", write_statistics=False, use_dictionary=False
        )
        write_atomically(self.vectors_file, array.getvalue())
        write_atomically(self.metadata_file, table.getvalue())

    def delete(self) -> None:
        self.metadata_file.unlink(missing_ok=True)
        self.vectors_file.unlink(missing_ok=True)


def own_listing(record: dict[str, str | None]) -> Listing:
    """From a row of metadata that we wrote."""
    cells: dict[str, Any] = {name: record.get(column) for name, column in _COLUMNS.items()}
    return Listing(**cells, details=_DETAILS.validate_json(record.get("details") or "[]"))


class ShardFolder:
    """One model's shards. Those of a first pass are in a folder of their own, where clip-retrieval does not look."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._identity_file = root / "model.json"

    def read_identity(self) -> ModelIdentity | None:
        if not self._identity_file.exists():
            return None
        return read_record(self._identity_file, TypeAdapter(ModelIdentity), "Restore it, or delete it.")

    def write_identity(self, identity: ModelIdentity) -> None:
        write_atomically(self._identity_file, identity.model_dump_json(indent=2) + "\n")

    def shard(self, name: str, identity: ModelIdentity | None, first_pass: Pass = Pass.EXACT) -> Shard:
        """`identity` is that of the folder's own model."""
        root = self.root if first_pass is Pass.EXACT else self.root / first_pass
        return Shard(root, name, CLIP_IDENTITY if first_pass is Pass.CLIP else identity, first_pass)

    def shards(self, *, unfinished_too: bool = False) -> list[Shard]:
        """Returns the shards in the order of their names. An unfinished one has vectors or metadata alone."""
        identity = self.read_identity()
        suffixes = {"metadata": ".parquet", "img_emb": ".npy"} if unfinished_too else {"metadata": ".parquet"}
        found = set()
        for first_pass in Pass:
            root = self.shard("", identity, first_pass).root
            for part, suffix in suffixes.items():
                for path in root.glob(f"{part}/{part}_*{suffix}"):
                    found.add((path.stem.removeprefix(f"{part}_"), first_pass))
        return [self.shard(name, identity, first_pass) for name, first_pass in sorted(found)]
