"""What a publisher should know before a release goes out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow.parquet as pq

from visual_explica.core.printable import clipped
from visual_explica.release.credits import uncredited_notice
from visual_explica.release.files import Manifest, data_files, read_images, read_manifest
from visual_explica.release.licensing import license_in_header, limits_beyond, promises_too_much
from visual_explica.release.tables import SEQUENCE, Layout, Row

_NAMES_SHOWN = 30
_CREDITS = ("author", "copyright", "source_url", "title")
_VOTES = re.compile("(votes|right_votes|verified|mean)_")


def notes_on_terms(release: Path) -> list[str]:
    """Returns notes on a draft or a partial release, on the pictures' terms, and on missing authors."""
    images = list(read_images(release).values())
    manifest = read_manifest(release)
    notes = []
    if manifest.draft:
        notes.append("This release is a draft: no person has picked or checked some of its pictures.")
    if manifest.partial:
        notes.append("This release is partial: what was still pending is left out.")
    promised = license_in_header(release)
    limits = "; ".join(limits_beyond(promised, images))
    if promises_too_much(promised, images):
        notes.append(f"The card's header says {promised}, but {limits}. Build again for a corrected card.")
    elif limits:
        notes.append(f"Each picture keeps its own license: {limits}.")
    if any("nc" in image["license"].split("-") for image in images):
        notes.append("To leave out NonCommercial pictures, build with --set corpus.allow_non_commercial=false.")
    return [*notes, *uncredited_notice(images)]


def notes_on_columns(folder: Path) -> Iterator[str]:
    """Yields the columns of a release, or of its hidden edition."""
    files = sorted(folder.glob("data/*/*.parquet"))
    names = dict.fromkeys(name for path in files for name in pq.read_schema(path).names)
    yield f"The columns that go out: {', '.join(names)}."


def notes_on_own_columns(release: Path, layout: Layout) -> Iterator[str]:
    """Yields the columns of a release that are no part of its format, if it has any."""
    own: dict[str, None] = {}
    for table in layout.tables:
        for path in data_files(release, table)[:1]:
            names = [name for name in pq.read_schema(path).names if name not in (SEQUENCE, "in_shortcut")]
            own |= dict.fromkeys(name for name in names if name not in table.columns and not _VOTES.match(name))
    if own:
        yield f"These are your own, and hold what your table does: {', '.join(own)}."


def notes_on_names(release: Path, credited: Iterable[Row], *, with_files: bool) -> Iterator[str]:
    """Yields the names of the publisher's own that go out, as an anonymous submission must not have them.

    `credited` are the pictures whose credits go out. The manifest, which names the inputs, does so `with_files`.
    """
    manifest = read_manifest(release)
    own_pictures = [image for image in credited if _may_be_own(image)]
    credits = [image[column] for column in _CREDITS for image in own_pictures]
    names = {
        "the card": [manifest.name, manifest.creator, manifest.url],
        "the credits of your own pictures": credits,
        "the manifest, as your files and folders": _input_names(manifest) if with_files else [],
    }
    for place, texts in names.items():
        distinct = [clipped(text) for text in dict.fromkeys(texts) if text]
        if distinct:
            more = f"; and {len(distinct) - _NAMES_SHOWN:,} more" if len(distinct) > _NAMES_SHOWN else ""
            yield f"Names in {place}: {'; '.join(distinct[:_NAMES_SHOWN])}{more}."


def _may_be_own(image: Row) -> bool:
    """A folder's picture that is from no web address is likely to be the publisher's too."""
    return image["origin"] == "supplied" or not (image["source_url"] or image["webpage_url"])


def _input_names(manifest: Manifest) -> Sequence[str]:
    names = []
    for section, key in (("pairs", "file"), ("events", "file"), ("corpus", "paths"), ("search", "caption_table")):
        value = manifest.config.get(section, {}).get(key)
        names += value if isinstance(value, list) else [value]
    return names
