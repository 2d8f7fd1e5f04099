"""The tables of an explica release: their columns, rows and label checks. Add to them, never change them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from visual_explica.core.files import digest
from visual_explica.recipes.explica.pairs import Connective, Item, Pair, PairId, sentence_of
from visual_explica.recipes.explica.reasons import Exclusion
from visual_explica.release.tables import EXCLUSIONS, ID, IMAGE, SEQUENCE, Layout, Problem, Row, Shown, Table

# The shortcut table shows each item in color, with its earlier event in gray, and with its later event in gray.
CONDITIONS = ("color", "earlier_gray", "later_gray")
# The names of the columns that a study adds.
VOTE_COLUMN = re.compile(
    "(votes|right_votes|verified|mean)_(relation|direction|connective|captioned.*|acceptability|shortcut|fit_[ab])"
)
# A release has this column if any of its pairs has a picture that is gray already, and so is not in `shortcut`.
IN_SHORTCUT = "in_shortcut"
_OPTIONAL_COLUMNS = {SEQUENCE: "string", IN_SHORTCUT: "bool"}
_OPTIONAL_OF_IMAGES = {"parent_id": "string", "notice": "string", "seconds": "float64"}
_SIDES = ("a", "b")


def _columns(*condition_columns: str) -> dict[str, str]:
    """Returns the type of each column, in the order in which they are stored."""
    return {
        "item_id": "string",
        "key": "string",
        "pair_id": ID,
        **dict.fromkeys(condition_columns, "string"),
        "sentence_a": "string",
        "sentence_b": "string",
        "image_a": IMAGE,
        "image_b": IMAGE,
        "image_a_id": "string",
        "image_b_id": "string",
        "connective": "string",
        "relation": "string",
        "direction": "string",
        "earlier": "string",
        **{f"rating_{connective}": "float64" for connective in Connective},
        "socially_challenging": "bool",
        "orders_agree": "bool",
        "earlier_agrees": "bool",
    }


def _pictures(row: Row) -> list[Shown]:
    """Returns a row's two pictures, each in gray if the row's condition says so.

    In a condition's name, "earlier" means the earlier event, which is picture b in an anti-iconic item.
    """
    pictures = []
    for side in _SIDES:
        gray_condition = "earlier_gray" if side == row["earlier"] else "later_gray"
        is_gray = row.get("condition") == gray_condition
        pictures.append(Shown(f"image_{side}", f"{side}.jpg", row[f"image_{side}_id"], is_gray))
    return pictures


def _links(row: Row) -> list[str]:
    links = (row.get(SEQUENCE), row.get("image_a_id"), row.get("image_b_id"))
    return [link for link in links if link]


def item_rows(
    pairs: Sequence[Pair], image_ids: Mapping[str, str], extra_columns: Sequence[str] = (), gray: Collection[str] = ()
) -> list[Row]:
    """Returns a row for each item of the pairs. `image_ids` are by sentence, and the `gray` ones have no color.

    The rows are sorted by a hash, since ExpliCa's own ids and order give the relation away.
    """
    rows = []
    for pair in pairs:
        for item in pair.items:
            extras: Row = {name: item.extras.get(name) for name in extra_columns}
            if pair.sequence:
                extras[SEQUENCE] = pair.sequence
            if gray:
                extras[IN_SHORTCUT] = not any(image_ids[sentence] in gray for sentence in pair.sentences)
            rows.append(_item_row(pair, item, image_ids) | extras)
    return sorted(rows, key=lambda row: row["item_id"])


def shortcut_rows(items: Sequence[Row]) -> list[Row]:
    """Returns the rows of the shortcut table, which has each item once in each of the `CONDITIONS`."""
    rows = []
    for row in items:
        for condition in CONDITIONS if row.get(IN_SHORTCUT, True) else ():
            key = _short_id(row["item_id"], condition)
            rows.append(row | {"condition": condition, "key": key})
    return rows


def exclusion_rows(exclusions: Mapping[PairId, Exclusion]) -> list[Row]:
    """Returns a row for each excluded pair, with its reason, sorted by pair id."""
    return [{"pair_id": pair_id, "reason": reason.value} for pair_id, reason in sorted(exclusions.items())]


def _item_row(pair: Pair, item: Item, image_ids: Mapping[str, str]) -> Row:
    item_id = item.item_id or _short_id(item.sentence_a, item.sentence_b)
    return {
        "item_id": item_id,
        "key": item_id,
        "pair_id": pair.pair_id,
        "sentence_a": sentence_of(item.sentence_a),
        "sentence_b": sentence_of(item.sentence_b),
        "image_a_id": image_ids[item.sentence_a],
        "image_b_id": image_ids[item.sentence_b],
        "connective": item.connective.value,
        "relation": item.connective.relation,
        "direction": item.connective.direction,
        "earlier": item.connective.earlier,
        **{f"rating_{connective}": item.ratings.get(connective) for connective in Connective},
        "socially_challenging": pair.socially_challenging,
        "orders_agree": pair.orders_agree,
        "earlier_agrees": pair.earlier_agrees,
    }


def _short_id(*parts: str) -> str:
    return digest(*parts)[:16]


def _check_labels(
    rows: Mapping[str, list[Row]], exclusions: list[Row], _images: Mapping[str, Row]
) -> Iterator[Problem]:
    """Yields each way in which a release's rows, given by table, contradict one another or its exclusions."""
    rows_of_pair = defaultdict(list)
    for row in rows[ITEMS.name]:
        rows_of_pair[row["pair_id"]].append(row)
    for pair_id, pair_rows in rows_of_pair.items():
        fault = _pair_fault(pair_rows)
        if fault:
            yield Problem("data/default", f"pair {pair_id} {fault}")

    expected_shortcut = shortcut_rows(rows[ITEMS.name])
    if _without_votes(rows.get(SHORTCUT.name, ())) != _without_votes(expected_shortcut):
        yield Problem("data/shortcut", "does not hold each item in the three conditions")

    for row in exclusions:
        if row["pair_id"] in rows_of_pair:
            yield Problem(EXCLUSIONS, f"pair {row['pair_id']} is both excluded and released")


def _without_votes(rows: Sequence[Row]) -> list[Row]:
    stripped = []
    for row in rows:
        stripped.append({name: value for name, value in row.items() if not VOTE_COLUMN.fullmatch(name)})
    return stripped


def _pair_fault(rows: list[Row]) -> str | None:
    """Returns the first thing that is wrong with the rows of one pair, or None."""
    if any(row["connective"] not in list(Connective) for row in rows):
        return "has an unknown connective"

    illustrations = {(row[f"sentence_{side}"], row[f"image_{side}_id"]) for row in rows for side in _SIDES}
    image_ids = {image_id for _, image_id in illustrations}
    if len(illustrations) != 2 or len(image_ids) != 2:
        return "does not have two sentences with a different picture each"

    items = tuple(Item(row["sentence_a"], row["sentence_b"], Connective(row["connective"])) for row in rows)
    first_sentences = {item.sentence_a for item in items}
    if len(first_sentences) != len(items):
        return "has the same order twice"

    pair = Pair(rows[0]["pair_id"], items)
    for row, item in zip(rows, items, strict=True):
        implied = {
            "relation": item.connective.relation,
            "direction": item.connective.direction,
            "earlier": item.connective.earlier,
            "orders_agree": pair.orders_agree,
            "earlier_agrees": pair.earlier_agrees,
        }
        wrong_columns = [name for name, value in implied.items() if row[name] != value]
        if wrong_columns:
            return f"has connectives that contradict its {', '.join(wrong_columns)}"
    return None


def _describe(row: Row) -> str:
    return f"{row['item_id']} (pair {row['pair_id']}): {row['sentence_a']} [{row['connective']}] {row['sentence_b']}"


ITEMS = Table("default", _columns(), _pictures, unit="pair_id", links=_links)
SHORTCUT = Table(
    "shortcut", _columns("condition"), _pictures, unit="pair_id", links=_links, repeats_items=True, is_optional=True
)
LAYOUT = Layout(
    tables=(ITEMS, SHORTCUT),
    exclusion_columns={"pair_id": ID, "reason": "string"},
    check_labels=_check_labels,
    describe=_describe,
)


def layout_with(extra_columns: Sequence[str], items: Sequence[Row] = (), images: Sequence[Row] = ()) -> Layout:
    """Returns the layout with the user's extra columns, and with the optional columns that these rows have."""
    extras = dict.fromkeys(extra_columns, "string")
    added = extras | {name: kind for name, kind in _OPTIONAL_COLUMNS.items() if any(name in row for row in items)}
    tables = (replace(table, columns={**table.columns, **added}, notes=tuple(extras)) for table in LAYOUT.tables)
    of_images = {name: kind for name, kind in _OPTIONAL_OF_IMAGES.items() if any(name in row for row in images)}
    return replace(LAYOUT, tables=tuple(tables), image_columns=of_images)
