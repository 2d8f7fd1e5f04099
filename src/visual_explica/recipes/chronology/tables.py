"""The tables of a chronology release: their columns, rows and label checks. Add to them, never change them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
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

# The ways in which each pair of `earlier` is shown.
CONDITIONS = ("color", "earlier_gray", "later_gray", "both_gray")
# The category of an item whose pictures are of several.
MIXED = "mixed"

_SHARED_COLUMNS = {
    "item_id": "string",
    "key": "string",
    "category": "string",
    "images": IMAGE_LIST,
    "image_ids": TEXT_LIST,
    "answer": "string",
}
# The field of `Event` that each column holds.
_EVENT_FIELDS = {
    "event": "text",
    "year": "year",
    "event_category": "category",
    "event_license": "license",
    "event_source_url": "source_url",
}
_OWN_COLUMNS: dict[Kind, dict[str, str]] = {
    Kind.ERA: {"options": TEXT_LIST},
    Kind.SORT: {"mixed": "bool"},
    Kind.EARLIER: {"condition": "string", "gap_years": "int64"},
    Kind.YEAR: {},
    Kind.EVENT: {
        "event": "string",
        "year": "int64",
        "event_category": "string",
        "event_license": "string",
        "event_source_url": "string",
    },
}
_IMAGE_COLUMNS = {
    "date": "string",
    "year_from": "int64",
    "year_to": "int64",
    "era": "string",
    "era_from": "int64",
    "era_to": "int64",
    "category": "string",
    "split": "string",
    "checked_by": "string",
    "monochrome": "bool",
    "object_ids": TEXT_LIST,
}


def item_rows(item: Item, pictures: Sequence[Dated]) -> list[Row]:
    """Returns the rows of an item with these pictures: one, or for `earlier` one in each condition."""
    is_mixed = len({picture.category for picture in pictures}) > 1
    row: Row = {
        "item_id": item.item_id,
        "key": item.item_id,
        "category": MIXED if is_mixed else pictures[0].category,
        "image_ids": list(item.image_ids),
        "answer": item.answer,
    }
    match item.kind:
        case Kind.ERA:
            return [row | {"options": list(item.options)}]
        case Kind.SORT:
            return [row | {"mixed": is_mixed}]
        case Kind.EARLIER:
            row["gap_years"] = pictures[0].span.gap(pictures[1].span)
            return [
                row | {"condition": condition, "key": digest(item.item_id, condition)[:16]} for condition in CONDITIONS
            ]
        case Kind.YEAR:
            return [row]
        case Kind.EVENT:
            return [row | {column: getattr(item.event, field, None) for column, field in _EVENT_FIELDS.items()}]


def item_of(kind: Kind, row: Row) -> Item:
    """Returns the item that a released row was made from."""
    event = None
    if kind is Kind.EVENT:
        event = Event(**{field: row[column] for column, field in _EVENT_FIELDS.items()})
    return Item(
        kind=kind,
        image_ids=tuple(row["image_ids"] or ()),
        answer=row["answer"],
        options=tuple(row.get("options") or ()),
        event=event,
    )


def _shown_pictures(row: Row) -> list[Shown]:
    """Returns the row's pictures in the order shown, each gray if the row's condition says so."""
    shown = []
    for index, image_id in enumerate(row["image_ids"] or ()):
        number = index + 1
        own_condition = "earlier_gray" if str(number) == row["answer"] else "later_gray"
        is_gray = row.get("condition") in ("both_gray", own_condition)
        shown.append(Shown(column="images", member=f"{number}.jpg", image_id=image_id, is_gray=is_gray, place=index))
    return shown


def _check_labels(rows: Mapping[str, list[Row]], exclusions: list[Row], images: Mapping[str, Row]) -> Iterator[Problem]:
    """Yields what is wrong with a release's dates, answers, splits and exclusions."""
    date_problems = list(_date_problems(images))
    yield from date_problems
    if not any(rows.get(kind) for kind in Kind):
        yield Problem("data", "holds no test items")
    if not date_problems:  # Answers can be worked out only from sound dates.
        for table in LAYOUT.tables:
            yield from _item_problems(table, rows.get(table.label, []), images)
    yield from _split_problems(images)
    for row in exclusions:
        if row["image_id"] in images:
            yield Problem(EXCLUSIONS, f"picture {row['image_id']} is both excluded and released")


def _date_problems(images: Mapping[str, Row]) -> Iterator[Problem]:
    for image_id, image in images.items():
        fault = _date_fault(image)
        if fault:
            yield Problem(IMAGES, f"picture {image_id} {fault}")


def _date_fault(image: Row) -> str | None:
    """Returns how a picture's years, era and written date disagree, or None if they do not."""
    if image["year_from"] is None or image["year_to"] is None or image["year_from"] > image["year_to"]:
        return "has no range of years"
    span = Span(image["year_from"], image["year_to"])
    era_span = None
    if image["era_from"] is not None and image["era_to"] is not None:
        era_span = Span(image["era_from"], image["era_to"])

    if image["era"]:
        if not era_span or not era_span.holds(span):
            return "does not lie within its era"
        named = _span_if_understood(image["era"])
        if named and named.contradicts(era_span):
            return "has an era whose name contradicts its years"
    # Where an era takes the place of the date, the years are those of the publisher's own table, and may differ.
    if span != era_span:
        written = _span_if_understood(image["date"] or "")
        if written and written.gap(span) > 0:
            return "has years that contradict its date"
    return None


def _item_problems(table: Table, rows: Sequence[Row], images: Mapping[str, Row]) -> Iterator[Problem]:
    rows_by_item = defaultdict(list)
    for row in rows:
        rows_by_item[row["item_id"]].append(row)
    for item_id, own_rows in rows_by_item.items():
        fault = _item_fault(table, own_rows, images)
        if fault:
            yield Problem(f"data/{table.name}", f"item {item_id} {fault}")


def _item_fault(table: Table, rows: Sequence[Row], images: Mapping[str, Row]) -> str | None:
    """Returns how one item's rows disagree with its pictures, or None if they do not."""
    item = item_of(Kind(table.name), rows[0])
    if any(images.get(image_id, {}).get("split") != table.split for image_id in item.image_ids):
        return f"has a picture that {IMAGES} does not list in the {table.split} split"
    pictures = [_as_dated(images[image_id]) for image_id in item.image_ids]
    answer = work_out(item, pictures)
    if answer != item.answer:
        return f"has the answer {item.answer}, and its dates give {answer or 'no certain one'}"
    if not _rows_match(rows, item_rows(item, pictures)):
        return "is repeated, or has columns that contradict its pictures"
    return None


def _rows_match(rows: Sequence[Row], expected_rows: Sequence[Row]) -> bool:
    """Returns whether the rows are as many as expected and have the expected cells. They may have other cells too."""
    if len(rows) != len(expected_rows):
        return False
    return all(expected.items() <= row.items() for row, expected in zip(rows, expected_rows, strict=True))


def _split_problems(images: Mapping[str, Row]) -> Iterator[Problem]:
    splits_by_object = defaultdict(set)
    for image in images.values():
        for object_id in image["object_ids"] or ():
            splits_by_object[object_id].add(image["split"])
    for object_id, splits in splits_by_object.items():
        if len(splits) > 1:
            yield Problem(IMAGES, f"object {object_id} is in both splits")


def _as_dated(image: Row) -> Dated:
    span = Span(image["year_from"], image["year_to"])
    written = _span_if_understood(image["date"] or "") or span
    return Dated(
        image_id=image["image_id"],
        span=span,
        category=image["category"],
        era=image["era"],
        is_exact=span.first == span.last and written.first == written.last,
        is_color=not image["monochrome"],
    )


def _span_if_understood(text: str) -> Span | None:
    try:
        return read_date(text)
    except DateError:
        return None


def _describe(row: Row) -> str:
    about = ", ".join(str(row[column]) for column in ("config", "category", "event") if row.get(column))
    return f"{row['item_id']} ({about}): {row['answer']}"


def _event_credit(row: Row) -> str | None:
    license = row.get("event_license") or ""
    if not license or re.search("cc.?0|public.domain", license, re.IGNORECASE):
        return None
    return f"{row['event_source_url'] or 'Not recorded'} ({license})"


TABLES = {
    kind: Table(kind.value, _SHARED_COLUMNS | _OWN_COLUMNS[kind], _shown_pictures, unit="item_id", is_optional=True)
    for kind in Kind
}
LAYOUT = Layout(
    tables=tuple(replace(table, split=split) for table in TABLES.values() for split in (TEST, TRAIN)),
    exclusion_columns={"image_id": "string", "reason": "string"},
    check_labels=_check_labels,
    describe=_describe,
    image_columns=_IMAGE_COLUMNS,
    recipe="chronology",
    text_credit=_event_credit,
)
