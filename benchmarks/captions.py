"""Searching by captions: what it finds on real photos, and its speed on made-up rows.

BENCH_CAPTION_ROWS sets how many captions are indexed.
"""

import json
import os
import random
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from aiohttp import web

from benchmarks.mock_web import mock_web
from benchmarks.models import write_open_clip_siglip
from benchmarks.peers import img2dataset, inference, offer_weights
from benchmarks.shared import (
    DATA,
    ROUNDS,
    SCRATCH,
    captioned_photos,
    command,
    figure,
    in_turn,
    photo_embeddings,
    scratch,
    seconds,
)
from visual_explica.core.cache import Cache
from visual_explica.corpus.sources import open_sources
from visual_explica.corpus.sources.caption_order import CaptionOrder
from visual_explica.pictures.records import SearchText
from visual_explica.recipes.explica.settings import ExplicaConfig
from visual_explica.workspace.store import Store

INDEXED_ROWS = int(os.environ.get("BENCH_CAPTION_ROWS", "10000000"))
TABLE_ROWS, QUERIES, PROPOSALS = 100_000, 50, 20
# The peers are timed on these two numbers of rows. The line through both is scaled up, so their start-up counts once.
PEER_ROWS = (40, 240)
SCREENED_SENTENCES = 20


def recall() -> None:
    """The table has each photo's second caption, and the query is its first."""
    photos = captioned_photos()
    queries = [photo["caption_1"] for photo in photos]
    with closing(Cache(SCRATCH / "cache.sqlite")) as cache, scratch() as folder:
        embedder, vectors = photo_embeddings([DATA / "photos" / photo["file_name"] for photo in photos], cache)
        scores = embedder.embed_texts(queries) @ vectors.T
        everything = np.mean(scores.argmax(axis=1) == np.arange(len(photos)))
        figure(f"R@1 with all {len(photos)} photos embedded", f"{everything:.3f}")

        rows = [(f"http://127.0.0.1:9/{number}", photo["caption_2"], "cc0") for number, photo in enumerate(photos)]
        pd.DataFrame(rows, columns=["url", "caption", "license"]).to_parquet(folder / "table.parquet")
        for model in ("", ExplicaConfig().search.caption_model):
            settings = {"corpus": {"paths": [f"captions:{folder}/table.parquet"]}, "search": {"caption_model": model}}
            [source] = open_sources(ExplicaConfig.model_validate(settings).index, folder, Store(None), cache)
            source.prepare()
            if model:
                _embed_each_once(source._order, [*queries, *(caption for _, caption, _ in rows)])
            found = [
                [int(row.location.rpartition("/")[2]) for row in islice(source.propose(SearchText(query)), 50)]
                for query in queries
            ]
            for count in (PROPOSALS, 50):
                right = [each[:count][scores[n, each[:count]].argmax()] == n for n, each in enumerate(found)]
                share = f"{np.mean(right):.3f}, which is {np.mean(right) / everything:.1%} of that"
                figure(f"R@1 with {count} proposals, {model or 'words alone'}", share)


def _embed_each_once(order: CaptionOrder, texts: list[str]) -> None:
    """Spares the recall's run from embedding the same few captions for every query."""
    known = dict(zip(texts, order.embed(texts), strict=True))
    order.embed = lambda wanted: np.stack([known[text] for text in wanted])


def _write_table(path: Path, rows: int, origins: list[str]) -> Path:
    """Each made-up caption joins parts of two real ones, and a rare word."""
    chance = random.Random(0)
    real = [photo[f"caption_{number}"].split() for photo in captioned_photos() for number in (2, 3, 4, 5)]
    schema = pa.schema([(name, pa.string()) for name in ("image_url", "caption", "license_type")])
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, 100_000):
            numbers = range(start, min(rows, start + 100_000))
            urls = [f"{origins[number % len(origins)]}/{number}.jpg" for number in numbers]
            captions = [" ".join([*chance.choice(real), *chance.choice(real)[2:], f"w{n % 500_000}"]) for n in numbers]
            writer.write_table(pa.table([urls, captions, ["by"] * len(urls)], schema=schema))
    return path


@contextmanager
def _photo_sites() -> Iterator[list[str]]:
    """Every address gives other bytes, so no picture's vector can be reused for another."""
    files = [(DATA / "photos" / photo["file_name"]).read_bytes() for photo in captioned_photos()]

    async def serve(request: web.BaseRequest) -> web.Response:
        name = request.path[1:].removesuffix(".jpg")
        return (
            web.Response(body=files[int(name) % len(files)] + name.encode())
            if name.isdigit()
            else web.Response(status=404)
        )

    with mock_web(serve, 8) as sites:
        yield sites.origins


def against_peers() -> None:
    queries = [photo["caption_1"] for photo in captioned_photos()[:QUERIES]]
    with scratch() as folder, _photo_sites() as origins:
        table = _write_table(folder / "table.parquet", TABLE_ROWS, origins)
        model = offer_weights(write_open_clip_siglip(folder / "siglip"))

        def ours() -> None:
            workspace = folder / uuid4().hex
            settings = ["--set", "download.allow_private=true", "--set", f"search.proposals={PROPOSALS}"]
            command("index", workspace, "--corpus", f"captions:{table}", *settings)
            command("search", workspace, *queries)

        def peers(rows: int) -> None:
            work = folder / uuid4().hex
            tars = sorted(
                img2dataset(_write_table(folder / "part.parquet", rows, origins), work / "tars").glob("*.tar")
            )
            inference(f"{work}/tars/{{00000..{tars[-1].stem}}}.tar", work / "out", model, input_format="webdataset")

        few, many = PEER_ROWS
        our_times, on_few, on_many = in_turn(ours, lambda: peers(few), lambda: peers(many))
    their_times = on_few + (on_many - on_few) / (many - few) * (TABLE_ROWS - few)
    ratios = their_times / our_times
    figure(
        f"{TABLE_ROWS:,} rows to a top 10 for {QUERIES} queries, with {PROPOSALS} proposals",
        f"{np.median(ratios):.0f}x ({ratios.min():.0f} to {ratios.max():.0f} in {ROUNDS} rounds)",
        f"{np.median(our_times):.0f} s against {np.median(their_times):.0f} s, scaled from {few} and {many} rows",
    )


def _screened_build(workspace: Path, sentences: list[str]) -> tuple[float, int]:
    """Returns the seconds that a build takes to offer pictures for the sentences, and how many it fetched."""
    table = workspace / "pairs.csv"
    pairs = pd.DataFrame({"sentence_a": sentences[::2], "sentence_b": sentences[1::2], "connective": "then"})
    pairs.to_csv(table, index=False)
    took = seconds(lambda: command("build", workspace, "--pairs", table))
    [source] = json.loads((workspace / "status.json").read_text())["sources"].values()
    return took, source["fetched"]


def indexing() -> None:
    """Each round indexes afresh, and then searches for sentences of its own. The projection repeats the start-up."""
    # Sensitive pairs would be excluded without a search, so the sentences are captions.
    captions = iter(photo["caption_1"] for photo in captioned_photos())
    with scratch() as folder, _photo_sites() as origins:
        table = _write_table(folder / "table.parquet", INDEXED_ROWS, origins)
        for _ in range(ROUNDS):
            workspace, peaks = folder / uuid4().hex, []
            arguments = ("index", workspace, "--corpus", f"captions:{table}", "--set", "download.allow_private=true")
            took = seconds(lambda arguments=arguments, peaks=peaks: peaks.append(command(*arguments)[1]))
            size = sum(file.stat().st_size for file in workspace.rglob("*")) / 1e9
            figure(
                f"Indexing {INDEXED_ROWS:,} captions", f"{took / 60:.1f} min, {peaks[0]:.0f} MB, {size:.1f} GB of disk"
            )
            took, fetched = _screened_build(workspace, list(islice(captions, SCREENED_SENTENCES)))
            figure(
                f"{SCREENED_SENTENCES} sentences against those, screened, with {fetched} pictures fetched",
                f"{took:.0f} s, so at most {took * 786 / SCREENED_SENTENCES / 3600:.2f} h for 786",
            )


def main() -> None:
    recall()
    against_peers()
    indexing()
