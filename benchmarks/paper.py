"""How much of CLIP's own top 10 the `paper` preset finds, and where int8 loses the rest.

CLIP's own is that of clip-retrieval's embeddings, which open_clip makes in float32.
"""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.embedding import PHOTOS
from benchmarks.first_pass import explica_queries
from benchmarks.models import write_paper_encoder
from benchmarks.peers import inference, offer_weights
from benchmarks.shared import DATA, OPENAI_CLIP, SCRATCH, command, figure, photo_embeddings, scratch
from visual_explica.core.cache import Cache
from visual_explica.recipes.explica.settings import TextConfig


def _their_embeddings(folder: Path) -> tuple[list[Path], np.ndarray]:
    model = offer_weights(write_paper_encoder(folder / "vit-b-32"))
    embedded = inference(DATA / "photos/images", folder / "theirs", model)
    [vectors] = embedded.glob("img_emb/*.npy")
    return [Path(path) for path in pd.read_parquet(embedded / "metadata").image_path], np.load(vectors)


def _our_top_tens(workspace: Path, queries: list[str], files: list[Path]) -> np.ndarray:
    command("init", workspace, "--preset", "paper")
    command("index", workspace, *PHOTOS, "--set", "pairs.file=")
    printed, _ = command("search", workspace, *queries)
    numbers = {file.name: number for number, file in enumerate(files)}
    found = [numbers[Path(json.loads(line)["source"]).name] for line in printed.splitlines()]
    return np.reshape(found, (len(queries), 10))


def main() -> None:
    with scratch() as folder, closing(Cache(SCRATCH / "results.sqlite")) as cache:
        queries = explica_queries(cache, TextConfig(query="lemmatized"))
        files, theirs = _their_embeddings(folder)
        int8, in_int8 = photo_embeddings(files, cache, OPENAI_CLIP)
        float32 = int8.in_float32
        texts = float32.embed_texts(queries)

        def top_tens(vectors: np.ndarray) -> np.ndarray:
            return (-texts @ vectors.T).argsort(axis=1)[:, :10]

        def report(name: str, found: np.ndarray) -> None:
            shared = [np.isin(ours, own).mean() for ours, own in zip(found, top_tens(theirs), strict=True)]
            figure(f"{name}, among {len(files)} photos", f"{np.mean(shared):.1%} of CLIP's top 10")

        report("int8 with our decoding and resizing", top_tens(in_int8))
        librarys_pixels = [float32.tower.prepare(Image.open(file).convert("RGB")) for file in files]
        report("int8 on open_clip's own pixels", top_tens(int8.tower.embed(librarys_pixels)))
        report("The preset", _our_top_tens(folder / "ws", queries, files))
