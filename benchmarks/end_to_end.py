"""From a URL table to each query's top 10: `index` and `search`, against img2dataset and clip-retrieval.

Both sides run CLIP on a small and a larger table. The difference leaves out what it costs to start.
"""

import json
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd

from benchmarks.fondant_web import fondant_web, write_table
from benchmarks.models import write_paper_encoder
from benchmarks.peers import img2dataset, inference, offer_weights, run_peer
from benchmarks.shared import command, figure, in_turn, scratch, spread
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.licenses import license_objection, parse_license

SIZES = (2000, 12_000)


def _ours(table: Path, workspace: Path) -> None:
    command("init", workspace, "--preset", "paper")
    command("index", workspace, "--corpus", table, "--set", "pairs.file=", "--set", "download.allow_private=true")
    command("search", workspace, "a dog in the snow")


def _peers(table: Path, folder: Path, model: str) -> None:
    """They are not charged for the search itself."""
    tars = sorted(img2dataset(table, folder / "tars", min_image_size=256).glob("*.tar"))
    inference(f"{folder}/tars/{{00000..{tars[-1].stem}}}.tar", folder / "embedded", model, input_format="webdataset")
    run_peer("clip-retrieval", "index", embeddings_folder=folder / "embedded", index_folder=folder / "index")


def _licensed(table: Path) -> Path:
    """img2dataset has no license filter, so it is given only the rows that ours would keep, free of charge."""
    rows, path = pd.read_parquet(table), table.with_stem(f"licensed-{table.stem}")
    rows[[not license_objection(parse_license(each).code, CorpusConfig()) for each in rows.license_type]].to_parquet(
        path
    )
    return path


def main() -> None:
    with scratch() as folder, fondant_web() as origins:
        model = offer_weights(write_paper_encoder(folder / "vit-b-32"))
        works = []
        for rows in SIZES:
            table = write_table(folder / f"{rows}.parquet", origins, rows)
            licensed = _licensed(table)
            works.append(lambda table=table: _ours(table, folder / table.stem / uuid4().hex))
            works.append(lambda table=licensed: _peers(table, folder / table.stem / uuid4().hex, model))
        our_small, their_small, our_large, their_large = in_turn(*works)
        figure("Start-up apart, times as fast", spread((their_large - their_small) / (our_large - our_small)))
        figure(f"Whole commands for {rows:,} rows", f"ours {spread(our_large)} s, theirs {spread(their_large)} s")
        ours = json.loads(next(folder.glob(f"{rows}/*/status.json")).read_text())["corpus"]["indexed"]
        theirs = sum(len(np.load(file)) for file in next(folder.glob(f"licensed-{rows}/*/embedded")).glob("img_emb/*"))
        figure("Pictures embedded", f"ours {ours}, theirs {theirs}")
