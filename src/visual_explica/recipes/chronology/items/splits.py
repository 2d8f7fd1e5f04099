"""Parts pictures and events into a test and a train split."""

from collections.abc import Iterable, Mapping

from visual_explica.core.files import digest
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.settings import ItemsConfig
from visual_explica.release.tables import TEST, TRAIN


def split_of(name: object, config: ItemsConfig) -> str:
    """Returns the split that a hash of the name gives, so that about `train_share` of all names go to train."""
    fraction = int(digest("split", config.seed, name)[:8], 16) / 16**8
    return TRAIN if fraction < config.train_share else TEST


def split_pictures(
    pictures: Iterable[CollectionPicture], released: Mapping[str, str], config: ItemsConfig
) -> dict[str, str]:
    """Returns each picture's split, by image id.

    Views of one object stay together, and in the split in which any was `released`. If those differ, test wins.
    """
    objects_by_image = {picture.image_id: picture.objects for picture in pictures}
    splits: dict[str, str] = {}
    for group in _connected_groups(objects_by_image):
        released_splits = {released[name] for name in group if name in released}
        if TEST in released_splits:
            split = TEST
        elif released_splits:
            split = TRAIN
        else:
            split = split_of(min(group), config)
        splits |= {name: split for name in group if name in objects_by_image}
    return splits


def _connected_groups(objects_by_image: Mapping[str, Iterable[str]]) -> list[set[str]]:
    """Returns the sets of image ids and object names that are tied together, directly or through others."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(objects_by_image)
    for image_id, objects in objects_by_image.items():
        for name in objects:
            groups.add(name)
            groups.merge(image_id, name)
    return list(groups.subsets())
