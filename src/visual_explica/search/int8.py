"""Runs an image tower in int8 with ONNX Runtime. Each export is made once, and shared by all workspaces."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock
from pydantic import TypeAdapter

from visual_explica.core.cache_keys import Computation
from visual_explica.core.environment import user_cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import read_record, write_atomically
from visual_explica.core.threads import in_parallel
from visual_explica.pictures.records import Vectors
from visual_explica.search.preprocessing import Pixels, Preprocessing
from visual_explica.search.shards import ModelIdentity
from visual_explica.search.towers import MIN_AGREEMENT, Tower, float32_tower

if TYPE_CHECKING:
    from visual_explica.search.encoders import Encoder

log = logging.getLogger(__name__)

# Weights over the full 8-bit range are the more exact, but overflow on processors without VNNI.
_WEIGHT_BITS = (8, 7)
# From this version on, GELU is one operator. As several, it takes a tenth of SigLIP's time.
_OPSET = 20


@dataclass(frozen=True)
class _Reference:
    preprocessing: Preprocessing
    vectors: list[list[float]]


_REFERENCE = TypeAdapter(_Reference)


def int8_tower(identity: ModelIdentity, encoder: Callable[[], "Encoder"]) -> Tower | None:
    """Checks the export against float32 on every load, since the processor may differ. None if it fails."""
    exports = Computation("int8 export", version=2, settings=None, model=identity.model_dump())
    folder = user_cache() / "encoders" / exports.key().digest[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (described := folder / "reference.json").exists():
            made = _Reference(encoder().preprocessing, float32_tower(encoder()).embed_samples().tolist())
            write_atomically(described, _REFERENCE.dump_json(made))
        reference = read_record(described, _REFERENCE, "Delete it, and it is made again.")
        for bits in _WEIGHT_BITS:
            path = folder / f"{bits}-bit.onnx"
            if not path.exists() and not _export(encoder(), path, bits):
                return None
            tower = Tower("int8", reference.preprocessing, _runner(path))
            agreement = tower.agreement(np.array(reference.vectors, np.float32))
            if agreement >= MIN_AGREEMENT:
                return tower
    log.warning("The encoder's int8 copy has a cosine of only %.3f to it. Doing without.", agreement)
    return None


def _runner(path: Path) -> Callable[[Sequence[Pixels]], Vectors]:
    """One picture to a thread is the fastest, and makes each vector independent of its batch."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no common class.
        raise InputError(f"{path} is damaged. Delete it, and it is made again.") from error

    def embed(pixels: Sequence[Pixels]) -> Vectors:
        features = np.vstack(in_parallel(lambda one: session.run(None, {"pixels": one[None]})[0], pixels))
        return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True), np.float32)

    return embed


def _export(encoder: "Encoder", path: Path, bits: int) -> bool:
    import torch
    from onnxruntime.quantization import quantize_dynamic

    from visual_explica.search.class_token import class_token_only

    log.info("Making the encoder's int8 copy. This happens once.")
    example = torch.zeros(1, 3, encoder.preprocessing.height, encoder.preprocessing.width)
    root_level = logging.root.level
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch, warnings.catch_warnings(action="ignore"):
        full, small = Path(scratch) / "float32.onnx", Path(scratch) / "int8.onnx"
        try:
            logging.root.setLevel(logging.ERROR)  # The quantiser logs its advice there.
            # With gradients off, attention would take a fused path that has no ONNX form.
            with class_token_only(encoder):
                torch.onnx.export(encoder, (example,), full, input_names=["pixels"], opset_version=_OPSET, dynamo=False)
            quantize_dynamic(full, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=bits == 7)
        except (RuntimeError, ValueError, AttributeError) as error:
            cause = str(error).partition("\n")[0]
            log.warning("The encoder has no int8 form (%s). Doing without.", cause)
            return False
        finally:
            logging.root.setLevel(root_level)
        small.replace(path)
    return True
