"""The configured encoder, loaded only when the cache cannot answer."""

import logging
import re
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from visual_explica.core.cache import Cache
from visual_explica.core.files import digest
from visual_explica.core.models import choose_device, content_revision, hub_revision, public_name
from visual_explica.core.progress import track
from visual_explica.core.settings import EncoderConfig
from visual_explica.pictures.decoder import decode
from visual_explica.pictures.records import Vectors
from visual_explica.search.int8 import int8_tower
from visual_explica.search.shards import ModelIdentity, ShardFolder
from visual_explica.search.towers import Tower, float16_tower, float32_tower

if TYPE_CHECKING:
    from visual_explica.search.encoders import Encoder

log = logging.getLogger(__name__)


class Embedder:
    """Each model has a shard folder of its own, and stays at the revision with which that folder was started."""

    def __init__(self, config: EncoderConfig, index_root: Path, cache: Cache) -> None:
        self.config = config
        self._cache = cache
        self._lock = threading.Lock()
        self._local_revision = content_revision(config.pretrained or config.model, cache)
        self.name = public_name(config.model)
        key = digest(config.backend, self.name, self._local_revision or config.pretrained)
        self.folder = ShardFolder(index_root / f"{re.sub(r'[^A-Za-z0-9.]+', '-', self.name)}-{key[:8]}")

    @cached_property
    def identity(self) -> ModelIdentity:
        recorded = self.folder.read_identity()
        return recorded or ModelIdentity(
            backend=self.config.backend, model=self.name, revision=self._current_revision()
        )

    def embed_images(self, images: Sequence[Image.Image]) -> Vectors:
        return self.tower.embed([self.tower.prepare(image) for image in images])

    def embed_picture(self, image_id: str, read: Callable[[str], bytes]) -> Vectors:
        """For a picture that no shard holds. `read` gives its bytes."""
        key = ("image embedding", self.identity.model_dump(), image_id)
        if (stored := self._cache.get(key)) is None:
            stored = self.embed_images([decode(read(image_id))])[0].tobytes()
            self._cache.put(key, stored)
        return np.frombuffer(stored, np.float32)

    @property
    def tower(self) -> Tower:
        with self._lock:
            return self._tower

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        keys = {text: ("text embedding", self.identity.model_dump(), text) for text in texts}
        found = {text: stored for text, key in keys.items() if (stored := self._cache.get(key)) is not None}
        missing, size = [text for text in keys if text not in found], self.config.batch_size
        for start in track(range(0, len(missing), size), "Embedding text (batches)"):
            batch = missing[start : start + size]
            for text, vector in zip(batch, self._encoder.embed_texts(batch), strict=True):
                found[text] = vector.tobytes()
                self._cache.put(keys[text], found[text])
        return np.stack([np.frombuffer(found[text], np.float32) for text in texts])

    @cached_property
    def _encoder(self) -> "Encoder":
        from visual_explica.search.encoders import load_encoder

        log.info("Loading the encoder %s", self.name)
        return load_encoder(self.config, self.identity.revision, self.device)

    @cached_property
    def device(self) -> str:
        return choose_device(self.config.device)

    @cached_property
    def _tower(self) -> Tower:
        if self.config.precision == "float32":
            return float32_tower(self._encoder)
        fast = (
            int8_tower(self.identity, lambda: self._encoder) if self.device == "cpu" else float16_tower(self._encoder)
        )
        return fast or float32_tower(self._encoder)

    def _current_revision(self) -> str:
        if self._local_revision:
            return self._local_revision
        if self.config.backend == "open_clip":
            return self.config.pretrained or "main"
        return hub_revision(self.config.model, "config.json")
