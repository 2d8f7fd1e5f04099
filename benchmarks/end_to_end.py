"""From a URL table to each query's top 10: `index` and `search`, against img2dataset and clip-retrieval."""

import os
from pathlib import Path
from uuid import uuid4

import pandas as pd

from benchmarks.fondant_web import fondant_web, write_table
from benchmarks.models import write_open_clip_siglip
from benchmarks.peers import img2dataset, inference, offer_weights, run_peer
from benchmarks.shared import command, scratch, side_by_side
from visual_explica.core.config import CorpusConfig
from visual_explica.corpus.licenses import license_objection, parse_license

ROWS = int(os.environ.get("BENCH_ROWS", "5000"))


def _ours(table: Path, workspace: Path) -> None:
    command("index", workspace, "--corpus", table, "--set", "download.allow_private=true")
    command("search", workspace, "a dog in the snow")


def _peers(table: Path, folder: Path, model: str, **filters: object) -> None:
    """They are not charged for the search itself."""
    tars = sorted(img2dataset(table, folder / "tars", **filters).glob("*.tar"))
    inference(f"{folder}/tars/{{00000..{tars[-1].stem}}}.tar", folder / "embedded", model, input_format="webdataset")
    run_peer("clip-retrieval", "index", embeddings_folder=folder / "embedded", index_folder=folder / "index")


def main() -> None:
    with scratch() as folder, fondant_web() as origins:
        model, table = (
            offer_weights(write_open_clip_siglip(folder / "siglip")),
            write_table(folder / "t.parquet", origins, ROWS),
        )
        rows, licensed = pd.read_parquet(table), folder / "licensed.parquet"
        rows[
            [not license_objection(parse_license(text).code, CorpusConfig()) for text in rows.license_type]
        ].to_parquet(licensed)
        peers = {
            "their size and license filters": lambda: _peers(licensed, folder / uuid4().hex, model, min_image_size=256),
            "their defaults": lambda: _peers(table, folder / uuid4().hex, model),
        }
        side_by_side(f"{ROWS:,} rows to a top 10", lambda: _ours(table, folder / uuid4().hex), peers)
