"""Generates each subject's candidates once, and stores every picture as soon as it is finished."""

import io
import logging
from functools import cached_property
from typing import TYPE_CHECKING

from visual_explica.core.cache import Cache, Notes
from visual_explica.core.cache_keys import Key, permanent_key
from visual_explica.core.files import digest, sha256
from visual_explica.core.models import choose_device, content_revision, hub_revision, public_name
from visual_explica.core.settings import GenerationConfig
from visual_explica.pictures.records import GENERATED_LICENSE, Picture
from visual_explica.pictures.store import ImageStore

if TYPE_CHECKING:
    from visual_explica.generation.diffusion import Diffusion

log = logging.getLogger(__name__)


class Generator:
    def __init__(self, config: GenerationConfig, store: ImageStore, notes: Notes, cache: Cache) -> None:
        self._config = config
        self._store = store
        self._notes = notes
        self._cache = cache

    def generate(self, subject: str, prompt: str) -> list[str] | None:
        """Their image ids, or None if some remain to be made and this machine may not or cannot make them."""
        # Different subjects may share a prompt, so the seed comes from the subject.
        seeds = [int(digest(self._config.seed, subject, number)[:8], 16) for number in range(self._config.candidates)]
        made = {seed: self._reuse(prompt, seed) for seed in seeds}
        if missing := [seed for seed in seeds if made[seed] is None]:
            if self._device == "cpu" and not self._config.allow_cpu:
                return None
            for seed, image in self._diffusion.sample(prompt, missing):
                png = io.BytesIO()
                image.save(png, "PNG")
                made[seed] = self._keep(png.getvalue(), prompt, seed)
        image_ids = [image_id for image_id in made.values() if image_id]
        return list(dict.fromkeys(image_ids)) if len(image_ids) == len(made) else None

    def _reuse(self, prompt: str, seed: int) -> str | None:
        image_id = self._notes.load(self._key(prompt, seed))
        return image_id if image_id and image_id in self._store else None

    def _keep(self, data: bytes, prompt: str, seed: int) -> str:
        picture = Picture(
            image_id=sha256(data),
            origin="generated",
            license=GENERATED_LICENSE,
            model=public_name(self._config.model),
            model_revision=self._revision,
            prompt=prompt,
            seed=seed,
        )
        self._store.add(picture, data)
        self._notes.save(self._key(prompt, seed), picture.image_id)
        self._notes.save(permanent_key("revision", self._config.model), self._revision)
        return picture.image_id

    def _key(self, prompt: str, seed: int) -> Key:
        settings = self._config.model_dump(include={"variant", "size", "steps", "guidance", "negative_prompt"})
        return permanent_key("generated", self._local_revision or self._config.model, settings, prompt, seed)

    @cached_property
    def _local_revision(self) -> str | None:
        return content_revision(self._config.model, self._cache)

    @cached_property
    def _device(self) -> str:
        return choose_device(self._config.device)

    @cached_property
    def _revision(self) -> str:
        """A named model stays at the commit with which this workspace first generated."""
        model = self._config.model
        return self._local_revision or self._noted_revision() or hub_revision(model, "model_index.json")

    def _noted_revision(self) -> str:
        noted = self._notes.load(permanent_key("revision", self._config.model)) or ""
        return noted.strip('"')  # Format 1 stored it as JSON.

    @cached_property
    def _diffusion(self) -> "Diffusion":
        from visual_explica.generation.diffusion import Diffusion, load_pipeline

        log.info("Loading the generator %s", public_name(self._config.model))
        pipeline = load_pipeline(self._config, None if self._local_revision else self._revision, self._device)
        return Diffusion(pipeline, self._config)
