"""Runs a diffusers text-to-image pipeline."""

import inspect
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from visual_explica.core.errors import InputError
from visual_explica.core.models import loading
from visual_explica.core.settings import GenerationConfig
from visual_explica.generation.errors import CannotEditError

log = logging.getLogger(__name__)

# Under this brightness everywhere, on a scale of 0 to 1, a picture is the black of an overflowed VAE.
_BLACK = 0.02
_VARIANTS = {"segmind/SSD-1B": "fp16"}

# The prompt, and for an edit the picture.
_Inputs = Mapping[str, object]


def load_pipeline(config: GenerationConfig, revision: str | None, device: str) -> Any:
    from diffusers import AutoPipelineForText2Image

    with loading(config.model):
        pipeline = AutoPipelineForText2Image.from_pretrained(
            config.model,
            revision=revision,
            variant=config.variant or _VARIANTS.get(config.model),
            dtype=torch.float32 if device == "cpu" else torch.float16,
        )
    if hasattr(pipeline, "watermark"):  # An invisible mark would be a shortcut to the generated pictures.
        pipeline.watermark = None
    if hasattr(getattr(pipeline, "vae", None), "enable_slicing"):
        pipeline.vae.enable_slicing()  # SDXL decodes in float32, in which a whole batch would hardly fit 16 GB.
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(device)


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
            if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error).lower():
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
