"""All listed corpora as one collection of pictures, known by content."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from visual_explica.core.reasons import Reason
from visual_explica.core.settings import CorpusConfig
from visual_explica.corpus.corpus import Corpus, ListedCorpus
from visual_explica.corpus.licenses import license_objection, merge_listings, states_license
from visual_explica.pictures.records import Listing


class Catalog:
    """Every row ends up either in `usable` or in `dropped`. `left_out` names those that the user may not expect.

    `away` are the pictures that were `indexed` and whose files are missing now. They stay usable, since a drive that
    is not mounted must not change a release.
    """

    def __init__(self, corpora: Iterable[Corpus], indexed: Iterable[Listing], config: CorpusConfig) -> None:
        self.usable: dict[str, Listing] = {}
        self.dropped: Counter[Reason] = Counter()
        self.left_out: list[str] = []
        # Includes pictures dropped for their license, so that a corrected license reaches a picture already picked.
        self.listings: dict[str, Listing] = {}
        listed = [corpus for corpus in corpora if isinstance(corpus, ListedCorpus)]
        rows = [row for corpus in listed for _, row in corpus.rows()]
        by_id = defaultdict(list)
        for row in _with_those_away(rows, indexed, [corpus.address for corpus in listed]):
            if row.image_id:
                by_id[row.image_id].append(row)
            else:
                self._drop(row, row.fault or Reason.MISSING_FILE)
        for image_id, listings in by_id.items():
            self._add(image_id, sorted(listings, key=lambda each: bool(each.fault)), config)
        self.away = {image_id for image_id, listing in self.usable.items() if listing.fault}

    def _add(self, image_id: str, listings: Sequence[Listing], config: CorpusConfig) -> None:
        merged = self.listings[image_id] = merge_listings(listings)
        if objection := license_objection(merged.license, config):
            self._drop(merged, objection, len(listings))
        else:
            self.usable[image_id] = merged
            others = sorted(listings, key=states_license, reverse=True)[1:]
            self.dropped.update(license_objection(each.license, config) or Reason.DUPLICATE for each in others)

    def _drop(self, listing: Listing, reason: Reason, rows: int = 1) -> None:
        self.dropped[reason] += rows
        if reason not in (Reason.NO_DERIVATIVES, Reason.UNKNOWN_LICENSE):
            self.left_out.append(listing.left_out(reason))


def _with_those_away(rows: Sequence[Listing], indexed: Iterable[Listing], folders: Sequence[str]) -> Iterator[Listing]:
    """Gives a missing file the id that it was indexed with, and adds the rows that went with a whole subfolder."""
    stated = {row.image_id for row in rows if states_license(row)}
    present = {row.image_id for row in rows}
    lost = defaultdict(list)
    for old in indexed:
        if old.image_id not in (stated if states_license(old) else present):
            lost[Path(old.location).name.casefold()].append(old)
    for row in rows:
        # By name, because the corpus may have moved since.
        if row.fault is Reason.MISSING_FILE and (named := lost[Path(row.location).name.casefold()]):
            named.sort(key=lambda old: Path(old.location).parent.name == Path(row.location).parent.name)
            yield replace(row, image_id=named.pop().image_id)
        else:
            yield row
    filled = {Path(row.location).parent for row in rows if row.image_id}
    for old in (old for named in lost.values() for old in named):
        if Path(old.location).parent not in filled and any(map(Path(old.location).is_relative_to, folders)):
            yield replace(old, fault=Reason.MISSING_FILE)
