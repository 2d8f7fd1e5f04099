"""Both encoder families on SigLIP's real weights."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from tests.support.commands import cli, settings, status
from tests.support.pictures import NAMES, photo, write_corpus
from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.settings import EncoderConfig
from visual_explica.search import int8
from visual_explica.search.class_token import class_token_only
from visual_explica.search.embedder import Embedder
from visual_explica.search.encoders import load_encoder
from visual_explica.search.towers import float16_tower

TEXTS = ["an astronaut", "a rocket", "a cat", "a cup of coffee", "a pagoda", "an orange flower"]


def embedder(tmp_path, **options):
    return Embedder(EncoderConfig(device="cpu", **options), tmp_path, Cache(None))


def test_both_families_agree_in_float32_and_stay_close_in_int8(open_clip_siglip, tmp_path):
    images, vectors, texts = [photo(name) for name in NAMES], {}, []
    for family, options in (("transformers", {}), ("open_clip", {"model": str(open_clip_siglip)})):
        for precision in ("float32", "auto"):
            each = embedder(tmp_path, backend=family, precision=precision, **options)
            vectors[family, each.tower.precision] = each.tower.embed(list(map(each.tower.prepare, images)))
            texts += [each.embed_texts(TEXTS)] if precision == "float32" else []
    reference = vectors["transformers", "float32"]
    assert (texts[0] * texts[1]).sum(axis=1).min() > 0.999
    assert (vectors["open_clip", "float32"] * reference).sum(axis=1).min() > 0.999
    for family in ("transformers", "open_clip"):
        assert (vectors[family, "int8"] * reference).sum(axis=1).min() > 0.97
        assert (texts[0] @ vectors[family, "int8"].T).argmax(axis=1).tolist() == list(range(len(NAMES)))


def test_an_export_that_fails_its_check_is_not_used(cheap_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("VISUAL_EXPLICA_CACHE", str(tmp_path))
    assert embedder(tmp_path, model=str(cheap_encoder)).tower.precision == "int8"
    monkeypatch.setattr(int8, "MIN_AGREEMENT", 1.0)
    assert embedder(tmp_path, model=str(cheap_encoder)).tower.precision == "float32"


def test_half_precision_and_a_centre_crop_pass_the_check(cheap_encoder):
    encoder = load_encoder(EncoderConfig(model=str(cheap_encoder)), "", "cpu")
    assert np.abs(encoder.preprocessing(photo("china")) - encoder.library_pixels(photo("china"))).mean() < 0.1
    assert float16_tower(encoder).precision == "float16"


@pytest.mark.parametrize(
    ("model", "pretrained", "message"),
    [
        ("ViT-B-32", "openai", "ViT-B-32-quickgelu"),
        ("ViT-B-32", None, "encoder.pretrained"),
        ("Vit", "x", "no architecture"),
    ],
)
def test_open_clip_settings_that_would_embed_wrongly_are_refused(model, pretrained, message):
    with pytest.raises(InputError, match=message):
        load_encoder(EncoderConfig(backend="open_clip", model=model, pretrained=pretrained), "", "cpu")


def test_precisions_share_an_index_that_follows_the_corpus(tmp_path, cheap_encoder, prefect_api):
    workspace, corpus = tmp_path / "ws", write_corpus(tmp_path / "corpus", {"a.jpg": photo("rocket"), "bad.jpg": b"?"})
    cli("index", workspace, "--corpus", corpus, *settings(encoder__model=cheap_encoder, encoder__device="cpu"))
    write_corpus(corpus, {"a.jpg": photo("rocket"), "b.jpg": photo("china"), "bad.jpg": b"?"})
    cli("index", workspace, *settings(encoder__precision="float32"))
    shards = [pq.read_table(path) for path in workspace.glob("index/*/metadata/*")]
    assert sorted((len(each), each.schema.metadata[b"precision"]) for each in shards) == [(1, b"float32"), (1, b"int8")]
    assert status(workspace)["corpus"]["dropped"] == {"unsupported_format": 1}
    write_corpus(corpus, {"b.jpg": photo("china")})
    assert [hit["source"] for hit in cli("search", workspace, "anything").lines] == [str(corpus / "b.jpg")]


@pytest.mark.parametrize("fault", ["cut", "short", "other model"])
def test_a_bad_shard_is_refused_by_name_and_the_fix_works(workspace, fault):
    [vectors], [metadata] = (list(workspace.glob(f"index/*/{folder}/*")) for folder in ("img_emb", "metadata"))
    before = shutil.copy(vectors, workspace / "before.npy")
    if fault == "cut":
        vectors.write_bytes(vectors.read_bytes()[:-100])
    elif fault == "short":
        np.save(vectors, np.load(vectors)[:-1])
    else:
        pq.write_table(pq.read_table(metadata).replace_schema_metadata({"model": "another"}), metadata)
    message = cli("build", workspace, expect=2).err
    assert str(vectors) in message
    assert f"Delete {metadata}" in message
    metadata.unlink()
    cli("index", workspace)
    assert np.array_equal(np.load(vectors), np.load(before))


def test_only_a_model_that_reads_its_class_token_alone_gets_a_shorter_last_layer(cheap_encoder):
    encoder = load_encoder(EncoderConfig(model=str(cheap_encoder)), "", "cpu")
    pixels = [encoder.preprocessing(photo("china"))]
    tower = encoder.model.vision_model

    def tokens_and_vector():
        with class_token_only(encoder):
            return tower(torch.tensor(pixels[0])[None]).last_hidden_state.shape[1], encoder.embed_pixels(pixels)

    whole = encoder.embed_pixels(pixels)
    tokens, vector = tokens_and_vector()
    assert (tokens, vector) == (1, pytest.approx(whole, abs=1e-5))
    encoder.forward = lambda batch: tower(batch).last_hidden_state.mean(dim=1)
    assert tokens_and_vector()[0] == 17
