"""A merged first pass, and the exact second."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch

from tests.support.commands import cli, settings
from tests.support.pictures import NAMES, photo
from tests.support.web import photo_site, site_photos, url_table
from tests.support.workspaces import stored
from visual_explica.core.cache import Cache
from visual_explica.core.settings import EncoderConfig
from visual_explica.index import second_pass
from visual_explica.search import int8, merging
from visual_explica.search.embedder import Embedder
from visual_explica.search.merging import merging_tokens


def tiny_towers():
    import open_clip
    import timm
    from transformers import CLIPConfig, CLIPModel, SiglipConfig, SiglipModel

    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    configs = {"text_config": small, "vision_config": small | {"image_size": 64, "patch_size": 8}}
    for model in (CLIPModel(CLIPConfig(**configs)), SiglipModel(SiglipConfig(**configs))):
        yield model, lambda pixels, model=model: model.get_image_features(pixel_values=pixels).pooler_output
    own = {"layers": 3, "width": 32, "head_width": 16, "patch_size": 8, "ls_init_value": 0.5}
    model = open_clip.CLIP(16, own | {"image_size": 64}, {"layers": 1, "width": 16, "heads": 2, "vocab_size": 9})
    yield model, model.encode_image
    model.visual = torch.nn.Sequential()
    model.visual.trunk = timm.models.VisionTransformer(64, 8, embed_dim=32, depth=3, num_heads=2, init_values=0.5)
    yield model, model.encode_image


@torch.no_grad()
def test_merging_tokens_that_are_the_same_changes_nothing_in_any_kind_of_tower(monkeypatch):
    """With no positions, a picture of two colors has two kinds of token. Their numbers must still count."""
    torch.manual_seed(0)
    pixels, counts, real = torch.ones(1, 3, 64, 64), [], merging._merge
    pixels[:, 0, :16] = -1
    monkeypatch.setattr(merging, "_merge", lambda *all_of: counts.append(all_of[-2]) or real(*all_of))
    for model, embed in tiny_towers():
        for name, weights in model.eval().named_parameters():
            weights.normal_(0, 0 if "pos" in name and "post" not in name else 0.3)
        before, _ = embed(pixels), counts.clear()
        with merging_tokens(model):
            assert embed(pixels) == pytest.approx(before, abs=1e-3)
        assert (len(counts), counts[-1] < 35) == (3, True)
        assert torch.equal(embed(pixels), before)


def test_open_clips_merged_vectors_are_transformers(open_clip_siglip, tmp_path, monkeypatch):
    def tower(**options):
        return Embedder(EncoderConfig(device="cpu", **options), tmp_path, Cache(None)).first_pass_tower()

    towers = tower(), tower(backend="open_clip", model=str(open_clip_siglip))
    one, other = (each.embed([each.prepare(photo(name)) for name in NAMES]) for each in towers)
    assert [each.is_merged for each in towers] == [True, True]
    assert (one * other).sum(axis=1).min() > int8.MIN_MERGED_AGREEMENT
    monkeypatch.setattr(int8, "MIN_MERGED_AGREEMENT", 0.99)
    assert (tower().is_merged, tower().precision) == (False, "int8")


def test_a_merged_index_gives_the_exact_scores_and_fetches_each_contender_once(index, tmp_path, monkeypatch):
    def hits():
        return [
            (hit["source"], pytest.approx(hit["score"], abs=1e-5))
            for hit in cli("search", workspace, "a", "-k", 5).lines
        ]

    workspace = tmp_path / "ws"
    monkeypatch.setattr(second_pass, "_DEPTH_AT_1000", 12)
    with photo_site(files := site_photos()) as sites:
        table = url_table(tmp_path / "t.csv", sites.origins[0], list(files))
        index(table, encoder__precision="auto", encoder__device="cpu", encoder__first_pass="exact")
        exact, _ = hits(), workspace.rename(tmp_path / "exact")

        index(table, encoder__precision="auto", encoder__device="cpu", encoder__first_pass="auto", corpus__limit=4)
        assert index(encoder__precision="auto", encoder__first_pass="merged", corpus__limit="")["merged"] == 20
        shards = {path.parts[-3]: pq.read_table(path) for path in workspace.glob("index/*/**/metadata/*")}
        merged = shards.pop("merged")
        assert (len(merged), merged.schema.metadata[b"first_pass"]) == (20, b"merged")
        assert [(len(each), each.schema.metadata[b"first_pass"]) for each in shards.values()] == [(4, b"exact")]

        sites.requests.clear()
        best = next(url for url, _ in exact if url in merged["url"].to_pylist())
        working, files[path] = files[path := best.removeprefix(sites.origins[0])], 500
        assert best in dict(hits())
        files[path] = working
        assert hits() == hits() == exact
    assert sorted(count for name, count in sites.requests.items() if name != "/robots.txt") == [1] * 11 + [2]
    assert not (workspace / "images/sources").exists()


def test_a_draft_from_a_merged_index_is_the_exact_ones(workspace, tmp_path):
    options = ["--review", "auto", *settings(review__threshold=0.05, encoder__device="cpu")]
    cli("build", workspace, *options)
    before = stored(workspace, "rejects"), pd.read_parquet(workspace / "releases/1.0.0/images.parquet")
    for each in ("index", "releases", "annotations"):
        (workspace / each).rename(tmp_path / each)
    cli("build", workspace, *settings(encoder__first_pass="merged"))
    [rough], [exact] = workspace.glob("index/*/merged/img_emb/*"), tmp_path.glob("index/*/img_emb/*")
    assert 0.9 < (np.load(rough) * np.load(exact)).sum(axis=1).mean() < 0.99
    assert pd.read_parquet(workspace / "releases/1.0.0/images.parquet").equals(before[1])
    assert stored(workspace, "rejects") == before[0]
