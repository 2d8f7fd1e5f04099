"""Reads the release that a build starts from: its pairs, their pictures, and where those came from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from visual_explica.core.errors import InputError
from visual_explica.core.files import stamp
from visual_explica.core.packed_tables import read_parquet
from visual_explica.core.settings import ReleaseConfig
from visual_explica.evaluation.items import PictureFiles
from visual_explica.pictures.records import Picture
from visual_explica.recipes.explica.pairs import EXPLICA_LICENSE, EXPLICA_URL, Connective, Item, Pair, event_name
from visual_explica.recipes.explica.tables import IN_SHORTCUT, ITEMS, SHORTCUT, VOTE_COLUMN
from visual_explica.release.credits import Choice
from visual_explica.release.croissant import read_sources
from visual_explica.release.files import MANIFEST, QUESTIONS, read_images, read_labels, read_manifest
from visual_explica.release.listing import VERSION
from visual_explica.release.loading import fetch_release
from visual_explica.release.tables import EXCLUSIONS, SEQUENCE, Row
from visual_explica.release.variants import Released


def is_release(location: str) -> bool:
    """Says whether a folder or an address is a release's. On the web, that of a release ends with its version."""
    if "://" not in location:
        return any((Path(location).expanduser() / name).is_file() for name in (MANIFEST, QUESTIONS))
    address = urlsplit(location)
    return not address.scheme.startswith("http") or bool(VERSION.fullmatch(Path(address.path).name))


def read_parent(location: str) -> "Parent":
    folder = fetch_release(location) if "://" in location else Path(location)
    read_manifest(folder)  # It explains what is wrong with a folder that is no release.
    return _read_once(folder, stamp([folder / MANIFEST]))


@lru_cache(maxsize=2)
def _read_once(folder: Path, _stamp: str) -> "Parent":
    return Parent(folder)


class Parent:
    """A release that a build starts from.

    Attributes:
        image_ids: The picture of each of its events.
        images: The rows of its images.parquet, by image id.
        extra_columns: Its publisher's own columns.
        next_number: A number that is above all its numeric pair ids, those of excluded pairs included.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.manifest = read_manifest(folder)
        if self.manifest.recipe not in (None, "explica"):
            raise InputError(f"{folder} is a {self.manifest.recipe} release. Only an explica release can be built on.")
        rows = read_labels(folder, ITEMS)
        self.images = read_images(folder)
        known_columns = {*ITEMS.columns, SEQUENCE, IN_SHORTCUT}
        self.extra_columns = [name for name in rows[0] if name not in known_columns and not VOTE_COLUMN.fullmatch(name)]
        self.is_explica = EXPLICA_URL in read_sources(folder)

        events = _name_events(rows)
        self.image_ids = {event: image_id for (_, image_id), event in events.items()}
        if not self.images.keys() >= set(self.image_ids.values()):
            raise InputError(f"{folder} is damaged. `verify` says how.")
        self.pairs = self._read_pairs(rows, events)
        self._has_gray = {row[f"image_{side}_id"] for row in read_labels(folder, SHORTCUT) for side in "ab"}
        pair_ids = [row["pair_id"] for row in (*rows, *read_parquet(folder / EXCLUSIONS))]
        self.next_number = max((pair_id + 1 for pair_id in pair_ids if isinstance(pair_id, int)), default=0)

    @property
    def license(self) -> str | None:
        """The license of its sentences, if it states one."""
        stated = self.manifest.config.get("release", {}).get("license")
        return EXPLICA_LICENSE if self.is_explica else stated

    def handed_down(self, config: ReleaseConfig) -> dict[str, object]:
        """Returns its license and its encoding of pictures, for those of these settings that are at their defaults."""
        own = self.manifest.config.get("release", {})
        keys = [key for key in ("license", "max_side", "jpeg_quality") if key in own]
        return {key: own[key] for key in keys if getattr(config, key) == ReleaseConfig.model_fields[key].default}

    def choice(self, image_id: str) -> Choice:
        """Returns a picture's provenance, and who picked it."""
        row = self.images[image_id]
        picture = Picture.model_validate({name: cell for name, cell in row.items() if name in Picture.model_fields})
        return Choice(picture, row["selected_by"], tuple(row["picked_by"] or ()), row["ocr_text"] or "")

    def is_in_shortcut(self, image_id: str) -> bool:
        return image_id in self._has_gray

    def files(self, image_ids: Collection[str]) -> dict[str, Path]:
        """Returns the pictures' files in color, by image id."""
        hashes = {image_id: self.images[image_id]["sha256"] for image_id in image_ids}
        paths = PictureFiles(self._folder).extract(ITEMS, set(hashes.values()))
        return {image_id: paths[picture_hash] for image_id, picture_hash in hashes.items()}

    def as_released(self, config: ReleaseConfig, image_ids: Iterable[str]) -> dict[str, Released]:
        """Returns the files of those pictures that it has, unless these settings would encode them otherwise."""
        own = self.manifest.config.get("release", {})
        if (own.get("max_side"), own.get("jpeg_quality")) != (config.max_side, config.jpeg_quality):
            return {}
        rows = {image_id: self.images[image_id] for image_id in image_ids if image_id in self.images}
        colors = self.files(rows)
        gray_hashes = {row["gray_sha256"] for image_id, row in rows.items() if image_id in self._has_gray}
        grays = PictureFiles(self._folder).extract(SHORTCUT, gray_hashes)
        return {
            image_id: Released(colors[image_id], grays.get(row["gray_sha256"]), row["changes"])
            for image_id, row in rows.items()
        }

    def _read_pairs(self, rows: Sequence[Row], events: Mapping[tuple[str, str], str]) -> list[Pair]:
        rows_by_pair = defaultdict(list)
        for row in rows:
            rows_by_pair[row["pair_id"]].append(row)
        pairs = []
        for pair_id, its_rows in sorted(rows_by_pair.items()):
            # As in a table, the order of time comes first.
            its_rows.sort(key=lambda row: row["earlier"])
            items = tuple(self._read_item(row, events) for row in its_rows)
            pairs.append(Pair(pair_id, items, its_rows[0]["socially_challenging"], its_rows[0].get(SEQUENCE)))
        return pairs

    def _read_item(self, row: Row, events: Mapping[tuple[str, str], str]) -> Item:
        ratings = {connective: row[f"rating_{connective}"] for connective in Connective}
        return Item(
            events[row["sentence_a"], row["image_a_id"]],
            events[row["sentence_b"], row["image_b_id"]],
            Connective(row["connective"]),
            {connective: rating for connective, rating in ratings.items() if rating is not None},
            extras={name: row[name] for name in self.extra_columns if row[name] is not None},
            item_id=row["item_id"],
        )


def _name_events(rows: Sequence[Row]) -> dict[tuple[str, str], str]:
    """Returns the name of each sentence with its picture. A sentence that has several is tagged with their ids."""
    pictures_of = defaultdict(set)
    for row in rows:
        for side in "ab":
            pictures_of[row[f"sentence_{side}"]].add(row[f"image_{side}_id"])
    events = {}
    for sentence, image_ids in pictures_of.items():
        for image_id in image_ids:
            events[sentence, image_id] = sentence if len(image_ids) == 1 else event_name(sentence, image_id[:12])
    return events
