"""Runs img2dataset and clip-retrieval, from the environment that `make peers` installs."""

import os
import shutil
import subprocess
from pathlib import Path

import pyarrow.parquet as pq

from visual_explica.core.environment import user_cache
from visual_explica.core.threads import CORES

PEERS = user_cache() / "peers" / "bin"
_HUB = PEERS.with_name("hub")
# Their dependencies would otherwise call out.
ENVIRONMENT = {"NO_ALBUMENTATIONS_UPDATE": "1", "WANDB_MODE": "disabled", "PYTHONPATH": ""}
ENVIRONMENT |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(_HUB)}


def run_peer(program: str, *arguments: object, **options: object) -> str:
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    command = [str(part) for part in (PEERS / program, *arguments, *flags)]
    done = subprocess.run(command, env=os.environ | ENVIRONMENT, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{program} failed:\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
    return done.stdout


def offer_weights(folder: Path) -> str:
    """Returns clip-retrieval's name for an open_clip model folder.

    Its open_clip takes a model's preprocessing only from the hub, so the folder goes into an offline hub cache.
    """
    repository = _HUB / f"models--{folder.name}"
    shutil.rmtree(repository, ignore_errors=True)
    (repository / "snapshots").mkdir(parents=True)
    (repository / "snapshots" / ("0" * 40)).symlink_to(folder)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)
    return f"open_clip:hf-hub:{folder.name}/{folder}/open_clip_model.safetensors"


def img2dataset(table: Path, output: Path, **options: object) -> Path:
    """Its default of 256 threads, in as many processes as there are cores."""
    shard_rows = min(10_000, -(-pq.read_metadata(table).num_rows // CORES))
    defaults = {"output_format": "webdataset", "processes_count": CORES, "number_sample_per_shard": shard_rows}
    source = {"url_list": table, "input_format": "parquet", "url_col": "image_url"}
    run_peer(
        "img2dataset", **source, output_folder=output, save_additional_columns='["license_type"]', **defaults | options
    )
    return output


def inference(dataset: object, output: Path, model: str, **options: object) -> Path:
    defaults = {"enable_text": False, "use_jit": False, "num_prepro_workers": 1, "batch_size": 8}
    run_peer(
        "clip-retrieval",
        "inference",
        input_dataset=dataset,
        output_folder=output,
        clip_model=model,
        **defaults | options,
    )
    return output
