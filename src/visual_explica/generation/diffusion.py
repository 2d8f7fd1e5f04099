"""Runs a diffusers text-to-image pipeline."""

import inspect
import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from visual_explica.core.errors import InputError
from visual_explica.core.models import is_out_of_memory, loading, public_name
from visual_explica.core.settings import GenerationConfig
from visual_explica.generation.errors import CannotEditError

log = logging.getLogger(__name__)

# Under this brightness everywhere, on a scale of 0 to 1, a picture is the black of an overflowed VAE.
_BLACK = 0.02
# The memory to leave free beside the weights, for decoding one picture of 1024 pixels a side. It is an estimate.
_WORKING_BYTES = 4 * 2**30
_VARIANTS = {"segmind/SSD-1B": "fp16"}

# The prompt, and for an edit the picture.
_Inputs = Mapping[str, object]


def load_pipeline(config: GenerationConfig, revision: str | None, device: str) -> Any:
    """Loads the pipeline, and keeps on the CPU whatever a GPU has no room for."""
    from diffusers import AutoPipelineForText2Image

    with loading(config.model):
        parts = AutoPipelineForText2Image.load_config(config.model, revision=revision)
        pipeline = AutoPipelineForText2Image.from_pretrained(
            config.model,
            revision=revision,
            variant=config.variant or _VARIANTS.get(config.model),
            dtype=precision_for(config, parts, device),
        )
    if hasattr(pipeline, "watermark"):  # An invisible mark would be a shortcut to the generated pictures.
        pipeline.watermark = None
    if hasattr(getattr(pipeline, "vae", None), "enable_slicing"):
        pipeline.vae.enable_slicing()  # SDXL decodes in float32, in which a whole batch would hardly fit 16 GB.
    pipeline.set_progress_bar_config(disable=True)
    try:
        _place(pipeline, device)
    except RuntimeError as error:
        if not is_out_of_memory(str(error)):
            raise
        raise InputError(
            f"The GPU ran out of memory while loading {public_name(config.model)}. End other programs that use it, "
            "name a smaller generation.model, or generate through a server with generation.url."
        ) from error
    return pipeline


def precision_for(config: GenerationConfig, parts: Collection[str], device: str) -> torch.dtype:
    """Returns what such a pipeline's card asks for. A transformer, as in FLUX or Z-Image, overflows in float16."""
    if config.dtype != "auto":
        dtype: torch.dtype = getattr(torch, config.dtype)
        return dtype
    if device == "cpu":
        return torch.float32
    return torch.float16 if "unet" in parts else torch.bfloat16


def _place(pipeline: Any, device: str) -> None:
    models = [part for part in pipeline.components.values() if isinstance(part, torch.nn.Module)]
    sizes = [sum(weights.nbytes for weights in model.parameters()) for model in models]
    room = torch.cuda.mem_get_info()[0] - _WORKING_BYTES if device == "cuda" else math.inf
    if sum(sizes) <= room:
        pipeline.to(device)
    elif max(sizes) <= room:
        log.info("The GPU has room for one part of the generator at a time, so generating is slower.")
        pipeline.enable_model_cpu_offload()
    else:
        log.warning("The GPU has room for one layer of the generator at a time, so generating is very slow.")
        pipeline.enable_sequential_cpu_offload()


class Diffusion:
    def __init__(self, pipeline: Any, config: GenerationConfig) -> None:
        self._pipeline = pipeline
        self._config = config
        self._batch_size = config.batch_size
        self._accepted = inspect.signature(pipeline.__call__).parameters

    def sample(
        self, prompt: str, seeds: Sequence[int], parent: Image.Image | None = None
    ) -> Iterator[tuple[int, Image.Image]]:
        """Yields each picture as soon as it is done. With a `parent`, they are edits of that.

        One that fails at full precision too comes out black. One that has no room to try that is not yielded.
        """
        if parent and "image" not in self._accepted:
            raise CannotEditError
        inputs = {"prompt": prompt, "image": parent} if parent else {"prompt": prompt}
        waiting = list(seeds)
        while waiting:
            batch = waiting[: self._batch_size]
            if (arrays := self._run_if_room(inputs, batch)) is None:
                self._halve(len(batch))
                continue
            del waiting[: len(batch)]
            for seed, array in zip(batch, arrays, strict=True):
                if (pixels := self._in_full_precision(inputs, seed) if _has_failed(array) else array) is not None:
                    pixels = np.zeros_like(pixels) if _has_failed(pixels) else pixels
                    yield seed, Image.fromarray(np.round(pixels.clip(0, 1) * 255).astype(np.uint8))

    def _run_if_room(self, inputs: _Inputs, seeds: Sequence[int], dtype: torch.dtype | None = None) -> Any:
        """None if memory runs out. SDXL raises its VAE to float32 to decode, so every part's precision is put back."""
        parts = [part for part in self._pipeline.components.values() if isinstance(part, torch.nn.Module)]
        before = [next(part.parameters()).dtype for part in parts]
        try:
            if dtype:
                self._pipeline.to(dtype=dtype)
            return self._run(inputs, seeds)
        except RuntimeError as error:
            # Apple's MPS has no error class for this.
            if not isinstance(error, torch.OutOfMemoryError) and not is_out_of_memory(str(error)):
                raise
            return None
        finally:
            for part, precision in zip(parts, before, strict=True):
                if dtype or part is getattr(self._pipeline, "vae", None):
                    part.to(dtype=precision)

    def _run(self, inputs: _Inputs, seeds: Sequence[int]) -> Any:
        optional = {"negative_prompt": self._config.negative_prompt, "guidance_scale": self._config.guidance}
        return self._pipeline(
            **inputs,
            num_images_per_prompt=len(seeds),
            # CPU generators give the same noise on every device, and one each makes it independent of the batch.
            generator=[torch.Generator("cpu").manual_seed(seed) for seed in seeds],
            height=self._config.size,
            width=self._config.size,
            num_inference_steps=self._config.steps,
            output_type="np",
            **{name: value for name, value in optional.items() if name in self._accepted},
        ).images

    def _in_full_precision(self, inputs: _Inputs, seed: int) -> Any:
        log.warning("Seed %d gave a black or broken picture. Trying it again in float32.", seed)
        if (arrays := self._run_if_room(inputs, [seed], torch.float32)) is None:
            log.warning("The GPU has no room for that. Lower generation.size, or change generation.seed.")
            return None
        return arrays[0]

    def _halve(self, failed_size: int) -> None:
        if failed_size == 1:
            raise InputError(
                "The GPU has too little memory for one picture. Lower generation.size, or use a larger GPU."
            )
        self._batch_size = failed_size // 2
        log.warning("The GPU ran out of memory. Generating %d at a time from now on.", self._batch_size)


def _has_failed(array: Any) -> bool:
    return not np.isfinite(array).all() or bool(array.max() < _BLACK)
