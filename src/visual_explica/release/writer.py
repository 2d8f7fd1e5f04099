"""Assembles a release beside the others, and gives it its version only once it is whole."""

import os
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from visual_explica.core.files import digest, file_sha256, write_atomically
from visual_explica.core.progress import bar
from visual_explica.core.threads import CORES, in_parallel
from visual_explica.release.canary import canary_of, new_canary, new_split_seed, split_seed_of
from visual_explica.release.content import Content
from visual_explica.release.credits import is_frame, uncredited_notice, write_attribution
from visual_explica.release.croissant import CROISSANT, write_croissant
from visual_explica.release.data_files import write_data_files
from visual_explica.release.files import (
    CARD,
    MANIFEST,
    VOTES_SCHEMA,
    Manifest,
    arrow_schema,
    images_schema,
    read_manifest,
)
from visual_explica.release.licensing import license_files
from visual_explica.release.listing import list_releases
from visual_explica.release.tables import EXCLUSIONS, ID, IMAGES, VOTES, Row
from visual_explica.release.variants import Released, Rendering, render
from visual_explica.release.versions import FIRST_VERSION, compare
from visual_explica.workspace.status import Status

StatusT = TypeVar("StatusT", bound=Status)

_CANARY_NOTE = "Keep this string with any copy, so that the test items can be filtered out of training data:"


@dataclass(frozen=True)
class Occasion:
    """Says when a build writes a release.

    Attributes:
        partial: It does even though some things are pending.
        hold_votes: A study's new votes alone are no reason for one.
        hold_all: It writes none, since the lead's rulings are still gathering.
        is_outdated: Says whether decisions have come in since the content was made, such as a ban.
    """

    partial: bool = False
    hold_votes: bool = False
    hold_all: bool = False
    is_outdated: Callable[[], bool] = field(default=lambda: False)


_AT_ONCE = Occasion()


def release_if_ready(
    status: StatusT, folder: Path, make_content: Callable[[], Content], read: Callable[[str], bytes], occasion: Occasion
) -> StatusT:
    """Writes a release, if the status allows one and its content is new. Returns the status that says so."""
    if not status.may_release(partial=occasion.partial):
        return status
    content = make_content()
    version, is_new = write_release(folder, content, read, occasion)
    if not version:
        return status.model_copy(update={"release_is_held": occasion.hold_all})
    warnings = [f"The release's {CARD} warns: {warning}" for warning in read_manifest(folder / version).warnings]
    return status.model_copy(
        update={
            "release": version,
            "release_is_new": is_new,
            "release_is_draft": content.is_draft,
            "release_is_partial": content.is_partial,
            "notices": [*status.notices, *uncredited_notice(content.images), *warnings],
        }
    )


def write_release(
    folder: Path, content: Content, read: Callable[[str], bytes], occasion: Occasion = _AT_ONCE
) -> tuple[str | None, bool]:
    """Returns the version, and whether it is new. `read` gives a picture's source.

    It writes nothing if the latest release in `folder` already has this content. There is no version if the occasion
    holds the release back, or if the content is outdated once it is written.
    """
    is_outdated = occasion.is_outdated
    card = content.card("", content.images, {}).text
    inputs = digest(content.items, content.images, content.exclusions, card, content.config.model_dump())
    latest = next(reversed(list_releases(folder)), None)
    last = read_manifest(latest) if latest else None
    if (
        latest
        and last
        and last.inputs_sha256 == inputs
        and (occasion.hold_votes or last.study_sha256 == content.votes.sha256)
    ):
        return latest.name, False

    if occasion.hold_all or is_outdated():
        return None, False
    scratch = folder / ".unfinished"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        forebear = content.parent or last
        canary = canary_of(forebear) if forebear else new_canary(inputs)
        split_seed = split_seed_of(forebear) if forebear else new_split_seed(inputs)
        unfinished = _Unfinished(scratch, content, read, canary=canary, split_seed=split_seed)
        unfinished.write_data()
        if is_outdated():  # The card's checks take long.
            return None, False
        version = FIRST_VERSION
        if latest:
            unfinished.write_manifest(latest.name, inputs)  # Its data cannot be read without one.
            version = compare(content.layout, latest, unfinished.root).next_version(latest.name)
        unfinished.write_documents(version)
        unfinished.write_manifest(version, inputs)
        if is_outdated():
            return None, False
        unfinished.root.rename(folder / version)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return version, True


class _Unfinished:
    def __init__(
        self, scratch: Path, content: Content, read: Callable[[str], bytes], *, canary: str, split_seed: str
    ) -> None:
        self._canary = canary
        self._split_seed = split_seed
        self.root = scratch / "release"
        self.root.mkdir(parents=True)
        self._content = content
        ids = (content.items[0][name] for name, kind in content.layout.tables[0].columns.items() if kind == ID)
        self._id_type = pa.int64() if all(isinstance(each, int) for each in ids) else pa.string()
        self._renderings = _render_all(read, content, scratch)
        self._images = [image | _rendered_columns(self._renderings[image["image_id"]]) for image in content.images]
        self._hashes: dict[str, str] = {}
        self._warnings: list[str] = []

    def write_data(self) -> None:
        content = self._content
        for table in content.tables:
            write_data_files(self.root, table, content.rows_with_votes(table), self._renderings, self._id_type)
        pq.write_table(pa.Table.from_pylist(self._images, images_schema(content.layout)), self.root / IMAGES)
        schema = arrow_schema(content.layout.exclusion_columns, self._id_type)
        pq.write_table(pa.Table.from_pylist(content.exclusions, schema), self.root / EXCLUSIONS)
        if content.votes.rows:
            pq.write_table(pa.Table.from_pylist(content.votes.rows, VOTES_SCHEMA), self.root / VOTES)
        self._seal_new_files()

    def write_documents(self, version: str) -> None:
        card = self._content.card(version, self._images, self._renderings)
        self._warnings = list(card.warnings)
        tables = [table.of_draft() if self._content.is_draft else table for table in card.tables]
        documents = {
            CARD: f"{card.text}\n## Canary\n\n{_CANARY_NOTE}\n\n    {self._canary}\n",
            **{name: text for table in tables for name, text in table.files().items()},
            **license_files(self._content.license, self._images),
            "ATTRIBUTION.md": write_attribution(self._images),
            CROISSANT: write_croissant(self._content, version, self._hashes, self._id_type, self._canary),
            "index.html": f"{self._content.gallery(version, self._images, self._renderings)}<!-- {self._canary} -->\n",
        }
        for name, text in documents.items():
            write_atomically(self.root / name, text)

    def write_manifest(self, version: str, inputs: str) -> None:
        self._seal_new_files()
        parent = self._content.parent
        manifest = Manifest(
            recipe=self._content.layout.recipe,
            version=version,
            draft=self._content.is_draft,
            partial=self._content.is_partial,
            inputs_sha256=inputs,
            study_sha256=self._content.votes.sha256,
            canary=self._canary,
            split_seed=self._split_seed,
            parent={"name": parent.name, "version": parent.version} if parent else None,
            warnings=self._warnings,
            config=self._content.settings,
            models=[asdict(model) for model in self._content.models],
            files=dict(sorted(self._hashes.items())),
        )
        write_atomically(self.root / MANIFEST, manifest.model_dump_json(indent=2) + "\n")

    def _seal_new_files(self) -> None:
        """Hashes them, and has them on disk before the rename can be."""
        for path in sorted(self.root.rglob("*")):
            if path.is_file() and (name := path.relative_to(self.root).as_posix()) not in (*self._hashes, MANIFEST):
                with path.open("ab") as file:
                    os.fsync(file.fileno())
                self._hashes[name] = file_sha256(path)


def _render_all(read: Callable[[str], bytes], content: Content, folder: Path) -> dict[str, Rendering]:
    """Renders a few pictures at a time, on all cores."""
    image_ids = [image["image_id"] for image in content.images]
    frames = {image["image_id"] for image in content.images if is_frame(image)}
    released = content.as_released(image_ids)

    def render_one(image_id: str, source: bytes | Released) -> Rendering:
        return render(source, content.config, folder, is_frame=image_id in frames)

    renderings: dict[str, Rendering] = {}
    with bar("Rendering pictures", len(image_ids)) as advance:
        for start in range(0, len(image_ids), 4 * CORES):
            batch = image_ids[start : start + 4 * CORES]
            sources = ((image_id, released.get(image_id) or read(image_id)) for image_id in batch)
            done = in_parallel(lambda named: render_one(*named), sources)
            renderings.update(zip(batch, done, strict=True))
            advance(len(batch))
    return renderings


def _rendered_columns(rendering: Rendering) -> Row:
    hashes = {"sha256": rendering.color.stem, "gray_sha256": rendering.gray.stem}
    return hashes | {"width": rendering.width, "height": rendering.height, "changes": rendering.changes}
