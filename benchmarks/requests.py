"""Requests for each usable picture in Fondant's sample, from its recorded outcomes. No URL is requested."""

import zlib

import pandas as pd

from benchmarks.fondant_web import host_and_path
from benchmarks.shared import DATA, figure
from visual_explica.corpus.web.addresses import web_url
from visual_explica.corpus.web.prospects import is_unlikely, url_to_fetch
from visual_explica.corpus.web.wikimedia import Thumbnail, is_wikimedias

MIN_SIDE = 256


def _row(url: str, width: float, height: float) -> dict[str, object]:
    """A row that is `enlarged` would be usable if its original is as wide as we ask."""
    is_asked, wanted = not is_unlikely(url, MIN_SIDE) and bool(web_url(url)), Thumbnail.of(url_to_fetch(url, MIN_SIDE))
    usable = min(width, height) >= MIN_SIDE
    return {
        "half": zlib.crc32(host_and_path(url)[0].encode()) % 2,
        "rows": 1,
        "usable": usable,
        "asked": is_asked,
        "kept": is_asked and usable,
        "enlarged": is_asked and not usable and bool(wanted) and wanted.width * min(1, height / width) >= MIN_SIDE,
        "wikimedia": is_asked and is_wikimedias(url),
    }


def main() -> None:
    rows, sizes = pd.read_parquet(DATA / "fondant/rows.parquet"), pd.read_csv(DATA / "fondant/outcomes.csv")
    licensed = ~rows.license_type.str.endswith("-nd")
    table = pd.DataFrame(map(_row, rows.image_url[licensed], sizes.width[licensed], sizes.height[licensed]))
    halves = table.groupby("half").sum()
    named = {"The hosts that the rules were written on": halves.loc[0], "The other hosts": halves.loc[1]}
    for name, each in (named | {"All": table.sum()}).items():
        figure(
            name,
            f"{each.asked / each.kept:.1f} requests a picture, where all rows take {each.rows / each.usable:.1f}",
            f"{each.asked} of {each.rows} rows are asked for, {each.wikimedia} of them at Wikimedia",
            f"{each.kept} of {each.usable} usable pictures are kept ({each.kept / each.usable:.0%})",
            f"{each.asked / (each.kept + each.enlarged):.1f} with {each.enlarged} enlarged thumbnails",
        )
