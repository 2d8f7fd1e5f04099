"""All listed corpora as one collection of pictures, known by content."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from visual_explica.core.reasons import LICENSE_NOT_ALLOWED, Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.corpus import Corpus, ListedCorpus
from visual_explica.corpus.licenses import license_objection, merge_listings, states_license
from visual_explica.pictures.records import Listing
from visual_explica.workspace.store import Store

_LISTING = TypeAdapter(Listing)


class Catalog:
    """Every row ends up either in `usable` or in `dropped`. `left_out` names those that the user may not expect,
    and `unlicensed` those whose license is not allowed.

    `away` are the pictures that were `seen` at an earlier build and whose files are missing now. They stay usable,
    since a drive that is not mounted must not change a release.
    """

    def __init__(self, corpora: Iterable[Corpus], seen: Iterable[Listing], config: CorpusConfig) -> None:
        self.usable: dict[str, Listing] = {}
        self.dropped: Counter[Reason] = Counter()
        self.left_out: list[str] = []
        self.unlicensed: list[str] = []
        # Includes pictures dropped for their license, so that a corrected license reaches a picture already picked.
        self.listings: dict[str, Listing] = {}
        listed = [corpus for corpus in corpora if isinstance(corpus, ListedCorpus)]
        rows = [row for corpus in listed for _, row in corpus.rows()]
        by_id = defaultdict(list)
        for row in _with_those_away(rows, seen, [corpus.address for corpus in listed]):
            if row.image_id:
                by_id[row.image_id].append(row)
            else:
                self._drop(row, row.fault or Reason.MISSING_FILE)
        for image_id, listings in by_id.items():
            self._add(image_id, sorted(listings, key=lambda each: bool(each.fault)), config)
        self.away = {image_id for image_id, listing in self.usable.items() if listing.fault}

    def save_as_seen(self, store: Store) -> None:
        seen = {image_id: replace(listing, place=None, fault=None) for image_id, listing in self.usable.items()}
        store.table("folder_pictures", _LISTING).replace_all(seen)

    def _add(self, image_id: str, listings: Sequence[Listing], config: CorpusConfig) -> None:
        merged = self.listings[image_id] = merge_listings(listings)
        if any(each.fault for each in listings):  # A file that was renamed is not one more picture, without a license.
            listings = [each for each in listings if each.fault or each.place]
        if objection := license_objection(merged.license, config):
            self._drop(merged, objection, len(listings))
        else:
            self.usable[image_id] = merged
            others = sorted(listings, key=states_license, reverse=True)[1:]
            self.dropped.update(license_objection(each.license, config) or Reason.DUPLICATE for each in others)

    def _drop(self, listing: Listing, reason: Reason, rows: int = 1) -> None:
        self.dropped[reason] += rows
        named = self.unlicensed if reason in LICENSE_NOT_ALLOWED else self.left_out
        named.append(listing.left_out(reason))


def _with_those_away(rows: Sequence[Listing], seen: Iterable[Listing], folders: Sequence[str]) -> Iterator[Listing]:
    """Gives a missing file the id that it was seen with, and adds the rows that went with a whole subfolder."""
    stated = {row.image_id for row in rows if states_license(row)}
    present = {row.image_id for row in rows}
    lost = [old for old in seen if old.image_id not in (stated if states_license(old) else present)]
    here = {_key(old.location): old for old in lost if any(_holds(each, old) for each in folders)}
    # Their corpus has moved since, so they go by the ends of their paths.
    moved = defaultdict(list)
    for old in (old for old in lost if _key(old.location) not in here):
        for start in range(len(parts := _key(old.location))):
            moved[parts[start:]].append(old.image_id)
    for row in rows:
        if row.fault is not Reason.MISSING_FILE:
            yield row
        elif old_row := here.pop(_key(row.location), None):
            yield replace(row, image_id=old_row.image_id)
        else:
            inner = min(
                (_key(row.location)[len(_key(each)) :] for each in folders if _holds(each, row)), key=len, default=()
            )
            yield replace(row, image_id=ids.pop()) if len(ids := set(moved[inner])) == 1 else row
    filled = {Path(row.location).parent for row in rows if row.image_id}
    missing = (old for old in here.values() if Path(old.location).parent not in filled)
    yield from (replace(old, fault=Reason.MISSING_FILE) for old in missing)


def _holds(folder: str, row: Listing) -> bool:
    return Path(row.location).is_relative_to(folder)


def _key(path: str) -> tuple[str, ...]:
    return Path(path.casefold()).parts


def read_seen(store: Store) -> list[Listing]:
    """Returns the pictures that the listed corpora had at the last build."""
    return list(store.table("folder_pictures", _LISTING).all().values())
