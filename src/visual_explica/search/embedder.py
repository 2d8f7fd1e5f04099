"""The configured encoder, loaded only when the cache cannot answer."""

import logging
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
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
from visual_explica.pictures.decoder import UnusableImageError, decode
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

    def embed_pictures(self, image_ids: Iterable[str], read: Callable[[str], bytes]) -> dict[str, Vectors]:
        """For pictures that no shard holds. `read` gives their bytes. Those that cannot be decoded are left out."""
        keys = {image_id: ("image embedding", self.identity.model_dump(), image_id) for image_id in image_ids}
        found, missing = {image_id: self._cache.get(key) for image_id, key in keys.items()}, {}
        for image_id in (each for each in keys if found[each] is None):
            with suppress(UnusableImageError):
                missing[image_id] = self.tower.prepare(decode(read(image_id)))
        for image_id, vector in zip(missing, self.tower.embed(list(missing.values())) if missing else (), strict=True):
            found[image_id] = data = vector.tobytes()
            self._cache.put(keys[image_id], data)
        return {image_id: np.frombuffer(data, np.float32) for image_id, data in found.items() if data}

    def for_model(self, model: str) -> "Embedder":
        """For a model of transformers, on the same device. This one, if it is that."""
        config = self.config.model_copy(update={"backend": "transformers", "model": model, "pretrained": None})
        return self if config == self.config else Embedder(config, self.folder.root.parent, self._cache)

    @property
    def tower(self) -> Tower:
        with self._lock:
            return self._tower

    def first_pass_tower(self) -> Tower:
        """With merged tokens, which are for a CPU, if this model passes the check. Otherwise the exact one."""
        with self._lock:
            return self._merged_tower or self._tower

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

    @cached_property
    def _merged_tower(self) -> Tower | None:
        return int8_tower(self.identity, lambda: self._encoder, merged=True) if self.device == "cpu" else None

    def _current_revision(self) -> str:
        if self._local_revision:
            return self._local_revision
        if self.config.backend == "open_clip":
            return self.config.pretrained or "main"
        return hub_revision(self.config.model, "config.json")
