"""The tables of a chronology release: their columns, rows and label checks. Add to them, never change them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from visual_explica.core.files import digest
from visual_explica.recipes.chronology.dates.reading import read_date
from visual_explica.recipes.chronology.dates.spans import DateError, Span
from visual_explica.recipes.chronology.items.records import Dated, Event, Item, Kind, work_out
from visual_explica.release.tables import (
    EXCLUSIONS,
    IMAGE_LIST,
    IMAGES,
    TEST,
    TEXT_LIST,
    TRAIN,
    Layout,
    Problem,
    Row,
    Shown,
    Table,
)

CONDITIONS = ("color", "earlier_gray", "later_gray", "both_gray")
MIXED = "mixed"

_SHARED = {
    "item_id": "string",
    "key": "string",
    "category": "string",
    "images": IMAGE_LIST,
    "image_ids": TEXT_LIST,
    "answer": "string",
}
_EVENT_COLUMNS = {
    "event": "text",
    "year": "year",
    "event_category": "category",
    "event_license": "license",
    "event_source_url": "source_url",
}
_OWN: dict[Kind, dict[str, str]] = {
    Kind.ERA: {"options": TEXT_LIST},
    Kind.SORT: {"mixed": "bool"},
    Kind.EARLIER: {"condition": "string", "gap_years": "int64"},
    Kind.YEAR: {},
    Kind.EVENT: dict.fromkeys(_EVENT_COLUMNS, "string") | {"year": "int64"},
}
_IMAGE_COLUMNS = {
    "date": "string",
    **dict.fromkeys(("year_from", "year_to"), "int64"),
    "era": "string",
    **dict.fromkeys(("era_from", "era_to"), "int64"),
    **dict.fromkeys(("category", "split", "checked_by"), "string"),
    "monochrome": "bool",
    "object_ids": TEXT_LIST,
}


def item_rows(item: Item, pictures: Sequence[Dated]) -> list[Row]:
    """One, or for `earlier` one in each condition."""
    is_mixed = len({each.category for each in pictures}) > 1
    row: Row = {
        "item_id": item.item_id,
        "key": item.item_id,
        "category": MIXED if is_mixed else pictures[0].category,
        "image_ids": list(item.image_ids),
        "answer": item.answer,
    }
    if item.kind is Kind.EARLIER:
        row["gap_years"] = pictures[0].span.gap(pictures[1].span)
        return [row | {"condition": each, "key": digest(item.item_id, each)[:16]} for each in CONDITIONS]
    own: Row = {"options": list(item.options), "mixed": is_mixed}
    own |= {column: getattr(item.event, name, None) for column, name in _EVENT_COLUMNS.items()}
    return [row | {column: own[column] for column in _OWN[item.kind]}]


def item_of(kind: Kind, row: Row) -> Item:
    event = Event(**{name: row[column] for column, name in _EVENT_COLUMNS.items()}) if kind is Kind.EVENT else None
    return Item(kind, tuple(row["image_ids"] or ()), row["answer"], tuple(row.get("options") or ()), event)


def _pictures(row: Row) -> list[Shown]:
    def is_gray(place: int) -> bool:
        return row.get("condition") in (
            "both_gray",
            "earlier_gray" if str(place + 1) == row["answer"] else "later_gray",
        )

    shown = enumerate(row["image_ids"] or ())
    return [Shown("images", f"{place + 1}.jpg", image_id, is_gray(place), place) for place, image_id in shown]


def _check_labels(rows: Mapping[str, list[Row]], exclusions: list[Row], images: Mapping[str, Row]) -> Iterator[Problem]:
    faults = {image_id: cause for image_id, image in images.items() if (cause := _date_fault(image))}
    yield from (Problem(IMAGES, f"picture {image_id} {cause}") for image_id, cause in faults.items())
    if not any(rows.get(kind) for kind in Kind):
        yield Problem("data", "holds no test items")
    for table in () if faults else LAYOUT.tables:
        yield from (
            Problem(f"data/{table.name}", cause) for cause in _item_faults(table, rows.get(table.label, []), images)
        )
    splits = defaultdict(set)
    for image in images.values():
        for name in image["object_ids"] or ():
            splits[name].add(image["split"])
    yield from (Problem(IMAGES, f"object {name} is in both splits") for name in splits if len(splits[name]) > 1)
    both = (row["image_id"] for row in exclusions if row["image_id"] in images)
    yield from (Problem(EXCLUSIONS, f"picture {image_id} is both excluded and released") for image_id in both)


def _date_fault(image: Row) -> str | None:
    first, last, era_from, era_to = (image[name] for name in ("year_from", "year_to", "era_from", "era_to"))
    if first is None or last is None or first > last:
        return "has no range of years"
    if image["era"] and (era_from is None or era_to is None or not Span(era_from, era_to).holds(Span(first, last))):
        return "does not lie within its era"
    with suppress(DateError):
        if image["era"] and read_date(image["era"]).contradicts(Span(era_from, era_to)):
            return "has an era whose name contradicts its years"
    with suppress(DateError):
        # An era that stands for the date has the years of the publisher's own table.
        if (first, last) != (era_from, era_to) and read_date(image["date"] or "").gap(Span(first, last)) > 0:
            return "has years that contradict its date"
    return None


def _item_faults(table: Table, rows: Sequence[Row], images: Mapping[str, Row]) -> Iterator[str]:
    by_item, kind = defaultdict(list), Kind(table.name)
    for row in rows:
        by_item[row["item_id"]].append(row)
    for item_id, found in by_item.items():
        item = item_of(kind, found[0])
        if any(images.get(image_id, {}).get("split") != table.split for image_id in item.image_ids):
            yield f"item {item_id} has a picture that {IMAGES} does not list in the {table.split} split"
        elif (answer := work_out(item, pictures := [_dated(images[each]) for each in item.image_ids])) != item.answer:
            yield f"item {item_id} has the answer {item.answer}, and its dates give {answer or 'no certain one'}"
        elif len(found) != len(expected := item_rows(item, pictures)) or any(
            not due.items() <= row.items() for due, row in zip(expected, found, strict=True)
        ):
            yield f"item {item_id} is repeated, or has columns that contradict its pictures"


def _dated(image: Row) -> Dated:
    span = written = Span(image["year_from"], image["year_to"])
    with suppress(DateError):
        written = read_date(image["date"] or "")
    is_exact = span.first == span.last and written.first == written.last
    return Dated(image["image_id"], span, image["category"], image["era"], is_exact, not image["monochrome"])


def _describe(row: Row) -> str:
    about = ", ".join(str(row[name]) for name in ("config", "category", "event") if row.get(name))
    return f"{row['item_id']} ({about}): {row['answer']}"


TABLES = {kind: Table(kind.value, _SHARED | _OWN[kind], _pictures, group="item_id", is_optional=True) for kind in Kind}
LAYOUT = Layout(
    tuple(replace(table, split=split) for table in TABLES.values() for split in (TEST, TRAIN)),
    {"image_id": "string", "reason": "string"},
    _check_labels,
    _describe,
    _IMAGE_COLUMNS,
    recipe="chronology",
)
