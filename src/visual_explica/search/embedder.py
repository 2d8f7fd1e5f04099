"""The configured encoder, loaded only when the cache cannot answer."""

import logging
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Computation
from visual_explica.core.files import digest
from visual_explica.core.kept_models import kept_model
from visual_explica.core.models import choose_device, content_revision, hub_revision, public_name
from visual_explica.core.progress import track
from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CLIP, CLIP_WEIGHTS, SIGLIP, EncoderConfig
from visual_explica.core.threads import in_parallel
from visual_explica.pictures.decoder import UnusableImageError, decode
from visual_explica.pictures.records import Vectors
from visual_explica.search.int8 import int8_tower
from visual_explica.search.preprocessing import Pixels
from visual_explica.search.shards import ModelIdentity, Pass, ShardFolder
from visual_explica.search.towers import DECODED_SIDE, Tower, float16_tower, float32_tower

if TYPE_CHECKING:
    from visual_explica.search.encoders import Encoder

log = logging.getLogger(__name__)

# The model's identity stands in for its name and weights, which may be paths of this machine.
_NO_EFFECT_ON_VECTORS = ("model", "pretrained", "device", "first_pass", "finalists", "batch_size")
# On a CPU a larger batch is no faster, and takes more memory.
_TEXTS_ON_A_CPU = 16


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

    def embed_pictures(self, image_ids: Iterable[str], read: Callable[[str], bytes]) -> dict[str, Vectors]:
        """Returns the vectors of pictures that no exact shard holds, by image id.

        `read` gives a picture's bytes. Pictures that cannot be read or decoded are left out.
        """
        vectors = {image_id: self.cached_vector(image_id) for image_id in image_ids}
        files = {}
        for image_id, vector in vectors.items():
            if vector is None:
                with suppress(UnusableImageError):
                    files[image_id] = read(image_id)
        outcomes = vectors | self.embed_files(files)
        return {image_id: vector for image_id, vector in outcomes.items() if isinstance(vector, np.ndarray)}

    def cached_vector(self, image_id: str) -> Vectors | None:
        """Returns the vector that `embed_files` has stored for the picture, if any."""
        stored = self._cache.get(self._picture_vectors.key(image_id))
        return np.frombuffer(stored, np.float16).astype(np.float32) if stored else None

    def embed_files(self, files: Mapping[str, bytes]) -> dict[str, Vectors | Reason]:
        """Embeds pictures just as an exact shard would hold them, and caches the vectors.

        Returns each picture's vector, or the reason that it cannot be decoded, by image id.
        """
        if not files:
            return {}
        tower = self.tower
        prepared = dict(zip(files, in_parallel(partial(_prepare, tower), files.values()), strict=True))
        outcomes: dict[str, Vectors | Reason] = {}
        usable = {}
        for image_id, pixels in prepared.items():
            if isinstance(pixels, Reason):
                outcomes[image_id] = pixels
            else:
                usable[image_id] = pixels
        if usable:
            vectors = tower.embed(list(usable.values())).astype(np.float16)
            keys = map(self._picture_vectors.key, usable)
            self._cache.put_many(zip(keys, map(bytes, vectors), strict=True))
            outcomes |= zip(usable, vectors.astype(np.float32), strict=True)
        return outcomes

    @cached_property
    def _picture_vectors(self) -> Computation:
        return Computation(
            "picture vector",
            version=1,
            settings=self.config,
            ignoring=_NO_EFFECT_ON_VECTORS,
            model=self.identity.model_dump(),
        )

    @cached_property
    def text_vectors(self) -> Computation:
        """Gives the keys under which texts' vectors are cached."""
        return Computation(
            "text vector",
            version=1,
            settings=self.config,
            ignoring=_NO_EFFECT_ON_VECTORS,
            model=self.identity.model_dump(),
        )

    def for_model(self, model: str) -> "Embedder":
        """Returns the embedder for a model of transformers, on the same device."""
        return self._changed(backend="transformers", model=model, pretrained=None)

    @cached_property
    def in_float32(self) -> "Embedder":
        """The same model as its own library runs it, which gives the same scores on any processor."""
        return self._changed(precision="float32")

    @cached_property
    def _clip(self) -> "Embedder":
        return self._changed(backend="open_clip", model=CLIP, pretrained=CLIP_WEIGHTS, precision="auto")

    def for_pass(self, first_pass: Pass) -> "Embedder":
        """Returns the embedder whose vectors can be compared with the shards of that pass."""
        return self._clip if first_pass is Pass.CLIP else self

    def _changed(self, **settings: object) -> "Embedder":
        config = self.config.model_copy(update=settings)
        return self if config == self.config else Embedder(config, self.folder.root.parent, self._cache)

    def pass_for(self, *, is_url_table: bool) -> Pass:
        """Returns the pass with which new pictures are indexed here.

        A GPU embeds faster than pictures can be fetched, so there a first pass would only add downloads.
        """
        if self.config.first_pass == "auto":
            pays = is_url_table and self.config.model == SIGLIP and self.device == "cpu"
            return Pass.CLIP if pays else Pass.EXACT
        return Pass(self.config.first_pass)

    @property
    def tower(self) -> Tower:
        with self._lock:
            return self._tower

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        keys = {text: self.text_vectors.key(text) for text in texts}
        found = {text: stored for text, key in keys.items() if (stored := self._cache.get(key)) is not None}
        # Texts of like length go together, since a batch may end with its longest.
        missing = sorted((text for text in keys if text not in found), key=len)
        if missing:
            size = min(self.config.batch_size, _TEXTS_ON_A_CPU) if self.device == "cpu" else self.config.batch_size
            for start in track(range(0, len(missing), size), "Embedding text (batches)"):
                batch = missing[start : start + size]
                vectors = self._encoder.embed_texts(batch, may_round=self.config.precision == "auto")
                found |= zip(batch, map(bytes, vectors), strict=True)
                self._cache.put_many((keys[text], found[text]) for text in batch)
        return np.stack([np.frombuffer(found[text], np.float32) for text in texts])

    @cached_property
    def _encoder(self) -> "Encoder":
        from visual_explica.search.encoders import load_encoder

        def load() -> "Encoder":
            log.info("Loading the encoder %s", self.name)
            return load_encoder(self.config, self.identity.revision, self.device)

        return kept_model(("encoder", self._model_key), load)

    def unload_text_tower(self) -> None:
        """Frees half a gigabyte, unless this process keeps its models. The next new text loads the tower again."""
        self.__dict__.pop("_encoder", None)

    @property
    def _model_key(self) -> tuple[str, str]:
        return self.config.model_dump_json(), self.identity.revision

    def warm_up(self) -> None:
        """Loads the encoder, and runs it once, since its weights are read from disk only when they are first used."""
        kept_model(("warmed up", self._model_key), lambda: self._encoder.embed_texts(["a photo"]))

    @cached_property
    def device(self) -> str:
        return choose_device(self.config.device)

    @cached_property
    def _tower(self) -> Tower:
        return kept_model(("tower", self._model_key), self._load_tower)

    def _load_tower(self) -> Tower:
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


def _prepare(tower: Tower, data: bytes) -> Pixels | Reason:
    try:
        return tower.prepare(decode(data, DECODED_SIDE))
    except UnusableImageError as error:
        return error.reason
