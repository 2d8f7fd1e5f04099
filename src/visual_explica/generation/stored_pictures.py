"""Corrects the generated pictures that a workspace of format 1 may hold."""

from visual_explica.generation.images_api import is_picture
from visual_explica.generation.request_fields import OPENAIS_MODELS, SEED_LIMIT
from visual_explica.pictures.store import ImageStore


def correct_generated_pictures(store: ImageStore) -> None:
    """Gives each picture the seed that was sent for it, and forgets those that are no pictures.

    If a server had refused seeds, none was sent. Nothing that is stored tells that, so such a seed stays.
    """
    for picture in store.generated():
        if picture.seed is None or picture.is_made_here:
            continue
        seed: int | None = picture.seed
        if picture.model_revision is None:  # Only a local model has a revision.
            seed = None if OPENAIS_MODELS.search(picture.model or "") else picture.seed % SEED_LIMIT
        if picture.image_id in store and not is_picture(store.read(picture.image_id)):
            store.forget(picture.image_id)
        else:
            store.describe(picture.model_copy(update={"seed": seed, "is_made_here": True}))
