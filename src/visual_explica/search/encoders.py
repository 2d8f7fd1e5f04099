"""Image-text encoders from transformers and from open_clip, behind one interface."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from visual_explica.core.errors import InputError
from visual_explica.core.models import loading
from visual_explica.core.settings import EncoderConfig
from visual_explica.pictures.records import Vectors
from visual_explica.search.preprocessing import Pixels, Preprocessing


class Encoder(torch.nn.Module, ABC):
    """As a module it is the image tower. The `embed` methods return unit vectors, one row per input."""

    model: Any
    preprocessing: Preprocessing
    # In such a text tower no token sees a later one, so a batch can end with its longest text.
    is_causal: bool

    @abstractmethod
    def forward(self, pixels: torch.Tensor) -> torch.Tensor: ...

    @abstractmethod
    def library_pixels(self, image: Image.Image) -> Pixels:
        """The input as the model's own library makes it, against which `preprocessing` is checked."""

    @abstractmethod
    def _text_features(self, texts: list[str]) -> torch.Tensor: ...

    @torch.inference_mode()
    def embed_pixels(self, pixels: Sequence[Pixels], *, half: bool = False) -> Vectors:
        with torch.autocast(self.device.type, torch.float16, enabled=half):
            return _unit(self(torch.from_numpy(np.stack(pixels)).to(self.device)))

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str], *, may_round: bool = False) -> Vectors:
        """With `may_round`, texts of a fixed length are embedded in bfloat16 where the processor has that."""
        in_bfloat16 = may_round and not self.is_causal and self.device.type == "cpu" and _has_bfloat16()
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bfloat16):
            return _unit(self._text_features(list(texts)))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def load_encoder(config: EncoderConfig, revision: str, device: str) -> Encoder:
    encoder = OpenClipEncoder(config) if config.backend == "open_clip" else TransformersEncoder(config.model, revision)
    return encoder.to(device).eval()


class TransformersEncoder(Encoder):
    def __init__(self, model: str, revision: str) -> None:
        from transformers import AutoModel, AutoProcessor

        super().__init__()
        pinned = {} if Path(model).is_absolute() else {"revision": revision}
        with loading(model):
            self.model = AutoModel.from_pretrained(model, dtype=torch.float32, **pinned)
            self._processor = AutoProcessor.from_pretrained(model, **pinned)
        images = getattr(self._processor, "image_processor", None)
        if not hasattr(self.model, "get_text_features") or not getattr(images, "size", None):
            raise InputError(f"{model!r} is not a fixed-size image-text encoder such as CLIP or SigLIP.")
        self.preprocessing = self._describe(images)
        self.is_causal = self.model.config.model_type == "clip"

    @staticmethod
    def _describe(images: Any) -> Preprocessing:
        shortest = images.size.get("shortest_edge")
        size = images.crop_size if shortest else images.size
        kept = size["height"] / shortest if shortest else None
        statistics = tuple(images.image_mean), tuple(images.image_std)
        return Preprocessing(size["width"], size["height"], kept, int(images.resample), *statistics)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.model.get_image_features(pixel_values=pixels).pooler_output
        return features

    def library_pixels(self, image: Image.Image) -> Pixels:
        return np.asarray(self._processor(images=[image], return_tensors="pt")["pixel_values"][0], np.float32)

    def _text_features(self, texts: list[str]) -> torch.Tensor:
        # SigLIP pools the last position, so it must be padded to the length that it was trained with.
        length = self.model.config.text_config.max_position_embeddings
        padding = "longest" if self.is_causal else "max_length"
        inputs = self._processor(text=texts, padding=padding, max_length=length, truncation=True, return_tensors="pt")
        features: torch.Tensor = self.model.get_text_features(**inputs.to(self.device)).pooler_output
        return features


class OpenClipEncoder(Encoder):
    def __init__(self, config: EncoderConfig) -> None:
        import open_clip

        super().__init__()
        name = f"local-dir:{config.model}" if Path(config.model).is_absolute() else config.model
        if ":" not in name:
            _check_architecture(name, config.pretrained)
        with loading(config.model):
            self.model, _, self._transform = open_clip.create_model_and_transforms(
                name, pretrained=config.pretrained, require_pretrained=True
            )
            self._tokenizer = open_clip.get_tokenizer(name)
        settings = open_clip.get_model_preprocess_cfg(self.model)
        height, width = np.broadcast_to(settings["size"], 2).tolist()
        resample = Image.Resampling.BILINEAR if settings["interpolation"] == "bilinear" else Image.Resampling.BICUBIC
        kept = None if settings["resize_mode"] == "squash" else 1.0
        self.preprocessing = Preprocessing(
            width, height, kept, resample, tuple(settings["mean"]), tuple(settings["std"])
        )
        self.is_causal = (
            type(self.model) is open_clip.CLIP
            and self.model.attn_mask is not None
            and self.model.text_pool_type == "argmax"
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.model.encode_image(pixels)
        return features

    def library_pixels(self, image: Image.Image) -> Pixels:
        return np.asarray(self._transform(image), np.float32)

    def _text_features(self, texts: list[str]) -> torch.Tensor:
        tokens = self._tokenizer(texts).to(self.device)
        features: torch.Tensor = self._shortened(tokens) if self.is_causal else self.model.encode_text(tokens)
        return features

    def _shortened(self, tokens: torch.Tensor) -> Any:
        """Embeds the tokens up to the last end of a text, which is the highest token. open_clip takes all 77."""
        length = int(tokens.argmax(dim=1).max()) + 1
        # The copy shares the weights, and leaves the model as it is for other threads.
        model = copy.copy(self.model)
        model.__dict__["positional_embedding"] = self.model.positional_embedding[:length]
        model.__dict__["attn_mask"] = self.model.attn_mask[:length, :length]
        return model.encode_text(tokens[:, :length])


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


def _has_bfloat16() -> bool:
    processor = torch.cpu.get_capabilities()
    return bool(processor.get("avx512_bf16") or processor.get("amx_bf16"))


def _unit(features: torch.Tensor) -> Vectors:
    return np.asarray(torch.nn.functional.normalize(features.float(), dim=-1).cpu().numpy(), dtype=np.float32)
