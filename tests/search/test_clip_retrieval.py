"""All three ways of working with the real clip-retrieval, on SigLIP's real weights."""

import json
import os
import shutil
import subprocess

import httpx
import numpy as np
import pandas as pd
import pytest

from benchmarks.peers import ENVIRONMENT, PEERS, img2dataset, inference, offer_weights, run_peer
from tests.support.commands import cli, free_port, settings, status, wait_for
from tests.support.web import photo_site, site_photos, url_table
from tests.support.workspaces import COFFEE, open_offers
from visual_explica.core.files import sha256
from visual_explica.core.servers import answers
from visual_explica.core.settings import EncoderConfig

DECLARED = {"corpus__embeddings_model": EncoderConfig().model}

# Its command would listen on every address.
BACK_ON_LOOPBACK = """
import json, sys, flask
from clip_retrieval.clip_back import clip_back
run = flask.Flask.run
flask.Flask.run = lambda app, host, **options: run(app, "127.0.0.1", **options)
clip_back(**json.loads(sys.argv[1]))
"""


def test_we_search_what_its_inference_wrote_and_refuse_what_is_not_as_declared(
    workspace, open_clip_siglip, tmp_path, peers
):
    files, embedded = {path: data for path, data in site_photos().items() if "-0" in path}, tmp_path / "embedded"
    with photo_site(files) as sites:
        table = url_table(tmp_path / "t.parquet", sites.origins[0], list(files))
        tars = img2dataset(table, tmp_path / "tars", resize_mode="no", processes_count=1, number_sample_per_shard=100)
        inference(
            tars / "00000.tar",
            embedded,
            offer_weights(open_clip_siglip),
            input_format="webdataset",
            enable_metadata=True,
        )
        assert "corpus.embeddings_model" in cli("index", workspace, "--corpus", embedded, expect=2).err
        cli("index", workspace, "--corpus", embedded, *settings(**DECLARED, download__allow_private=True))
        assert status(workspace)["corpus"]["indexed"] == 6
        assert cli("search", workspace, COFFEE).lines[0]["source"] == f"{sites.origins[0]}/coffee-0.jpg"
        assert open_offers(workspace)[COFFEE].offered[0] == sha256(files["/coffee-0.jpg"])

    [shard] = embedded.glob("img_emb/*.npy")
    vectors = np.load(shard)
    np.save(shard, vectors[:, ::-1])
    assert f"{shard} does not come from" in cli("index", workspace, expect=2).err
    np.save(shard, vectors[:-1])
    assert f"{shard} has 5 vectors for 6 rows" in cli("index", workspace, expect=2).err


def test_it_serves_our_embeddings_and_gives_our_own_top_ten(workspace, open_clip_siglip, tmp_path, peers):
    [ours], served, port = list((workspace / "index").iterdir()), tmp_path / "served", free_port()
    run_peer("clip-retrieval", "index", embeddings_folder=ours, index_folder=served, nb_cores=2)
    columns = list(pd.read_parquet(ours / "metadata").columns)
    options = {"clip_model": offer_weights(open_clip_siglip), "enable_mclip_option": False, "use_jit": False}
    options |= {"provide_aesthetic_embeddings": False, "columns_to_return": columns}
    (tmp_path / "indices.json").write_text(json.dumps({"ours": {"indice_folder": str(served), **options}}))
    arguments = json.dumps({"port": port, "indices_paths": str(tmp_path / "indices.json"), **options})
    back = subprocess.Popen([PEERS / "python", "-c", BACK_ON_LOOPBACK, arguments], env=os.environ | ENVIRONMENT)
    try:
        address = f"http://127.0.0.1:{port}"
        wait_for(lambda: answers(f"{address}/indices-list") or back.poll() is not None, "clip-retrieval back")
        request = {
            "text": "a cup of coffee",
            "modality": "image",
            "indice_name": "ours",
            "num_images": 1,
            "aesthetic_score": "",
        }
        assert "coffee" in httpx.post(f"{address}/knn-service", json=request, timeout=120).json()[0]["url"]

        own, offers = cli("search", workspace, COFFEE).lines, open_offers(workspace)
        shutil.rmtree(workspace / "index")
        cli("index", workspace, *settings(**DECLARED, corpus__paths=[], search__service=address))
        theirs = cli("search", workspace, COFFEE).lines
        assert [hit["image_id"] for hit in theirs] == [hit["image_id"] for hit in own]
        assert [hit["score"] for hit in theirs] == pytest.approx([hit["score"] for hit in own], abs=1e-3)
        assert open_offers(workspace) == offers
    finally:
        back.kill()
        back.wait()
    assert "Is it running" in cli("search", workspace, COFFEE, expect=1).err
