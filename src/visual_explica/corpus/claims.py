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
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from visual_explica.core.errors import InputError
from visual_explica.core.files import write_atomically
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.licenses import CONFLICT, LICENSES_VERSION, UNKNOWN, family, is_non_commercial
from visual_explica.corpus.web.wikimedia import WIDTHS, Thumbnail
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


class Refusals:
    """What a streamed corpus's rows claim that are seldom fetched, and so have no place in a shard.

    Each file covers the ranks from where the one before it ends.
    """

    def __init__(self, folder: Path, config: CorpusConfig) -> None:
        self._folder = folder
        self._refuses_non_commercial = not config.allow_non_commercial
        self._allows_unknown = config.allow_unknown_licenses
        self._stem = f"refusals-v{LICENSES_VERSION}" + ("-nc" if self._refuses_non_commercial else "")

    def covered(self) -> int:
        """The number of rows that have been read."""
        return max((int(end) for _, end in self._files()), default=0)

    def record(
        self, rows: Iterable[tuple[int, Listing]], end: int, *, embedded: npt.NDArray[np.bool_]
    ) -> Iterator[tuple[int, Listing]]:
        """Passes the rows on, and saves after the last. They include all that are not yet covered, up to `end`.

        A row that is `embedded` already was read by other rules. It claims its license anew, so that its picture is
        left out as a conflict if its shard has another.
        """
        start, keys, licenses, named = self.covered(), array("Q"), array("H"), []
        for rank, row in rows:
            if rank >= start and (row.fault is Reason.MALFORMED_ROW or row.license == CONFLICT):
                named.append(row.left_out(row.fault or Reason.LICENSE_CONFLICT))
            is_read_again = embedded[rank] and not (row.license == UNKNOWN and self._allows_unknown)
            if rank >= start and row.source_url and (is_read_again or self._is_refusal(row)):
                urls = _spellings(row.source_url)
                keys.extend(url_key(url) for url in urls)
                licenses.extend([license_key(row.license)] * len(urls))
            yield rank, row
        if end > start:
            data, lines = io.BytesIO(), np.frombuffer(json.dumps(named).encode(), np.uint8)
            np.savez(data, keys=keys, licenses=licenses, named=lines, limit=end)
            write_atomically(self._path(start), data.getvalue())

    def claims(self) -> Iterator[Claims]:
        """Yields what was recorded. Until the table has been read by today's rules, earlier records stand in."""
        paths = [path for path, _ in self._files()] or sorted(self._folder.glob("refusals*.npz"))
        for path in paths:
            yield Claims(_load(path, "keys").astype(np.uint64), _load(path, "licenses").astype(np.uint16))

    def named(self) -> list[str]:
        """A line for each row that contradicts itself or is malformed."""
        return [line for path, _ in self._files() for line in json.loads(_load(path, "named").tobytes())]

    def _is_refusal(self, row: Listing) -> bool:
        if row.place:  # The row is malformed, so its cells cannot be trusted.
            return False
        if self._refuses_non_commercial and is_non_commercial(row.license):
            return True
        return row.license.endswith("-nd") or bool(row.license_note)

    def _files(self) -> Iterator[tuple[Path, int]]:
        path = self._path(0)
        while path.exists():
            yield path, (end := int(_load(path, "limit")))
            if not end:
                return
            path = self._path(end)

    def _path(self, start: int) -> Path:
        return self._folder / f"{self._stem}-{start}.npz"


def _spellings(url: str) -> list[str]:
    """Returns every address under which the same file may have been fetched: at any width, or as its original."""
    thumbnail = Thumbnail.of(url)
    if not thumbnail:
        return [url]
    return [url, thumbnail.original, *map(thumbnail.at, WIDTHS)]


def _load(path: Path, name: str) -> npt.NDArray[Any]:
    try:
        with np.load(path) as saved:
            return np.asarray(saved[name])
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged. Delete it, and it is made again.") from error
