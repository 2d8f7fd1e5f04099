"""Parts pictures and events into a test and a train split."""

from collections.abc import Iterable, Mapping

from visual_explica.core.files import digest
from visual_explica.recipes.chronology.collection import CollectionPicture
from visual_explica.recipes.chronology.settings import ItemsConfig
from visual_explica.release.tables import TEST, TRAIN


def split_of(name: object, config: ItemsConfig) -> str:
    return TRAIN if int(digest("split", config.seed, name)[:8], 16) < config.train_share * 16**8 else TEST


def split_pictures(
    entries: Iterable[CollectionPicture], released: Mapping[str, str], config: ItemsConfig
) -> dict[str, str]:
    """Views of one object stay together, and in the split in which any was `released`. If those differ, test wins."""
    from scipy.cluster.hierarchy import DisjointSet

    objects = {entry.image_id: entry.objects for entry in entries}
    tied = DisjointSet([*objects, *(name for names in objects.values() for name in names)])
    for image_id, names in objects.items():
        for name in names:
            tied.merge(image_id, name)
    splits: dict[str, str] = {}
    for group in tied.subsets():
        before = {released[each] for each in group if each in released}
        split = TEST if TEST in before else TRAIN if before else split_of(min(group), config)
        splits |= {each: split for each in group if each in objects}
    return splits
