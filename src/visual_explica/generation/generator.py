"""Generates each subject's candidates once, and stores every picture as soon as it is finished."""

import io
import logging
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from visual_explica.core.cache import Cache
from visual_explica.core.cache_keys import Key, permanent_key
from visual_explica.core.files import digest, sha256
from visual_explica.core.kept_models import kept_model
from visual_explica.core.models import choose_device, content_revision, hub_revision, model_name, public_name
from visual_explica.core.reasons import DRY_RUN, Reason
from visual_explica.core.settings import GenerationConfig
from visual_explica.generation.errors import CannotEditError
from visual_explica.generation.images_api import Delivery, ImagesApi
from visual_explica.generation.request_fields import SEED_LIMIT
from visual_explica.pictures.decoder import decode
from visual_explica.pictures.records import GENERATED_LICENSE, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.services.failures import PostponedError, RefusedError
from visual_explica.services.policy import TRIED_AGAIN
from visual_explica.workspace.store import Notes

if TYPE_CHECKING:
    from visual_explica.generation.diffusion import Diffusion

log = logging.getLogger(__name__)


_REFUSED = "refused"
_NOT_EDITED = "not edited"
_UNSEEDED = "unseeded "
# No PNG of a picture is larger than this for each pixel, with room for its record.
_BYTES_PER_PIXEL = 4
_SPARE_BYTES = 500_000
_COUNT = permanent_key("pictures generated")


class Generator:
    """Makes pictures here with diffusers, or through a server's images API. In a `dry_run` it only counts them.

    Attributes:
        problem: Why the last call gave no pictures, unless that is because this machine has no GPU.
        unmade: The number of pictures that a dry run would have made.
    """

    def __init__(
        self,
        config: GenerationConfig,
        store: ImageStore,
        notes: Notes,
        cache: Cache,
        *,
        download: Callable[[str], bytes | Reason] = lambda _: Reason.UNREACHABLE,
        dry_run: bool = False,
    ) -> None:
        self.problem: str | None = None
        self.unmade = 0
        self._config = config
        self._store = store
        self._notes = notes
        self._cache = cache
        self._api = ImagesApi(config, download) if config.url else None
        self._dry_run = dry_run
        if config.url and config.model == GenerationConfig().model:
            log.warning(
                "The card will credit %s. If the server runs another model, set generation.model.", config.model
            )

    def generate(self, subject: str, prompt: str, parent_id: str | None = None) -> list[str] | None:
        """Returns the candidates' image ids, or None if some remain to be made and cannot be for now.

        With a `parent_id`, they are edits of that picture. Raises `RefusedError` or `CannotEditError`.
        """
        if parent_id and self._store.picture(parent_id).origin != "generated":
            raise CannotEditError  # A photo may be of real people.
        not_edited = self._key(prompt, _NOT_EDITED, parent_id)
        if self._notes.load(not_edited):
            raise CannotEditError
        # Different subjects may share a prompt, so the seed comes from the subject.
        seeds = [int(digest(self._config.seed, subject, number)[:8], 16) for number in range(self._config.candidates)]
        self.problem = None
        try:
            self._make(prompt, seeds, parent_id)
        except PostponedError as error:
            self.problem = str(error)
        except CannotEditError:
            if self._api and self._notes.load(self._has_edited_key):
                self.problem = f"The generator has made edits before, and refuses them now. {TRIED_AGAIN}"
            else:
                self._notes.save(not_edited, _NOT_EDITED)
                log.warning("The generator cannot edit, so the picture for %r shares only its scene.", subject)
                raise
        except RefusedError as refusal:
            self._notes.save(self._key(prompt, _REFUSED, parent_id), f"{_REFUSED}: {refusal}")

        made = [self._reuse(prompt, seed, parent_id) for seed in seeds]
        image_ids = list(dict.fromkeys(filter(None, made)))
        refusal_note = self._refusal(prompt, parent_id)
        if not refusal_note:
            return image_ids if all(made) else None
        if not image_ids:
            raise RefusedError(refusal_note)
        return image_ids

    def _make(self, prompt: str, all_seeds: Sequence[int], parent_id: str | None) -> None:
        """Makes the pictures of those seeds that have none yet."""
        seeds = [seed for seed in all_seeds if not self._reuse(prompt, seed, parent_id)]
        if not seeds or self._refusal(prompt, parent_id):
            return
        if self._dry_run:
            self.unmade += len(seeds)
            raise PostponedError(DRY_RUN)
        most = self._config.max_pictures
        unpaid = [seed for seed in seeds if not self._notes.load(self._address_key(prompt, seed, parent_id))]
        if most is not None and unpaid and self.made_so_far + len(unpaid) > most:
            raise PostponedError(
                f"{self.made_so_far:,} pictures have been generated. For more, raise generation.max_pictures."
            )
        if self._api:
            for seed in seeds:
                others = {self._reuse(prompt, other, parent_id) for other in all_seeds}
                try:
                    self._make_on_server(self._api, prompt, seed, parent_id, others - {parent_id})
                except PostponedError as error:  # The other seeds may fare better.
                    self.problem = str(error)
        elif self._device != "cpu" or self._config.allow_cpu:
            parent = decode(self._store.read(parent_id)) if parent_id else None
            for seed, image in self._diffusion.sample(prompt, seeds, parent):
                self._count_one()
                self._keep(_as_png(image), prompt, seed, parent_id, used_seed=seed)

    def _make_on_server(
        self, api: ImagesApi, prompt: str, seed: int, parent_id: str | None, others: Collection[str | None]
    ) -> None:
        """`others` are the ids of the candidates so far.

        A picture's address is noted before it is fetched, so that a failed download is not paid for again.
        """
        address_key = self._address_key(prompt, seed, parent_id)
        noted = self._notes.load(address_key)
        if noted:
            delivery = Delivery(
                noted.removeprefix(_UNSEEDED), None if noted.startswith(_UNSEEDED) else seed % SEED_LIMIT
            )
        else:
            parent = _as_png(decode(self._store.read(parent_id))) if parent_id else None
            with self._store.room_for(self._config.size**2 * _BYTES_PER_PIXEL + _SPARE_BYTES):
                delivery = api.request(prompt, seed, parent)
            self._count_one()
        if isinstance(delivery.picture, str):
            self._notes.save(address_key, (_UNSEEDED if delivery.seed is None else "") + delivery.picture)
        data = api.fetch(delivery.picture) if isinstance(delivery.picture, str) else delivery.picture

        is_repeat = data is not None and sha256(data) in others
        is_black = data is not None and not decode(data).getbbox()
        if data is not None and not is_repeat and not is_black:
            self._keep(data, prompt, seed, parent_id, used_seed=delivery.seed)
        if self._notes.load(address_key):
            self._notes.save(address_key, "")  # An address may be signed.
        if data is None:
            raise PostponedError("A generated picture is gone from its address, and has to be made again.", TRIED_AGAIN)
        if is_black:
            api.fail_as_black()
        if is_repeat:
            raise api.service.stop(
                "The generator gives the same picture for different seeds. Name its kind in generation.server, "
                "or else set generation.candidates=1."
            )
        if parent_id:
            self._notes.save(self._has_edited_key, "true")

    @property
    def made_so_far(self) -> int:
        """The number of pictures that this workspace has generated, over all runs."""
        return int(self._notes.load(_COUNT) or 0)

    def _count_one(self) -> None:
        self._notes.save(_COUNT, str(self.made_so_far + 1))

    def _refusal(self, prompt: str, parent_id: str | None) -> str | None:
        """Returns the note that the server has refused this prompt, with its words."""
        return self._notes.load(self._key(prompt, _REFUSED, parent_id)) if self._api else None

    def _reuse(self, prompt: str, seed: int, parent_id: str | None) -> str | None:
        image_id = self._notes.load(self._key(prompt, seed, parent_id))
        return image_id if image_id and image_id in self._store else None

    def _keep(self, data: bytes, prompt: str, seed: int, parent_id: str | None, *, used_seed: int | None) -> None:
        """Stores a picture under our `seed`. Its record has `used_seed`, which is what the generator was given."""
        picture = Picture(
            image_id=sha256(data),
            origin="generated",
            license=GENERATED_LICENSE,
            model=model_name(self._config.model),
            model_revision=None if self._api else self._revision,
            prompt=prompt,
            seed=used_seed,
            parent_id=parent_id,
            is_made_here=True,
        )
        if picture.image_id != parent_id:  # A server may give the parent back, whose own record must stay.
            self._store.add(picture, data)
        self._notes.save(self._key(prompt, seed, parent_id), picture.image_id)
        if not self._api:
            self._notes.save(permanent_key("revision", self._config.model), self._revision)

    def _key(self, prompt: str, seed: int | str, parent_id: str | None) -> Key:
        settings = self._config.model_dump(include={"variant", "size", "steps", "guidance", "negative_prompt"})
        model = ["served", self._config.model] if self._api else self._local_revision or self._config.model
        return permanent_key("generated", model, settings, prompt, seed, *filter(None, [parent_id]))

    def _address_key(self, prompt: str, seed: int, parent_id: str | None) -> Key:
        return permanent_key("generated at", self._key(prompt, seed, parent_id).digest)

    @property
    def _has_edited_key(self) -> Key:
        return permanent_key("has edited", self._config.url, self._config.model)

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
        noted = self._notes.load(permanent_key("revision", model))
        return self._local_revision or noted or hub_revision(model, "model_index.json")

    @cached_property
    def _diffusion(self) -> "Diffusion":
        from visual_explica.generation.diffusion import Diffusion, load_pipeline

        def load() -> Diffusion:
            log.info("Loading the generator %s", public_name(self._config.model))
            pipeline = load_pipeline(self._config, None if self._local_revision else self._revision, self._device)
            return Diffusion(pipeline, self._config)

        return kept_model(("generator", self._config.model_dump_json(), self._revision), load)


def _as_png(image: Image.Image) -> bytes:
    png = io.BytesIO()
    image.save(png, "PNG")
    return png.getvalue()
