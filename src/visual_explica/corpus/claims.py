"""Which license each row claims for a URL or for some bytes, in a form small enough for millions of rows."""

import hashlib
import io
import json
import zipfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import numpy.typing as npt

from visual_explica.core.errors import InputError
from visual_explica.core.files import write_atomically
from visual_explica.core.reasons import Reason
from visual_explica.corpus.licenses import CONFLICT, UNKNOWN, family
from visual_explica.pictures.records import Listing

Keys = npt.NDArray[np.uint64]


def url_key(url: str | None) -> int:
    """64 bits, like the start of an image id. 0 stands for none."""
    return int.from_bytes(hashlib.blake2b(url.encode(), digest_size=8).digest()) if url else 0


@cache
def license_key(code: str) -> int:
    return url_key(family(code)) % 2**16


@dataclass(frozen=True)
class Claims:
    keys: Keys
    licenses: npt.NDArray[np.uint16]

    @classmethod
    def of(cls, keys: Keys, codes: Sequence[str]) -> Self:
        """A license that is unknown claims nothing."""
        said = (keys != 0) & np.array([code != UNKNOWN for code in codes], bool)
        return cls(keys[said], np.array(list(map(license_key, codes)), np.uint16)[said])

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Sorted by key."""
        every = [cls.of(np.empty(0, np.uint64), []), *parts]
        keys, licenses = (
            np.concatenate([each.keys for each in every]),
            np.concatenate([each.licenses for each in every]),
        )
        order = np.argsort(keys)
        return cls(keys[order], licenses[order])

    def disputed(self) -> Keys:
        differs = (self.keys[1:] == self.keys[:-1]) & (self.licenses[1:] != self.licenses[:-1])
        return np.extract(differs, self.keys[1:])

    def dispute(self, key: int, code: str) -> bool:
        start, end = (np.searchsorted(self.keys, np.uint64(key), side) for side in ("left", "right"))
        return bool((self.licenses[start:end] != license_key(code)).any())


class Refusals:
    """What a streamed corpus's rows claim that are seldom fetched, and so have no place in a shard."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def covers(self, limit: int) -> bool:
        return self.read()[2] >= limit

    def record(self, rows: Iterable[tuple[int, Listing]], limit: int) -> Iterator[tuple[int, Listing]]:
        """Passes the rows on, and saves after the last."""
        keys, licenses, named = array("Q"), array("H"), []
        for rank, row in rows:
            if row.fault is Reason.MALFORMED_ROW or row.license == CONFLICT:
                named.append(row.left_out(row.fault or Reason.LICENSE_CONFLICT))
            if row.source_url and (row.license.endswith("-nd") or row.license_note) and not row.place:
                keys.append(url_key(row.source_url))
                licenses.append(license_key(row.license))
            yield rank, row
        data = io.BytesIO()
        np.savez(
            data, keys=keys, licenses=licenses, named=np.frombuffer(json.dumps(named).encode(), np.uint8), limit=limit
        )
        write_atomically(self._path, data.getvalue())

    def read(self) -> tuple[Claims, list[str], int]:
        """The claims, a line for each row that contradicts itself or is malformed, and how many rows were read."""
        try:
            with np.load(self._path) as saved:
                claims = Claims(saved["keys"].astype(np.uint64), saved["licenses"].astype(np.uint16))
                return claims, json.loads(saved["named"].tobytes()), int(saved["limit"])
        except FileNotFoundError:
            return Claims.joined([]), [], 0
        except (ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
            raise InputError(f"{self._path} is damaged. Delete it, and it is made again.") from error
