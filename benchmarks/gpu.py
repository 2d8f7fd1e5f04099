"""Embedding, search and generation on a CUDA GPU. The models have their real sizes and random weights."""

import logging
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import numpy as np
import torch
from PIL import Image

from benchmarks.models import ssd_sized_pipeline, write_siglip_sized_encoder
from benchmarks.search import QUERIES, ROWS, unit_vectors, write_shards
from benchmarks.shared import figure, in_turn, scratch
from visual_explica.core.cache import Cache
from visual_explica.core.settings import (
    ComputeConfig,
    CorpusConfig,
    DownloadConfig,
    EncoderConfig,
    GenerationConfig,
    IndexConfig,
)
from visual_explica.generation.diffusion import Diffusion, load_pipeline
from visual_explica.index.shard_jobs import ShardJob, release_tools, run_shard_job
from visual_explica.pictures.decoder import encode_jpeg
from visual_explica.pictures.records import Listing
from visual_explica.pictures.sample_photos import SAMPLE_PHOTOS
from visual_explica.search.embedder import Embedder
from visual_explica.search.nearest import search_parts
from visual_explica.search.towers import float32_tower

PICTURES = 2000
_GB = 2**30


def _spread(values: np.ndarray, digits: int = 0) -> str:
    return "{:,.{d}f} ({:,.{d}f} to {:,.{d}f})".format(np.median(values), values.min(), values.max(), d=digits)


def _write_photos(folder: Path) -> list[Listing]:
    """Different crops of the sample photos, 640 px wide."""
    rng, photos = np.random.default_rng(), [Image.open(each.path).convert("RGB") for each in SAMPLE_PHOTOS]
    paths = [folder / f"{uuid4().hex}.jpg" for _ in range(PICTURES)]
    for number, path in enumerate(paths):
        photo, (left, top) = photos[number % len(photos)], rng.uniform(0, 100, 2)
        path.write_bytes(encode_jpeg(photo.resize((640, 480), box=(left, top, *photo.size)), 90))
    return [Listing("cc0", path=str(path)) for path in paths]


def _embedding(folder: Path) -> None:
    encoder = EncoderConfig(model=str(write_siglip_sized_encoder(folder / "siglip")), device="cuda")
    embedder = Embedder(encoder, folder / "index", Cache(None))
    tower = embedder.tower
    agreement = tower.agreement(float32_tower(embedder._encoder).embed_samples())
    figure("Embedding runs in", f"{tower.precision}, at a cosine of {agreement:.5f} to float32")
    batch = [tower.prepare(Image.open(SAMPLE_PHOTOS[0].path).convert("RGB"))] * encoder.batch_size
    tower.embed(batch)
    [took] = in_turn(lambda: [tower.embed(batch) for _ in range(20)])
    figure("Pictures a second, from pixels", _spread(20 * len(batch) / took))

    sections = {"corpus": CorpusConfig(), "download": DownloadConfig(), "compute": ComputeConfig(), "encoder": encoder}
    job = ShardJob("run", folder / "index", IndexConfig(**sections, min_side=1), "", {})
    saved = [folder / f"job-{number}" for number in range(4)]
    for path in saved:
        replace(job, name=path.name, rows=dict(enumerate(_write_photos(folder)))).save(path)
    run_shard_job(saved.pop())  # This one loads the model.
    [took] = in_turn(lambda: run_shard_job(saved.pop()), rounds=len(saved))
    release_tools()
    figure("Pictures a second, from JPEG files to a shard", _spread(PICTURES / took))


def _search(folder: Path) -> None:
    parts, queries, found = write_shards(folder), unit_vectors(QUERIES).numpy(), {}

    def search(device: str) -> None:
        matches = search_parts(parts, queries, 10, lambda: device)
        found[device] = [{(match.shard.name, match.row) for match in each} for each in matches]

    gpu, cpu = in_turn(lambda: search("cuda"), lambda: search("cpu"))
    same = sum(one == other for one, other in zip(found["cuda"], found["cpu"], strict=True))
    figure(f"Seconds to search {ROWS:,} vectors", f"{_spread(gpu, 1)}; on this machine's CPU {_spread(cpu, 1)}")
    figure("The same top 10 on both", f"{same} of {QUERIES}")


def _generation(folder: Path) -> None:
    with torch.device("cuda"):
        ssd_sized_pipeline().to(dtype=torch.float16).save_pretrained(folder / "ssd")
    config = GenerationConfig(model=str(folder / "ssd"))
    pipeline, seeds = load_pipeline(config, None, "cuda"), range(config.candidates)
    figure("The UNet's weights", f"{sum(each.numel() for each in pipeline.unet.parameters()) / 1e9:.2f} billion")

    def sample() -> np.ndarray:
        return np.array([image for _, image in Diffusion(pipeline, config).sample("a cat", seeds)], float)

    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    together, [took] = sample(), in_turn(sample)
    memory = f"{torch.cuda.max_memory_allocated() / _GB:.1f} GB"
    figure(f"Seconds for {len(together)} pictures of {config.size} px", f"{_spread(took, 1)}, in {memory}")
    for gigabytes in (16, 12, 8):
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(gigabytes * _GB / torch.cuda.mem_get_info()[1])
        figure(f"Within {gigabytes} GB", f"the pictures differ by {np.abs(sample() - together).mean():.2f} of 255")


def main() -> None:
    logging.basicConfig(format="    %(message)s")
    torch.manual_seed(0)
    figure("GPU", torch.cuda.get_device_name())
    for measure in (_embedding, _search, _generation):
        with scratch() as folder:
            measure(folder)
