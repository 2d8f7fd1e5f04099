"""Embeddings on disk, in the layout that `clip-retrieval inference` writes, plus the model's identity."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict

from visual_explica.core.errors import InputError
from visual_explica.core.files import write_atomically

Vectors = npt.NDArray[np.float32]

_METADATA = pa.schema([(name, pa.string()) for name in ("image_id", "image_path", "url", "caption")])


class ModelIdentity(BaseModel):
    """`revision` is a Hugging Face commit, an open_clip weights tag, or a hash of local weights."""

    model_config = ConfigDict(frozen=True)

    backend: str
    model: str
    revision: str


@dataclass(frozen=True)
class Shard:
    """Row n of the vectors belongs to row n of the metadata."""

    vectors_file: Path
    metadata_file: Path

    def read(self, identity: ModelIdentity) -> tuple[list[str], npt.NDArray[np.float16]]:
        """The image ids, and their vectors mapped from disk."""
        try:
            table = pq.read_table(self.metadata_file, columns=["image_id"])
            vectors = np.load(self.vectors_file, mmap_mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise self._refusal("is damaged") from error
        if len(vectors) != len(table):
            raise self._refusal(f"has {len(vectors)} vectors for {len(table)} rows of metadata")
        if (table.schema.metadata or {}).get(b"model") != identity.model_dump_json().encode():
            raise self._refusal(f"does not come from {identity.model} at revision {identity.revision}")
        return table["image_id"].to_pylist(), vectors

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The shard {self.vectors_file} {cause}. Delete {self.metadata_file} to have it made again.")


class ShardFolder:
    """One model's shards. A shard exists once its metadata does, which is written last."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._identity_file = root / "model.json"

    def read_identity(self) -> ModelIdentity | None:
        if not self._identity_file.exists():
            return None
        return ModelIdentity.model_validate_json(self._identity_file.read_bytes())

    def write_identity(self, identity: ModelIdentity) -> None:
        write_atomically(self._identity_file, identity.model_dump_json(indent=2) + "\n")

    def shards(self) -> list[Shard]:
        return [self._shard(number) for number in self._numbers()]

    def append(self, identity: ModelIdentity, vectors: Vectors, rows: Sequence[Mapping[str, str | None]]) -> None:
        # Filling gaps overwrites vectors that lost their metadata, which would misalign clip-retrieval.
        taken = self._numbers()
        shard = self._shard(min(set(range(len(taken) + 1)) - set(taken)))
        array, table = io.BytesIO(), io.BytesIO()
        np.save(array, vectors.astype(np.float16))
        schema = _METADATA.with_metadata({"model": identity.model_dump_json()})
        pq.write_table(pa.Table.from_pylist(rows, schema), table, compression="zstd")
        write_atomically(shard.vectors_file, array.getvalue())
        write_atomically(shard.metadata_file, table.getvalue())

    def _numbers(self) -> list[int]:
        names = (re.fullmatch(r"metadata_(\d{6})\.parquet", path.name) for path in self.root.glob("metadata/*"))
        return sorted(int(name[1]) for name in names if name)

    def _shard(self, number: int) -> Shard:
        """clip-retrieval pairs files by sorted name, hence the padding."""
        return Shard(
            self.root / "img_emb" / f"img_emb_{number:06}.npy", self.root / "metadata" / f"metadata_{number:06}.parquet"
        )
