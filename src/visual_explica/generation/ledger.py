"""Notes what has been generated, paid for and refused, so that nothing is asked for twice.

The keys and the texts are a stored format.
"""

from collections.abc import Callable
from typing import NamedTuple

from visual_explica.core.cache_keys import Key, permanent_key
from visual_explica.core.settings import GenerationConfig
from visual_explica.generation.images_api import Delivery
from visual_explica.generation.request_fields import SEED_LIMIT
from visual_explica.workspace.store import Notes

_REFUSED = "refused"
_NOT_EDITED = "not edited"
_UNSEEDED = "unseeded "
_COUNT = permanent_key("pictures generated")


class Order(NamedTuple):
    """What is to be generated: a prompt, and for an edit the picture to start from."""

    prompt: str
    parent_id: str | None


class Ledger:
    """The notes on one generator. `local_revision` gives the hash of a model that is a folder."""

    def __init__(self, notes: Notes, config: GenerationConfig, local_revision: Callable[[], str | None]) -> None:
        self._notes = notes
        self._config = config
        self._local_revision = local_revision
        self._has_edited_key = permanent_key("has edited", config.url, config.model)
        self._revision_key = permanent_key("revision", config.model)

    @property
    def count(self) -> int:
        """The number of pictures that the workspace has generated, with any generator."""
        return int(self._notes.load(_COUNT) or 0)

    def count_one(self) -> None:
        self._notes.save(_COUNT, str(self.count + 1))

    def picture(self, order: Order, seed: int) -> str | None:
        return self._notes.load(self._key(order, seed))

    def note_picture(self, order: Order, seed: int, image_id: str) -> None:
        self._notes.save(self._key(order, seed), image_id)

    def unfetched(self, order: Order, seed: int) -> Delivery | None:
        """Returns the address of a picture that has been paid for, and has yet to be fetched."""
        noted = self._notes.load(self._address_key(order, seed))
        if not noted:
            return None
        used_seed = None if noted.startswith(_UNSEEDED) else seed % SEED_LIMIT
        return Delivery(noted.removeprefix(_UNSEEDED), used_seed)

    def note_address(self, order: Order, seed: int, delivery: Delivery) -> None:
        """Notes where a picture is, unless the server has sent the picture itself."""
        if isinstance(delivery.picture, str):
            prefix = _UNSEEDED if delivery.seed is None else ""
            self._notes.save(self._address_key(order, seed), prefix + delivery.picture)

    def forget_address(self, order: Order, seed: int) -> None:
        """Blanks an address that has served its purpose, since it may be signed."""
        if self.unfetched(order, seed):
            self._notes.save(self._address_key(order, seed), "")

    def refusal(self, order: Order, seed: int) -> str | None:
        """Returns the words with which the server has refused this order, or this seed's picture, if it has."""
        if not self._config.url:
            return None
        return self._notes.load(self._key(order, _REFUSED)) or self._notes.load(self._key(order, f"{_REFUSED} {seed}"))

    def note_refusal(self, order: Order, words: str, *, only_of_seed: int | None = None) -> None:
        topic = _REFUSED if only_of_seed is None else f"{_REFUSED} {only_of_seed}"
        self._notes.save(self._key(order, topic), f"{_REFUSED}: {words}")

    def could_not_edit(self, order: Order) -> bool:
        return bool(self._notes.load(self._key(order, _NOT_EDITED)))

    def note_could_not_edit(self, order: Order) -> None:
        self._notes.save(self._key(order, _NOT_EDITED), _NOT_EDITED)

    def server_has_edited(self) -> bool:
        return bool(self._config.url and self._notes.load(self._has_edited_key))

    def note_server_has_edited(self) -> None:
        self._notes.save(self._has_edited_key, "true")

    def revision(self) -> str | None:
        """Returns the commit of the named model with which the workspace first generated."""
        return self._notes.load(self._revision_key)

    def note_revision(self, revision: str) -> None:
        self._notes.save(self._revision_key, revision)

    def _key(self, order: Order, seed_or_topic: int | str) -> Key:
        config = self._config
        settings = config.model_dump(include={"variant", "size", "steps", "guidance", "negative_prompt"})
        model = ["served", config.model] if config.url else self._local_revision() or config.model
        parent = [order.parent_id] if order.parent_id else []
        return permanent_key("generated", model, settings, order.prompt, seed_or_topic, *parent)

    def _address_key(self, order: Order, seed: int) -> Key:
        return permanent_key("generated at", self._key(order, seed).digest)
