"""Assembles a release beside the others, and gives it its version only once it is whole."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa

from visual_explica.core.files import digest, file_sha256
from visual_explica.core.progress import track
from visual_explica.core.settings_file import public_config
from visual_explica.pictures.store import ImageStore
from visual_explica.release import layout
from visual_explica.release.audit import audit_shortcuts, surface_features
from visual_explica.release.card import write_attribution, write_card
from visual_explica.release.content import Content
from visual_explica.release.croissant import write_croissant
from visual_explica.release.data_files import write_config, write_table
from visual_explica.release.layout import Manifest, Row
from visual_explica.release.rows import exclusion_rows, image_rows, item_rows, shortcut_rows
from visual_explica.release.variants import Rendering, render
from visual_explica.release.versions import FIRST_VERSION, compare, list_releases

Gallery = Callable[[str, Sequence[Row], Mapping[str, bytes]], str]
"""Makes index.html from the version, the rows of images.parquet, and a thumbnail for each image id."""


@dataclass(frozen=True)
class Written:
    version: str
    is_new: bool


def write_release(folder: Path, content: Content, store: ImageStore, gallery: Gallery) -> Written:
    """Writes nothing if the latest release in `folder` already has this content."""
    items, images = item_rows(content), image_rows(content)
    card = write_card(content, items, images, "", [])
    inputs = digest(items, images, exclusion_rows(content), card, content.config.release.model_dump())
    latest = next(reversed(list_releases(folder)), None)
    if latest and layout.read_manifest(latest).inputs_sha256 == inputs:
        return Written(latest.name, is_new=False)

    scratch = folder / ".unfinished"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        draft = _Draft(scratch, content, items, images, store)
        draft.write_data()
        version = compare(latest, draft.root).next_version(latest.name) if latest else FIRST_VERSION
        draft.write_documents(version, gallery)
        draft.write_manifest(version, inputs)
        draft.root.rename(folder / version)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return Written(version, is_new=True)


class _Draft:
    def __init__(self, scratch: Path, content: Content, items: list[Row], images: list[Row], store: ImageStore) -> None:
        self.root = scratch / "release"
        self.root.mkdir(parents=True)
        self._content = content
        self._items = items
        self._pair_id_type = pa.int64() if isinstance(items[0]["pair_id"], int) else pa.string()
        self._renderings = {
            image["image_id"]: render(store.read(image["image_id"]), content.config.release, scratch)
            for image in track(images, "Rendering pictures")
        }
        self._images = [image | _rendered_columns(self._renderings[image["image_id"]]) for image in images]
        self._hashes: dict[str, str] = {}

    def write_data(self) -> None:
        for config, rows in (("default", self._items), ("shortcut", shortcut_rows(self._items))):
            write_config(self.root, config, rows, self._renderings, self._pair_id_type)
        write_table(self.root / layout.IMAGES, self._images, layout.IMAGES_SCHEMA)
        exclusions = exclusion_rows(self._content)
        write_table(self.root / layout.EXCLUSIONS, exclusions, layout.exclusions_schema(self._pair_id_type))
        self._seal_new_files()

    def write_documents(self, version: str, gallery: Gallery) -> None:
        rendered = [(image, self._renderings[image["image_id"]]) for image in self._images]
        features = {row["image_id"]: surface_features(row, each.brightness, each.saturation) for row, each in rendered}
        findings = audit_shortcuts(self._items, features)
        documents = {
            "README.md": write_card(self._content, self._items, self._images, version, findings),
            "ATTRIBUTION.md": write_attribution(self._images),
            "croissant.json": write_croissant(self._content, self._images, version, self._hashes, self._pair_id_type),
            "index.html": gallery(version, self._images, {row["image_id"]: each.thumbnail for row, each in rendered}),
        }
        for name, text in documents.items():
            (self.root / name).write_bytes(text.encode())

    def write_manifest(self, version: str, inputs: str) -> None:
        self._seal_new_files()
        manifest = Manifest(
            version=version,
            draft=any(image["selected_by"] == "model" for image in self._images),
            partial=bool(self._content.status.pairs.pending),
            inputs_sha256=inputs,
            config=public_config(self._content.config),
            models=[asdict(model) for model in self._content.models],
            files=dict(sorted(self._hashes.items())),
        )
        (self.root / layout.MANIFEST).write_bytes(manifest.model_dump_json(indent=2).encode() + b"\n")
        self._seal_new_files()

    def _seal_new_files(self) -> None:
        """Hashes them, and has them on disk before the rename can be."""
        for path in sorted(self.root.rglob("*")):
            if path.is_file() and (name := path.relative_to(self.root).as_posix()) not in self._hashes:
                with path.open("ab") as file:
                    os.fsync(file.fileno())
                self._hashes[name] = file_sha256(path)


def _rendered_columns(rendering: Rendering) -> Row:
    hashes = {"sha256": rendering.color.stem, "gray_sha256": rendering.gray.stem}
    return hashes | {"width": rendering.width, "height": rendering.height, "changes": rendering.changes}
