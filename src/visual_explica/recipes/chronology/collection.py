"""The collection's pictures with their dates, screened, and with one standing for each set of copies."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from visual_explica.core.files import digest
from visual_explica.core.progress import bar
from visual_explica.core.reasons import Reason
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.records import Candidate, Listing
from visual_explica.recipes.chronology.dating import Dating, date_picture, first_conflict
from visual_explica.recipes.chronology.eras import Eras
from visual_explica.recipes.chronology.reasons import Omission
from visual_explica.recipes.chronology.screening import rules_for
from visual_explica.recipes.chronology.settings import DateScreeningConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.ocr import OcrText
from visual_explica.screening.screener import Screener

NO_CATEGORY = "uncategorized"

# A page with more pictures than this is a gallery, and no one object's.
_MAX_VIEWS = 20
_BATCH = 32


@dataclass(frozen=True, slots=True)
class CollectionPicture:
    """`objects` are the ids and pages that tie it to other views of the same thing.

    `fault` is why screening drops it, and `evidence` what that rests on.
    """

    image_id: str
    dating: Dating
    category: str = NO_CATEGORY
    title: str = ""
    source: str = ""
    objects: tuple[str, ...] = ()
    fault: Reason | Omission | None = None
    evidence: str = ""
    file_name: str = ""


def list_pictures(
    rows: SearchableRows, pictures: PictureAccess, eras: Eras | None, ruled: Collection[str]
) -> list[CollectionPicture]:
    """Fetches those that are dated, or that the lead has `ruled` on."""
    listings = rows.every_listing()
    datings = [date_picture([dict(row) for row in each.details], eras) for each in listings]
    wanted = [
        each for each, dating in zip(listings, datings, strict=True) if not dating.is_blank or each.image_id in ruled
    ]
    fetched, views = dict(zip(wanted, pictures.fetch(wanted), strict=True)), Counter(map(_page, listings))
    spellings: dict[str, str] = {}
    entries = {}
    for listing, dating in sorted(zip(listings, datings, strict=True), key=lambda each: _category(each[0])):
        category, page = _category(listing), _page(listing)
        objects = _cells(listing, "object") + [page] * (bool(page) and views[page] <= _MAX_VIEWS)
        image_id = fetched.get(listing) or listing.image_id or digest(listing.location)
        entries[image_id] = CollectionPicture(
            image_id,
            dating,
            spellings.setdefault(category.casefold(), category),
            listing.title or PurePath(listing.location).name,
            page or listing.source_url or "",
            tuple(objects),
            pictures.lack(image_id) if listing in fetched else Omission.NO_DATE,
            file_name=PurePath(listing.location).name,
        )
    return [entries[image_id] for image_id in sorted(entries)]


def screen_pictures(
    entries: Sequence[CollectionPicture], inspector: Inspector, config: DateScreeningConfig
) -> list[CollectionPicture]:
    by_category, screener = defaultdict(list), Screener(inspector, lambda _: {})
    faults: dict[str, Reason] = {}
    for entry in (each for each in entries if not each.fault):
        by_category[entry.category].append(Candidate(entry.image_id))
    with bar("Screening pictures", sum(map(len, by_category.values()))) as advance:
        for category, candidates in by_category.items():
            for start in range(0, len(candidates), _BATCH):
                judged = screener.judge(candidates[start : start + _BATCH], rules_for(category, config))
                faults |= {each.image_id: each.reasons[0] for each in judged if each.reasons}
                advance(len(judged))

    def dropped(entry: CollectionPicture, fault: Reason) -> CollectionPicture:
        read = inspector.ocr_text(entry.image_id) if fault is Reason.VISIBLE_DATE else OcrText()
        return replace(entry, fault=fault, evidence=" / ".join(filter(None, (*read.lines, read.signs))))

    return [dropped(each, faults[each.image_id]) if each.image_id in faults else each for each in entries]


def drop_copies(
    entries: Sequence[CollectionPicture],
    inspector: Inspector,
    decided: Collection[str],
    released: Collection[str],
    banned: set[str],
) -> list[CollectionPicture]:
    """One that people have `decided` on, or that was `released`, is the one to stay, so a new copy undoes nothing."""
    fit = [each for each in entries if not each.fault]
    copies, groups = inspector.copies({*(each.image_id for each in fit), *banned}, closely=True), defaultdict(list)
    for entry in sorted(fit, key=lambda e: (e.image_id not in decided, e.image_id not in released, not e.dating.span)):
        groups[copies[entry.image_id]].append(entry)
    barred, changed = {copies[image_id] for image_id in banned}, []
    for group, (first, *others) in groups.items():
        if group in barred:
            changed += [replace(each, fault=Omission.BANNED) for each in (first, *others)]
        elif others:
            dating = first.dating
            if other := first_conflict([each.dating for each in (first, *others)]):
                dating = Dating(dating.text, doubt=f"a copy of it is dated {other.text!r}")
            objects = tuple(name for each in (first, *others) for name in each.objects)
            changed.append(replace(first, dating=dating, objects=objects))
            changed += [replace(each, fault=Reason.NEAR_DUPLICATE, evidence=first.image_id[:12]) for each in others]
    return list({each.image_id: each for each in (*entries, *changed)}.values())


def _cells(listing: Listing, role: str) -> list[str]:
    return [" ".join(text.split()) for row in listing.details for name, text in row if name == role]


def _category(listing: Listing) -> str:
    return next(iter(_cells(listing, "category")), NO_CATEGORY)


def _page(listing: Listing) -> str:
    """In a folder, `source_url` is usually the object's page."""
    return listing.webpage_url or (listing.path and listing.source_url) or ""
