"""Image-text encoders from transformers and from open_clip, behind one interface."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image

from visual_explica.core.config import EncoderConfig
from visual_explica.core.errors import InputError
from visual_explica.core.models import choose_device, loading
from visual_explica.search.shards import Vectors

# A centre crop first scales the shorter side up, which for a 10,000 x 1 spacer would take gigabytes.
_MAX_ASPECT_RATIO = 10


class Encoder(Protocol):
    """Both methods return unit vectors, one row per input."""

    def embed_images(self, images: Sequence[Image.Image]) -> Vectors: ...

    def embed_texts(self, texts: Sequence[str]) -> Vectors: ...


def load_encoder(config: EncoderConfig, revision: str) -> Encoder:
    device = choose_device(config.device)
    if config.backend == "open_clip":
        return OpenClipEncoder(config, device)
    return TransformersEncoder(config.model, revision, device)


class TransformersEncoder:
    def __init__(self, model: str, revision: str, device: str) -> None:
        from transformers import AutoModel, AutoProcessor

        pinned = {} if Path(model).is_absolute() else {"revision": revision}
        with loading(model):
            self._model = AutoModel.from_pretrained(model, dtype=torch.float32, **pinned).to(device).eval()
            self._processor = AutoProcessor.from_pretrained(model, **pinned)
        if not hasattr(self._model, "get_text_features"):
            raise InputError(f"{model!r} is not an image-text encoder such as CLIP or SigLIP.")
        self._device = device

    @torch.inference_mode()
    def embed_images(self, images: Sequence[Image.Image]) -> Vectors:
        inputs = self._processor(images=[_compact(image) for image in images], return_tensors="pt").to(self._device)
        return _unit(self._model.get_image_features(**inputs).pooler_output)

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        # SigLIP pools the last position, so it must be padded to the length that it was trained with.
        length = self._model.config.text_config.max_position_embeddings
        inputs = self._processor(
            text=list(texts), padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        return _unit(self._model.get_text_features(**inputs.to(self._device)).pooler_output)


class OpenClipEncoder:
    def __init__(self, config: EncoderConfig, device: str) -> None:
        import open_clip

        name = f"local-dir:{config.model}" if Path(config.model).is_absolute() else config.model
        if ":" not in name:
            _check_architecture(name, config.pretrained)
        with loading(config.model):
            model, _, self._transform = open_clip.create_model_and_transforms(
                name, pretrained=config.pretrained, device=device, require_pretrained=True
            )
            self._tokenizer = open_clip.get_tokenizer(name)
        self._model = model.eval()
        self._device = device

    @torch.inference_mode()
    def embed_images(self, images: Sequence[Image.Image]) -> Vectors:
        pixels = torch.stack([self._transform(_compact(image)) for image in images])
        return _unit(self._model.encode_image(pixels.to(self._device)))

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        return _unit(self._model.encode_text(self._tokenizer(list(texts)).to(self._device)))


def _check_architecture(name: str, pretrained: str | None) -> None:
    """open_clip would run with random weights, or with the wrong activation, and only warn."""
    import open_clip

    architecture = open_clip.get_model_config(name)
    if architecture is None:
        raise InputError(f"open_clip has no architecture {name!r}. Set encoder.model to one, or to a model folder.")
    if pretrained and Path(pretrained).is_absolute():
        return
    tags = open_clip.list_pretrained_tags_by_model(name)
    if pretrained not in tags:
        raise InputError(f"Set encoder.pretrained to a checkpoint file or to one of: {', '.join(tags)}.")
    if open_clip.get_pretrained_cfg(name, pretrained).get("quick_gelu") and not architecture.get("quick_gelu"):
        raise InputError(f"The weights {pretrained!r} need QuickGELU. Set encoder.model={name}-quickgelu.")


def _compact(image: Image.Image) -> Image.Image:
    limit = _MAX_ASPECT_RATIO * min(image.size)
    return image if max(image.size) <= limit else image.resize((min(image.width, limit), min(image.height, limit)))


def _unit(features: Any) -> Vectors:
    return np.asarray(torch.nn.functional.normalize(features.float(), dim=-1).cpu().numpy(), dtype=np.float32)
