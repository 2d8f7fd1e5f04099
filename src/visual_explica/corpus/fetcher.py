"""Gets the bytes behind listings, whether they are on the web, in files or in tars."""

import re
import threading
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from visual_explica.core.environment import user_cache
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.web.addresses import web_url
from visual_explica.pictures.decoder import MAX_BYTES, UnusableImageError, embedded_credits, read_image_file
from visual_explica.pictures.records import Listing

if TYPE_CHECKING:
    from visual_explica.corpus.web.downloader import Downloader

_TAR_MEMBER = re.compile(r"(.+\.tar)::([0-9]+)\+([0-9]+)", re.DOTALL)
_PARQUET_CELL = re.compile(r"(.+\.parquet)::([0-9]+):(.+)", re.DOTALL | re.IGNORECASE)


def tar_member_path(tar: Path, offset: int, size: int) -> str:
    return f"{tar}::{offset}+{size}"


def parquet_cell_path(file: str, column: str, row: int) -> str:
    return f"{file}::{row}:{column}"


def with_credits(listing: Listing, data: bytes) -> Listing:
    """Fills in the author and the copyright notice from the file, where the corpus has none."""
    author, notice = embedded_credits(data)
    return replace(listing, author=listing.author or author, copyright=listing.copyright or notice)


class Fetcher:
    """All that have the same `shared` folder count as one visitor to a host that limits connections in all."""

    def __init__(self, config: DownloadConfig, shared: Path | None = None) -> None:
        self._config = config
        self._shared = shared or user_cache()
        self._lock = threading.Lock()
        self._downloader: Downloader | None = None

    def close(self) -> None:
        with self._lock:
            if self._downloader:
                self._downloader.close()
            self._downloader = None

    def fetch(
        self, listings: Mapping[int, Listing], min_side: int = 1, *, expect_dead: bool = False
    ) -> Generator[tuple[int, bytes | Reason], None, None]:
        """Yields each listing's key and outcome, in any order. See `Downloader.download` on outages.

        Close it if you stop early, or its downloads keep their hosts waiting.
        """
        urls = {}
        for key, listing in listings.items():
            if listing.path:
                yield key, read_listed_file(listing.path)
            elif url := web_url(listing.source_url or ""):
                urls[key] = url
            else:
                yield key, Reason.MALFORMED_URL
        if urls:
            yield from self._started().download(urls, min_side, expect_dead=expect_dead)

    def _started(self) -> "Downloader":
        from visual_explica.corpus.web.downloader import Downloader

        with self._lock:
            self._downloader = self._downloader or Downloader(self._config, self._shared)
            return self._downloader


def read_listed_file(path: str) -> bytes | Reason:
    try:
        cell = _PARQUET_CELL.fullmatch(path)
        if cell:
            with suppress(Exception):  # Parquet and each remote file system have errors of their own.
                return _read_parquet_cell(cell[1], cell[3], int(cell[2]))
            return Reason.MISSING_FILE
        if not (member := _TAR_MEMBER.fullmatch(path)):
            return read_image_file(Path(path))
        if int(member[3]) > MAX_BYTES:
            return Reason.TOO_LARGE
        with Path(member[1]).open("rb") as tar:
            tar.seek(int(member[2]))
            return tar.read(int(member[3]))
    except UnusableImageError as error:
        return error.reason
    except OSError:
        return Reason.MISSING_FILE


def _read_parquet_cell(file: str, column: str, row: int) -> bytes | Reason:
    """Reads one picture from a column of bytes, or of Hugging Face's images. Only its row group is read."""
    import fsspec
    import pyarrow.parquet as pq

    with fsspec.open(file, "rb") as stream:
        table = pq.ParquetFile(stream)
        for group in range(table.num_row_groups):
            rows = table.metadata.row_group(group).num_rows
            if row < rows:
                cell = table.read_row_group(group, [column])[column][row].as_py()
                data = cell.get("bytes") if isinstance(cell, dict) else cell
                if not isinstance(data, bytes):
                    return Reason.NOT_AN_IMAGE
                return data if len(data) <= MAX_BYTES else Reason.TOO_LARGE
            row -= rows
    return Reason.CHANGED
