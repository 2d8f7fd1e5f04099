"""CLIP finds and SigLIP scores, and the paper's preset gives CLIP's own top 10, on the real weights."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.peers import inference, offer_weights
from tests.support.cards import card_says
from tests.support.commands import cli, settings, status
from tests.support.pictures import write_corpus
from tests.support.web import photo_site, site_photos, url_table
from tests.support.workspaces import COFFEE, contents
from visual_explica.core.errors import ServiceError
from visual_explica.core.settings import CLIP, CLIP_WEIGHTS, SIGLIP, EncoderConfig
from visual_explica.index import second_pass
from visual_explica.search import encoders
from visual_explica.search.encoders import load_encoder

ON_LOOPBACK = settings(download__allow_private=True, encoder__device="cpu")
TEXTS = ["a cup of coffee", "a rocket on its launch pad under a blue sky", "cat", "an astronaut in her suit"]


def hits(workspace, text=TEXTS[0], k=4):
    lines = cli("search", workspace, text, "-k", k).lines
    return [(hit["image_id"], pytest.approx(hit["score"], abs=1e-3)) for hit in lines]


def test_a_table_of_urls_is_found_by_clip_and_scored_by_siglip(workspace, tmp_path, openai_clip, monkeypatch):
    """The workspace's folder has the same photos as the site, and its index is exact."""
    monkeypatch.setattr(second_pass, "_LEAST_DEPTH", 8)
    assert status(workspace)["corpus"]["clip"] == 0
    with photo_site(files := site_photos()) as sites:
        table = url_table(tmp_path / "t.csv", sites.origins[0], list(files))
        exact, default = tmp_path / "exact", tmp_path / "default"
        cli("index", exact, "--corpus", table, *ON_LOOPBACK, *settings(encoder__first_pass="exact"))
        cli("index", default, "--corpus", table, *ON_LOOPBACK)
        [vectors] = default.glob("index/*/**/img_emb/*")
        assert (vectors.parts[-3], np.load(vectors).shape) == ("clip", (24, 512))

        sites.requests.clear()
        assert hits(default) == hits(default) == hits(exact)
        assert [count for path, count in sites.requests.items() if path != "/robots.txt"] == [1] * 8

        indexed = contents(exact / "index")
        cli("index", exact, *settings(encoder__first_pass="auto"))
        assert contents(exact / "index") == indexed


def test_a_draft_waits_for_a_hit_that_it_could_not_score_and_its_card_names_both_models(
    workspace, tmp_path, openai_clip
):
    with photo_site(files := site_photos()) as sites:
        table = url_table(tmp_path / "t.csv", sites.origins[0], list(files))
        pairs = workspace / "pairs.csv"
        workspace = tmp_path / "from urls"
        indexed = cli("index", workspace, "--corpus", table, *ON_LOOPBACK, *settings(pairs__file=pairs))
        assert re.search("[1-6] of 6 sentences have a good hit", indexed.err)
        working = {path: data for path, data in files.items() if "coffee" in path}
        files |= dict.fromkeys(working, 500)
        assert all(hit["score"] < 0.09 for hit in cli("search", workspace, COFFEE).lines)

        draft = ["build", workspace, "--pairs", pairs, "--review", "auto", *settings(generation__enabled=False)]
        cli(*draft)
        assert not list(workspace.glob("releases/*"))
        assert status(workspace)["pairs"]["pending"]
        files |= working
        cli(*draft)
    release = workspace / "releases/1.0.0"
    assert pd.read_parquet(release / "images.parquet").source_url.str.contains("coffee").any()
    models = {model["role"]: model["name"] for model in json.loads((release / "manifest.json").read_text())["models"]}
    assert (models["first pass"], models["search"]) == (CLIP, EncoderConfig().model)
    assert card_says(release, "CLIP ViT-B/32", "first")


@pytest.mark.slow
def test_without_clips_weights_indexing_stops_and_says_how_to_do_without(tmp_path, monkeypatch):
    def refuse(*_):
        raise ServiceError("Could not load the model.")

    monkeypatch.setenv("VISUAL_EXPLICA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(encoders, "load_encoder", refuse)
    with photo_site(files := site_photos()) as sites:
        table = url_table(tmp_path / "t.csv", sites.origins[0], list(files)[:2])
        assert (
            "encoder.first_pass=exact" in cli("index", tmp_path / "ws", "--corpus", table, *ON_LOOPBACK, expect=1).err
        )


def test_clips_text_may_end_with_the_longest_of_its_batch(openai_clip, cheap_encoder):
    for config in (EncoderConfig(backend="open_clip", model=str(openai_clip)), EncoderConfig(model=str(cheap_encoder))):
        encoder = load_encoder(config, "", "cpu")
        assert encoder.is_causal
        shortened = encoder.embed_texts(TEXTS, may_round=True)
        encoder.is_causal = False
        assert shortened == pytest.approx(encoder.embed_texts(TEXTS), abs=1e-5)


def test_the_papers_preset_has_clip_retrievals_scores_and_makes_a_draft(workspace, tmp_path, openai_clip, peers):
    import open_clip

    corpus = write_corpus(tmp_path / "photos", {path.strip("/"): data for path, data in site_photos().items()})
    paper = tmp_path / "paper"
    cli("init", paper, "--preset", "paper")
    cli("index", paper, "--corpus", corpus, *settings(encoder__device="cpu", pairs__file=workspace / "pairs.csv"))

    embedded = inference(corpus, tmp_path / "theirs", offer_weights(openai_clip))
    [vectors] = embedded.glob("img_emb/*.npy")
    with torch.no_grad():
        model = open_clip.create_model(CLIP, pretrained=CLIP_WEIGHTS).eval()
        queries = model.encode_text(open_clip.get_tokenizer(CLIP)(TEXTS), normalize=True).numpy()
    paths = pd.read_parquet(embedded / "metadata").image_path
    theirs = pd.DataFrame(np.load(vectors) @ queries.T, paths, TEXTS)
    ours = pd.DataFrame(cli("search", paper, *TEXTS).lines)
    for text, found in ours.groupby("query"):
        assert list(found.score) == pytest.approx(list(theirs[text].nlargest(10)), abs=5e-4)
        assert list(found.score) == pytest.approx(list(theirs[text][found.source]), abs=5e-4)

    cli("build", paper, "--review", "auto", *settings(generation__enabled=False, review__threshold=0.2))
    release = paper / "releases/1.0.0"
    assert card_says(release, "search", CLIP, "OpenAI")
    assert card_says(release, SIGLIP, "graphics")
    assert card_says(release, "lowest", "cosine", 0.2, 0.285)
