"""From a URL table to each query's top 10: `index` and `search`, against img2dataset and clip-retrieval."""

import json
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd

from benchmarks.fondant_web import fondant_web, write_table
from benchmarks.models import write_open_clip_siglip
from benchmarks.peers import img2dataset, inference, offer_weights, run_peer
from benchmarks.shared import command, figure, scratch, side_by_side
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.licenses import license_objection, parse_license

ROWS = 5000


def _ours(table: Path, workspace: Path, first_pass: str) -> None:
    settings = ["--set", "download.allow_private=true", "--set", f"encoder.first_pass={first_pass}"]
    command("index", workspace, "--corpus", table, *settings)
    command("search", workspace, "a dog in the snow")


def _peers(table: Path, folder: Path, model: str, **filters: object) -> None:
    """They are not charged for the search itself."""
    tars = sorted(img2dataset(table, folder / "tars", **filters).glob("*.tar"))
    inference(f"{folder}/tars/{{00000..{tars[-1].stem}}}.tar", folder / "embedded", model, input_format="webdataset")
    run_peer("clip-retrieval", "index", embeddings_folder=folder / "embedded", index_folder=folder / "index")


def _licensed(table: Path) -> Path:
    """img2dataset has no license filter, so it is given only the rows that ours would keep, free of charge."""
    rows, path = pd.read_parquet(table), table.with_stem("licensed")
    rows[[not license_objection(parse_license(each).code, CorpusConfig()) for each in rows.license_type]].to_parquet(
        path
    )
    return path


def main() -> None:
    with scratch() as folder, fondant_web() as origins:
        model = offer_weights(write_open_clip_siglip(folder / "siglip"))
        licensed = _licensed(table := write_table(folder / "table.parquet", origins, ROWS))
        side_by_side(
            {
                f"{ROWS:,} rows to a top 10, {kind}": lambda kind=kind: _ours(table, folder / uuid4().hex, kind)
                for kind in ("exact", "merged")
            },
            "their size and license filters",
            lambda: _peers(licensed, folder / uuid4().hex, model, min_image_size=256),
        )
        ours = json.loads(next(folder.glob("*/status.json")).read_text())["corpus"]["indexed"]
        theirs = sum(len(np.load(each)) for each in next(folder.glob("*/embedded")).glob("img_emb/*"))
        figure("Pictures embedded", f"ours {ours}, theirs {theirs}")
