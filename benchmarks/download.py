"""Our downloader against img2dataset, each a fresh process that fetches every row, decodes it and writes a tar.

Neither resizes, or filters by license or URL. Both drop pictures under 256 px.
"""

import io
import subprocess
import sys
import tarfile
from contextlib import ExitStack, closing
from pathlib import Path
from uuid import uuid4

import pyarrow.parquet as pq

from benchmarks.fondant_web import timed_fondant_web, write_table
from benchmarks.peers import img2dataset
from benchmarks.shared import figure, scratch, side_by_side
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.fetcher import Fetcher
from visual_explica.pictures.decoder import decode
from visual_explica.pictures.records import Listing

ROWS = 5000


def _download(table: str, tar: str, per_host: str) -> None:
    urls = pq.read_table(table)["image_url"].to_pylist()
    config = DownloadConfig(allow_private=True, per_host=per_host)
    with closing(Fetcher(config)) as fetcher, tarfile.open(tar, "w") as archive:
        for number, data in fetcher.fetch({n: Listing("by", source_url=url) for n, url in enumerate(urls)}, 256):
            if isinstance(data, bytes) and decode(data):
                member = tarfile.TarInfo(f"{number}.jpg")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def _count(tars: list[Path]) -> int:
    with ExitStack() as stack:
        return sum(name.endswith(".jpg") for tar in tars for name in stack.enter_context(tarfile.open(tar)).getnames())


def main() -> None:
    with scratch() as folder, timed_fondant_web() as (origins, busiest_hosts_seconds):
        table, tar = write_table(folder / "t.parquet", origins, ROWS), folder / "ours.tar"

        def ours(per_host: int) -> None:
            subprocess.run([sys.executable, "-m", __name__, table, tar, str(per_host)], check=True)

        as_they_are = {"resize_mode": "no", "skip_reencode": True, "min_image_size": 256}
        side_by_side(
            {f"{ROWS:,} rows, 4 at once to a host": lambda: ours(4), "With no limit for a host": lambda: ours(256)},
            "img2dataset",
            lambda: img2dataset(table, folder / uuid4().hex, **as_they_are),
        )
        busiest_hosts_seconds()
        ours(4)
        figure("The busiest host alone, at 4 at once", f"{busiest_hosts_seconds() / 4:.1f} s")
        theirs = list(next(folder.glob("*/00000.tar")).parent.glob("*.tar"))
        figure("Pictures kept", f"ours {_count([tar])}, img2dataset's {_count(theirs)}")


if __name__ == "__main__":
    _download(*sys.argv[1:])
