"""Lists the collection's pictures with their dates, screens them, and keeps one of each set of copies."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath

from visual_explica.core.files import digest
from visual_explica.core.progress import bar
from visual_explica.core.reasons import Reason
from visual_explica.index.picture_access import PictureAccess
from visual_explica.index.searchable_rows import SearchableRows
from visual_explica.pictures.decoder import UnusableImageError
from visual_explica.pictures.records import Candidate, Listing
from visual_explica.recipes.chronology.dating import Dating, date_picture, first_conflict
from visual_explica.recipes.chronology.eras import Eras
from visual_explica.recipes.chronology.reasons import Omission
from visual_explica.recipes.chronology.screening import rules_for
from visual_explica.recipes.chronology.settings import DateScreeningConfig
from visual_explica.screening.inspector import Inspector
from visual_explica.screening.screener import Screener

NO_CATEGORY = "uncategorized"

# A page with more pictures than this is a gallery, and not the page of one object.
_MAX_VIEWS = 20
_BATCH_SIZE = 32


@dataclass(frozen=True, slots=True)
class CollectionPicture:
    """This is one picture of the collection, with what its rows say of it.

    `objects` are the ids and pages that tie it to other views of the same thing. `fault` is why screening drops it,
    and `evidence` is what that rests on. `overruled` is why screening would drop it, had the lead not kept it.
    A fault that `is_by_rule` is one that the lead may overrule. `pixels` and `is_color` are known once it is screened.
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
    overruled: Reason | Omission | None = None
    is_by_rule: bool = False
    pixels: int = 0
    is_color: bool = True


def list_pictures(
    rows: SearchableRows, pictures: PictureAccess, eras: Eras | None, ruled: Collection[str], circa: int
) -> list[CollectionPicture]:
    """Returns every picture of the collection with its date, in the order of their ids.

    It fetches those that are dated, or that the lead has `ruled` on. The others get the fault `NO_DATE`.
    """
    listings = rows.every_listing()
    dated = [(listing, _dating_of(listing, eras, circa)) for listing in listings]
    wanted = [listing for listing, dating in dated if not dating.is_blank or listing.image_id in ruled]
    fetched_ids = dict(zip(wanted, pictures.fetch(wanted), strict=True))
    pictures_per_page = Counter(_page(listing) for listing in listings)

    # Categories that differ only in case are one, with the spelling that sorts first.
    dated.sort(key=lambda pair: _category(pair[0]))
    spellings: dict[str, str] = {}
    by_id = {}
    for listing, dating in dated:
        category = _category(listing)
        file_name = PurePath(listing.location).name
        image_id = fetched_ids.get(listing) or listing.image_id or digest(listing.location)
        by_id[image_id] = CollectionPicture(
            image_id=image_id,
            dating=dating,
            category=spellings.setdefault(category.casefold(), category),
            title=listing.title or file_name,
            source=_page(listing) or listing.source_url or "",
            objects=_objects(listing, pictures_per_page),
            fault=pictures.lack(image_id) if listing in fetched_ids else Omission.NO_DATE,
            file_name=file_name,
        )
    return [by_id[image_id] for image_id in sorted(by_id)]


def screen_pictures(
    pictures: Sequence[CollectionPicture], inspector: Inspector, config: DateScreeningConfig
) -> list[CollectionPicture]:
    """Returns the same pictures as measured, with a fault on each that breaks a screening rule of its category."""
    faults = _find_faults([picture for picture in pictures if not picture.fault], inspector, config)
    screened = []
    for picture in pictures:
        if not picture.fault:
            fault = faults.get(picture.image_id)
            evidence = _text_in(picture, inspector) if fault is Reason.VISIBLE_DATE else ""
            picture = replace(picture, fault=fault, evidence=evidence)
            with suppress(UnusableImageError):
                appearance = inspector.appearance(picture.image_id)
                pixels = appearance.width * appearance.height
                is_color = not appearance.color.is_monochrome
                picture = replace(picture, is_by_rule=bool(fault), pixels=pixels, is_color=is_color)
        screened.append(picture)
    return screened


def overrule(pictures: Sequence[CollectionPicture], settled: Container[str]) -> list[CollectionPicture]:
    """Returns the same pictures. The lead overrules the rules, so the `settled` ones have no fault by those."""

    def overruled(picture: CollectionPicture) -> CollectionPicture:
        if picture.is_by_rule:
            return replace(picture, fault=None, evidence="", overruled=picture.fault)
        return replace(picture, fault=None) if picture.fault is Omission.NO_DATE else picture

    return [overruled(picture) if picture.image_id in settled else picture for picture in pictures]


def find_copies(pictures: Sequence[CollectionPicture], banned: set[str], inspector: Inspector) -> dict[str, str]:
    """Maps each faultless or banned picture that has a copy with a lower id to the lowest id among its copies."""
    image_ids = {picture.image_id for picture in pictures if not picture.fault} | banned
    return {
        image_id: group for image_id, group in inspector.copies(image_ids, closely=True).items() if image_id != group
    }


def drop_copies(
    pictures: Sequence[CollectionPicture],
    copies: Mapping[str, str],
    *,
    decided: Container[str],
    first_released: Mapping[str, int],
    banned: Collection[str],
) -> list[CollectionPicture]:
    """Returns the same pictures, with a fault on all but one of each set of `copies`, and on copies of the `banned`.

    The one to stay is one that people have `decided` on, or else the one that was in the earliest release, so that a
    new copy undoes nothing. After that comes one with a date, and then the largest.
    """

    def priority(picture: CollectionPicture) -> tuple[bool, float, bool, int]:
        release = first_released.get(picture.image_id, math.inf)
        return picture.image_id not in decided, release, picture.dating.span is None, -picture.pixels

    groups = defaultdict(list)
    for picture in pictures:
        if not picture.fault:
            groups[copies.get(picture.image_id, picture.image_id)].append(picture)
    banned_groups = {copies.get(image_id, image_id) for image_id in banned}

    by_id = {picture.image_id: picture for picture in pictures}
    for group, members in groups.items():
        if group in banned_groups:
            for copy in members:
                by_id[copy.image_id] = replace(copy, fault=Omission.BANNED)
        elif len(members) > 1:
            members.sort(key=priority)
            kept = _merge_into_first(members)
            by_id[kept.image_id] = kept
            for copy in members[1:]:
                by_id[copy.image_id] = replace(copy, fault=Reason.NEAR_DUPLICATE, evidence=kept.image_id[:12])
    return list(by_id.values())


def _find_faults(
    pictures: Sequence[CollectionPicture], inspector: Inspector, config: DateScreeningConfig
) -> dict[str, Reason]:
    """Returns the first reason against each picture that breaks a rule, by image id."""
    by_category = defaultdict(list)
    for picture in pictures:
        by_category[picture.category].append(Candidate(picture.image_id))
    screener = Screener(inspector, lambda _image_ids: {})  # This recipe raises no suspicions.
    faults = {}
    with bar("Screening pictures", len(pictures)) as advance:
        for category, candidates in by_category.items():
            rules = rules_for(category, config)
            for start in range(0, len(candidates), _BATCH_SIZE):
                judged = screener.judge(candidates[start : start + _BATCH_SIZE], rules)
                for candidate in judged:
                    if candidate.reasons:
                        faults[candidate.image_id] = candidate.reasons[0]
                advance(len(judged))
    return faults


def _text_in(picture: CollectionPicture, inspector: Inspector) -> str:
    """Returns all that OCR reads in the picture, on one line."""
    ocr_text = inspector.ocr_text(picture.image_id)
    return " / ".join(text for text in (*ocr_text.lines, ocr_text.signs) if text)


def _merge_into_first(copies: Sequence[CollectionPicture]) -> CollectionPicture:
    """Returns the first copy with the objects of them all, and with a doubt if their dates conflict."""
    first = copies[0]
    dating = first.dating
    conflict = first_conflict([copy.dating for copy in copies])
    if conflict:
        dating = Dating(dating.text, doubt=f"a copy of it is dated {conflict.text!r}")
    objects = tuple(name for copy in copies for name in copy.objects)
    return replace(first, dating=dating, objects=objects)


def _dating_of(listing: Listing, eras: Eras | None, circa: int) -> Dating:
    return date_picture([dict(row) for row in listing.details], eras, circa)


def _objects(listing: Listing, pictures_per_page: Counter[str]) -> tuple[str, ...]:
    """Returns the picture's object ids, and its page unless that is a gallery."""
    objects = _cells(listing, "object")
    page = _page(listing)
    if page and pictures_per_page[page] <= _MAX_VIEWS:
        objects.append(page)
    return tuple(objects)


def _category(listing: Listing) -> str:
    categories = _cells(listing, "category")
    return categories[0] if categories else NO_CATEGORY


def _cells(listing: Listing, role: str) -> list[str]:
    """Returns the cells with this role from all rows that list the picture, with their spaces tidied."""
    cells = []
    for row in listing.details:
        cells += [" ".join(text.split()) for cell_role, text in row if cell_role == role]
    return cells


def _page(listing: Listing) -> str:
    """Returns the address of the object's web page, or "" if there is none."""
    if listing.webpage_url:
        return listing.webpage_url
    if listing.path and listing.source_url:  # In a folder, `source_url` is usually the object's page.
        return listing.source_url
    return ""
