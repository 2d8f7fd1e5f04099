"""Our downloader, with politeness on, against img2dataset with the same size filter. Neither filters by license."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pandas as pd

from benchmarks.fondant_web import fondant_web, write_table
from benchmarks.peers import img2dataset
from benchmarks.shared import figure, scratch, side_by_side
from visual_explica.core.settings import DownloadConfig
from visual_explica.corpus.fetcher import Fetcher
from visual_explica.pictures.decoder import decode
from visual_explica.pictures.records import Listing

ROWS = 10_000


def _download(table: Path) -> Counter:
    """Decodes what it keeps, as img2dataset does."""
    listings = {number: Listing("by", source_url=url) for number, url in enumerate(pd.read_parquet(table).image_url)}
    with closing(Fetcher(DownloadConfig(allow_private=True))) as fetcher:
        return Counter(
            "kept" if isinstance(data, bytes) and decode(data, 448) else str(data)
            for _, data in fetcher.fetch(listings, 256)
        )


def main() -> None:
    with scratch() as folder, fondant_web() as origins:
        table, outcomes = write_table(folder / "t.parquet", origins, ROWS), []
        side_by_side(
            f"Downloading {ROWS:,} rows",
            lambda: outcomes.append(_download(table)),
            "img2dataset",
            lambda: img2dataset(table, folder / uuid4().hex, min_image_size=256),
        )
        theirs = pd.read_parquet(list(next(folder.glob("*/00000.tar")).parent.glob("*.parquet"))).status
        figure("Pictures kept", f"ours {outcomes[0]['kept']}, img2dataset's {(theirs == 'success').sum()}")
