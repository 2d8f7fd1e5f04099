"""Generates each subject's candidates once, and stores every picture as soon as it is finished."""

import io
import logging
import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from visual_explica.core.cache import Cache
from visual_explica.core.errors import InputError
from visual_explica.core.files import digest, sha256
from visual_explica.core.kept_models import kept_model
from visual_explica.core.models import choose_device, content_revision, hub_revision, model_name, public_name
from visual_explica.core.reasons import DRY_RUN, Reason
from visual_explica.core.settings import GenerationConfig
from visual_explica.generation.errors import CannotEditError
from visual_explica.generation.images_api import Delivery, ImagesApi
from visual_explica.generation.ledger import Ledger, Order
from visual_explica.pictures.decoder import decode
from visual_explica.pictures.records import GENERATED_LICENSE, Picture
from visual_explica.pictures.store import ImageStore
from visual_explica.services.failures import PostponedError, RefusedError
from visual_explica.services.policy import TRIED_AGAIN
from visual_explica.workspace.store import Notes

if TYPE_CHECKING:
    from visual_explica.generation.diffusion import Diffusion

log = logging.getLogger(__name__)

# No PNG of a picture is larger than this for each pixel, with room for its record.
_BYTES_PER_PIXEL = 4
_SPARE_BYTES = 500_000
_ABOUT_THE_RESULT = re.compile(r"generated (image|picture)|\boutput\b", re.IGNORECASE)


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
        self._cache = cache
        self._ledger = Ledger(notes, config, lambda: self._local_revision)
        self._api = ImagesApi(config, download) if config.url else None
        self._dry_run = dry_run
        self._credit = model_name(config.model)
        if config.url and config.model == GenerationConfig().model:
            # Many servers run their own model, whatever a request names.
            self._credit = f"a server that was asked for {config.model}"
            log.warning("The card will credit %s. Set generation.model to the model that it runs.", self._credit)

    @property
    def made_so_far(self) -> int:
        """The number of pictures that this workspace has generated, over all runs."""
        return self._ledger.count

    def generate(self, subject: str, prompt: str, parent_id: str | None = None) -> list[str] | None:
        """Returns the candidates' image ids, or None if some remain to be made and cannot be for now.

        With a `parent_id`, they are edits of that picture. Raises `RefusedError` or `CannotEditError`.
        """
        order = Order(prompt, parent_id)
        # A photo may be of real people.
        is_of_photo = parent_id is not None and self._store.picture(parent_id).origin != "generated"
        if is_of_photo or self._ledger.could_not_edit(order):
            raise CannotEditError
        # Different subjects may share a prompt, so the seed comes from the subject.
        seeds = [int(digest(self._config.seed, subject, number)[:8], 16) for number in range(self._config.candidates)]

        self.problem = None
        try:
            self._make_missing(order, seeds)
        except PostponedError as error:
            self.problem = str(error)
        except CannotEditError:
            if not self._ledger.server_has_edited():
                self._ledger.note_could_not_edit(order)
                log.warning("The generator cannot edit, so the picture for %r shares only its scene.", subject)
                raise
            self.problem = f"The generator has made edits before, and refuses them now. {TRIED_AGAIN}"
        return self._candidates(order, seeds)

    def _candidates(self, order: Order, seeds: Sequence[int]) -> list[str] | None:
        """Returns the pictures once no more can come: when all are made, or when the server has refused the rest."""
        made = [self._stored_picture(order, seed) for seed in seeds]
        image_ids = list(dict.fromkeys(image_id for image_id in made if image_id))
        refusals = [self._ledger.refusal(order, seed) for seed in seeds]
        if not all(picture or refusal for picture, refusal in zip(made, refusals, strict=True)):
            return None
        if not image_ids:
            raise RefusedError(str(refusals[0]))
        return image_ids

    def _make_missing(self, order: Order, all_seeds: Sequence[int]) -> None:
        unmade = [seed for seed in all_seeds if not self._stored_picture(order, seed)]
        seeds = [seed for seed in unmade if not self._ledger.refusal(order, seed)]
        if not seeds:
            return
        if self._dry_run:
            self.unmade += len(seeds)
            raise PostponedError(DRY_RUN)
        self._require_budget(order, seeds)
        if self._api is None:
            self._make_here(order, seeds)
            return
        for seed in seeds:
            siblings = {self._stored_picture(order, other) for other in all_seeds} - {order.parent_id}
            try:
                self._make_on_server(self._api, order, seed, siblings)
            except PostponedError as error:  # The other seeds may fare better.
                self.problem = str(error)
            except RefusedError as refusal:
                # A filter that has let the prompt through, or that speaks of the result, has stopped only one picture.
                if not any(siblings) and not _ABOUT_THE_RESULT.search(str(refusal)):
                    self._ledger.note_refusal(order, str(refusal))
                    return
                self._ledger.note_refusal(order, str(refusal), only_of_seed=seed)

    def _require_budget(self, order: Order, seeds: Sequence[int]) -> None:
        unpaid = [seed for seed in seeds if not self._ledger.unfetched(order, seed)]
        most = self._config.max_pictures
        if most is not None and unpaid and self.made_so_far + len(unpaid) > most:
            raise PostponedError(
                f"{self.made_so_far:,} pictures have been generated. For more, raise generation.max_pictures."
            )

    def _make_here(self, order: Order, seeds: Sequence[int]) -> None:
        if self._device == "cpu" and not self._config.allow_cpu:
            return
        for seed, image in self._diffusion.sample(order.prompt, seeds, self._parent_of(order)):
            self._ledger.count_one()
            self._keep(_as_png(image), order, seed, used_seed=seed)
            self._ledger.note_revision(self._revision)

    def _make_on_server(self, api: ImagesApi, order: Order, seed: int, siblings: Collection[str | None]) -> None:
        """Makes one picture. `siblings` are the ids of the candidates so far."""
        delivery = self._ledger.unfetched(order, seed) or self._buy(api, order, seed)
        data = api.fetch(delivery.picture) if isinstance(delivery.picture, str) else delivery.picture
        try:
            if data is None:
                gone = "A generated picture is gone from its address, and has to be made again."
                raise PostponedError(gone, TRIED_AGAIN)
            _require_a_new_picture(api, data, siblings)
        except (PostponedError, RefusedError, InputError):
            self._ledger.forget_address(order, seed)
            raise
        self._keep(data, order, seed, used_seed=delivery.seed)
        self._ledger.forget_address(order, seed)
        if order.parent_id:
            self._ledger.note_server_has_edited()

    def _buy(self, api: ImagesApi, order: Order, seed: int) -> Delivery:
        """Asks the server for a picture. An address is noted at once, so that a failed download is not paid again."""
        parent = self._parent_of(order)
        with self._store.room_for(self._config.size**2 * _BYTES_PER_PIXEL + _SPARE_BYTES):
            delivery = api.request(order.prompt, seed, _as_png(parent) if parent else None)
        self._ledger.count_one()
        self._ledger.note_address(order, seed, delivery)
        return delivery

    def _parent_of(self, order: Order) -> Image.Image | None:
        return decode(self._store.read(order.parent_id)) if order.parent_id else None

    def _stored_picture(self, order: Order, seed: int) -> str | None:
        """Returns the id of the picture that was made for this seed, if the store has it."""
        image_id = self._ledger.picture(order, seed)
        return image_id if image_id and image_id in self._store else None

    def _keep(self, data: bytes, order: Order, seed: int, *, used_seed: int | None) -> None:
        """Stores a picture under our `seed`. Its record has `used_seed`, which is what the generator was given."""
        picture = Picture(
            image_id=sha256(data),
            origin="generated",
            license=GENERATED_LICENSE,
            model=self._credit,
            model_revision=None if self._api else self._revision,
            prompt=order.prompt,
            seed=used_seed,
            parent_id=order.parent_id,
            is_made_here=True,
        )
        if picture.image_id != order.parent_id:  # A server may give the parent back, whose own record must stay.
            self._store.add(picture, data)
        self._ledger.note_picture(order, seed, picture.image_id)

    @cached_property
    def _local_revision(self) -> str | None:
        return content_revision(self._config.model, self._cache)

    @cached_property
    def _device(self) -> str:
        return choose_device(self._config.device)

    @cached_property
    def _revision(self) -> str:
        """A named model stays at the commit with which this workspace first generated."""
        return self._local_revision or self._ledger.revision() or hub_revision(self._config.model, "model_index.json")

    @cached_property
    def _diffusion(self) -> "Diffusion":
        from visual_explica.generation.diffusion import Diffusion, load_pipeline

        def load() -> Diffusion:
            log.info("Loading the generator %s", public_name(self._config.model))
            pipeline = load_pipeline(self._config, None if self._local_revision else self._revision, self._device)
            return Diffusion(pipeline, self._config)

        return kept_model(("generator", self._config.model_dump_json(), self._revision), load)


def _require_a_new_picture(api: ImagesApi, data: bytes, siblings: Collection[str | None]) -> None:
    """Raises an error if the server has sent a black picture, or one that it had sent for another seed."""
    if not decode(data).getbbox():
        api.fail_as_black()
    if sha256(data) in siblings:
        raise api.service.stop(
            "The generator gives the same picture for different seeds. Name its kind in generation.server, "
            "or else set generation.candidates=1."
        )


def _as_png(image: Image.Image) -> bytes:
    png = io.BytesIO()
    image.save(png, "PNG")
    return png.getvalue()
